"""`thyda run` on the toy language, through the real command."""

import gzip
import json
import shutil
import signal
import subprocess
import time

import pytest
import toy_corpus

from thyda.errors import ThydaError
from thyda.files import compute_sha256, lock_directory
from thyda.model.manifest import Manifest
from thyda.recipe.run import plan_recipe, run_recipe
from thyda.recipe.settings import load_recipe
from thyda.translation.translator import Translator

SHORT_TRAINING = ["train.updates=30", "backtranslation.train.updates=5", "backtranslation.rounds=1"]


def get_run_reasons(directory, *assignments):
    reasons = plan_recipe(load_recipe(directory / "recipe.toml", assignments), directory / "work")
    return {name: reason for name, (reason, _) in reasons.items() if reason}


def test_stating_a_default_reruns_nothing(toy_run):
    assert not get_run_reasons(toy_run, "backtranslation.self_training=0.0", "train.embedding_rate=3.0")


def test_every_step_learns_the_language(toy_run):
    results = json.loads((toy_run / "work" / "report.json").read_text(encoding="utf-8"))
    assert [step["name"] for step in results["steps"]] == [
        "base",
        "round-1",
        "round-2",
        "adapted",
        "continued",
    ]
    assert results["corpora"]["clean"] == [{"name": "train", "rows": 1530, "kept": 1500}]
    assert len(results["evaluations"]) == 4
    for evaluation in results["evaluations"]:
        assert evaluation["copying"]["chrf"] < 25
        assert all(scores["chrf"] > 90 for scores in evaluation["scores"])
        assert evaluation["scores"][0]["chrf_p"] < 0.01


def test_published_model_translates_unseen_sentences(toy_model):
    english, icelandic = zip(*toy_corpus.TEST, strict=True)
    translator = Translator(toy_model)
    assert tuple(translator.translate_lines(english, "en", "is")) == icelandic
    assert tuple(translator.translate_lines(icelandic, "is", "en")) == english


def test_the_final_model_is_an_mbart_that_gained_icelandic(toy_model):
    manifest = Manifest.load(toy_model)
    steps = {step["step"]: step for step in manifest.provenance}
    assert manifest.sequence_format == "mbart25"
    assert {stream["name"] for stream in steps["denoise"]["data"]} == {"denoising en"}
    assert "is_IS" in steps["retarget"]["added"]
    assert [stream["name"] for stream in steps["translate"]["data"]] == [
        f"{kind} {direction}" for direction in ("en-is", "is-en") for kind in ("authentic", "synthetic")
    ]
    assert manifest.scores["toy is-en"]["chrf"] > 90


def test_the_reports_have_the_tables_curves_and_samples(toy_run):
    terminal = (toy_run / "output.txt").read_text(encoding="utf-8")
    page = (toy_run / "work" / "report.html").read_text(encoding="utf-8")
    for expected in ("Table 1", "Table 2", "Table 3", "Table 4", "tok:13a", toy_corpus.DEV[0][1]):
        assert expected in terminal and expected in page
    assert "thyda translate --model" in terminal
    assert page.count("<svg") == 7
    assert "src=" not in page and "href=" not in page


def test_backtranslations_are_exported_with_their_originals(toy_run):
    with gzip.open(
        toy_run / "work" / "synthetic" / "backtranslate-2.is.tsv.gz", "rt", encoding="utf-8"
    ) as file:
        pairs = [tuple(line.rstrip("\n").split("\t")) for line in file]
    assert [icelandic for _, icelandic in pairs] == [icelandic for _, icelandic in toy_corpus.UNPAIRED[100:]]
    assert len(set(pairs) & set(toy_corpus.UNPAIRED)) > 90


@pytest.fixture
def finished_run(toy_run, tmp_path):
    """A copy of the finished run at another path, which must not affect the cache."""
    return shutil.copytree(toy_run, tmp_path / "moved")


def test_second_run_is_fully_cached(finished_run):
    result = toy_corpus.run_thyda(
        "run", "recipe.toml", "--workdir", "work", "--set", "machine.threads=2", cwd=finished_run
    )
    assert "stages are cached" in result.stderr and "Table 3" in result.stdout


def test_a_change_reruns_only_what_depends_on_it(finished_run):
    assert get_run_reasons(finished_run) == {}
    changed = get_run_reasons(finished_run, "continuation.train.updates=31")
    assert list(changed) == ["continued", "continued.export", "continued.test", "report"]
    assert changed["continued"] == "changed: updates (30 → 31)"
    tagging = get_run_reasons(finished_run, "backtranslation.tag=false")
    assert "round-1" in tagging and {"base", "backtranslate-1.en", "pretrain"}.isdisjoint(tagging)
    with (finished_run / "text.is").open("a", encoding="utf-8") as file:
        file.write("Hundur sér.\n")
    assert next(iter(get_run_reasons(finished_run).items())) == ("clean.is", "changed: sources")


def test_unchanged_output_keeps_later_stages_cached(finished_run, capsys):
    with (finished_run / "train.tsv").open("a", encoding="utf-8") as file:
        file.write("\t".join(toy_corpus.TRAIN[0]) + "\n")
    run_recipe(load_recipe(finished_run / "recipe.toml"), finished_run / "work")
    started = [line.split()[1] for line in capsys.readouterr().err.splitlines() if line.startswith("[")]
    assert started == ["clean:", "report:"]


def test_killed_run_resumes_to_the_same_model(tmp_path):
    recipe = toy_corpus.write_files(tmp_path)
    overrides = [
        *SHORT_TRAINING,
        "backtranslation.method=sampling",
        "backtranslation.shard_rows=5",
        "machine.checkpoint_seconds=0",
    ]
    arguments = ["run", recipe, *(f"--set={override}" for override in overrides), "--workdir"]
    toy_corpus.run_thyda(*arguments, tmp_path / "uninterrupted")
    for pattern in ("base/*.partial/scratch/latest.pt", "backtranslate-1.en/*.partial/scratch/000001.tsv"):
        process = subprocess.Popen(
            toy_corpus.build_command(*arguments, tmp_path / "interrupted"), stderr=subprocess.DEVNULL
        )
        while not any((tmp_path / "interrupted" / "stages").glob(pattern)):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert "was interrupted" in toy_corpus.run_thyda(*arguments, tmp_path / "interrupted", "--dry-run").stdout
    toy_corpus.run_thyda(*arguments, tmp_path / "interrupted")
    for name in ("model.safetensors", "ctranslate2", "thyda.json"):
        assert compute_sha256(tmp_path / "interrupted" / "model" / name) == compute_sha256(
            tmp_path / "uninterrupted" / "model" / name
        )


def test_per_direction_models_with_provided_pairs_and_a_pretrained_mbart(tmp_path):
    import families

    toy_corpus.write_files(tmp_path, toy_corpus.RECIPE.replace('dev = "dev.tsv"', "split.dev = 20"))
    families.build_checkpoint("mbart25", tmp_path / "mbart")
    (tmp_path / "synthetic.tsv").write_text(
        "".join(f"{a}\t{b}\n" for a, b in toy_corpus.PAIRS[-50:]), encoding="utf-8"
    )
    overrides = [*SHORT_TRAINING, "shared_model=false", "model.norm=post", "vocabulary.pretokenize=true"]
    overrides += [
        "data.synthetic.is=synthetic.tsv",
        f"adapt.model={tmp_path / 'mbart'}",
        "adapt.train.updates=4",
    ]
    overrides += ["continuation.train.direction.en-is.updates=3", "backtranslation.warm_start=false"]
    results = run_recipe(load_recipe(tmp_path / "recipe.toml", overrides), tmp_path / "work")
    assert [model["updates"] for model in results["steps"][-1]["models"]] == [3, 4]
    synthetic = Manifest.load(tmp_path / "work" / "model" / "en-is").provenance[-2]["data"][1]
    assert synthetic["rows"] == 100 + 50
    assert len(Translator(tmp_path / "work" / "model").directions) == 2


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.monolingual.is=txet.is", "did you mean 'text.is'"),
        ("data.monolingual.is=empty.is", "empty"),
        ('data.test.toy=["text.en", "short.is"]', "100.*1"),
        ("adapt.model=./nowhere", "no model directory"),
    ],
)
def test_invalid_input_fails_before_any_stage(tmp_path, override, message):
    recipe = toy_corpus.write_files(tmp_path)
    (tmp_path / "empty.is").touch()
    (tmp_path / "short.is").write_text("Hundur.\n")
    with pytest.raises(ThydaError, match=message):
        run_recipe(load_recipe(recipe, [override]), tmp_path / "work")
    assert not (tmp_path / "work" / "stages").exists()


def test_run_rejects_a_locked_workdir_and_a_foreign_model(tmp_path):
    recipe = toy_corpus.write_files(tmp_path)
    with lock_directory(tmp_path / "work"):
        assert (
            "another Thyda process"
            in toy_corpus.run_thyda(
                "run", recipe, "--workdir", tmp_path / "work", expect_success=False
            ).stderr
        )
    (tmp_path / "model").mkdir()
    assert (
        "not made by thyda run"
        in toy_corpus.run_thyda("run", recipe, "--workdir", tmp_path, expect_success=False).stderr
    )
