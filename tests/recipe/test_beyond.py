"""Students, and the paper's future work as a recipe's settings."""

import json
import shutil
from dataclasses import replace

import pytest
import toy_corpus

from thyda import Translator
from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.model.manifest import Manifest
from thyda.recipe.plan import RecipePlan
from thyda.recipe.run import run_recipe
from thyda.recipe.settings import load_recipe
from thyda.text.codec import Direction

FINISH_AND_STUDENT = """
[finish]
mixing.self_training = 0.3
train = { updates = 20, context = 1, learning_rate = 0.001 }

[finish.backtranslation]
select = "hard words"
keep = 0.9
truncate_loss = true
online = { every = 10, sentences = 40 }

[student]
sentences = 600
select = "hard words"
beam = 1
model.encoder_layers = 2
"""


def get_final_chrf(results):
    return [entry["scores"][-1]["chrf"] for entry in results["evaluations"] if entry["set"] == "toy"]


def test_finish_with_every_option_then_distillation(toy_run, tmp_path):
    directory = shutil.copytree(toy_run, tmp_path / "copy")
    recipe = load_recipe(toy_corpus.write_files(directory, toy_corpus.RECIPE + FINISH_AND_STUDENT))
    results = run_recipe(recipe, directory / "work")
    assert [step["name"] for step in results["steps"]][-2:] == ["finish", "student"]
    assert min(get_final_chrf(results)) > 80
    assert "changed numbers" in (directory / "work" / "report.html").read_text(encoding="utf-8")
    config = json.loads((directory / "work" / "model" / "config.json").read_text())
    assert (config["encoder_layers"], config["decoder_layers"]) == (2, 1)
    (teacher,) = (directory / "work").glob("stages/finish.export/*/model")
    assert Manifest.load(teacher).context_sentence_count == 1
    translated = Translator(teacher).translate_texts(
        [" ".join(text for text, _ in toy_corpus.TEST[:3])], "en"
    )
    assert len(translated[0].sentences) == 3


def test_distillation_from_a_one_direction_inference_only_teacher(toy_model, tmp_path):
    teacher = shutil.copytree(toy_model, tmp_path / "teacher")
    for name in ("model.safetensors", "config.json"):
        (teacher / name).unlink()
    replace(Manifest.load(teacher), directions=[Direction("is", "en")]).save(teacher)
    student_table = (
        '[student]\nteacher = "teacher"\nbeam = 1\nmodel.encoder_layers = 1\nvocabulary.size = 450\n'
    )
    results = run_recipe(
        load_recipe(toy_corpus.write_files(tmp_path, toy_corpus.RECIPE + student_table)), tmp_path / "work"
    )
    assert [step["name"] for step in results["steps"]] == ["teacher", "student"]
    assert not (tmp_path / "work" / "stages" / "base").exists()
    assert len(get_final_chrf(results)) == 1 and get_final_chrf(results)[0] > 80
    (data,) = (
        step["data"] for step in Manifest.load(tmp_path / "work" / "model").provenance if "data" in step
    )
    assert {entry["name"]: round(entry["share"], 1) for entry in data} == {
        "authentic is-en": 0.1,
        "forward-translated is-en": 0.9,
    }


def test_running_text_keeps_its_documents_through_cleaning(tmp_path):
    path = toy_corpus.write_files(tmp_path)
    first, second, third, fourth, fifth = ("\t".join(pair) for pair in toy_corpus.UNPAIRED[:5])
    repeated = "\t".join(toy_corpus.TRAIN[0])
    (tmp_path / "story.tsv").write_text(
        "\n".join([first, second, "", third, repeated, fourth, fifth]), "utf-8"
    )
    recipe = load_recipe(path, ['data.parallel=["train.tsv", {paths = "story.tsv", running_text = true}]'])
    run_recipe(recipe, tmp_path / "work", until="clean")
    pairs = ShardedDataset(*(tmp_path / "work").glob("stages/clean/*/shards"))
    before = pairs.read_neighbours(range(len(pairs)), "en", range(-1, 0))
    assert before[-5:] == [[], [toy_corpus.UNPAIRED[0][0]], [], [], [toy_corpus.UNPAIRED[3][0]]]
    assert not any(before[:-5])


def test_adaptation_uses_offline_backtranslations_after_online_rounds(tmp_path):
    online = "backtranslation.online={every = 5, sentences = 10}"
    stages = RecipePlan(
        load_recipe(toy_corpus.write_files(tmp_path, toy_corpus.RECIPE + toy_corpus.ADAPTATION), [online])
    ).graph.stages
    assert [name for name in stages if name.startswith("backtr")] == [
        "backtranslate-3.en",
        "backtranslate-3.is",
    ]
    assert [name for name, stage in stages.items() if stage.arguments.get("online")] == [
        "round-1",
        "round-2",
        "continued",
    ]


def test_self_training_leaves_glossed_text_as_sources(tmp_path):
    overrides = ["dictionary.glosses=10", "backtranslation.self_training=0.5"]
    stages = RecipePlan(load_recipe(toy_corpus.write_files(tmp_path), overrides)).graph.stages
    assert [stages[name].arguments["mixing"].self_training for name in ("base", "round-1")] == [0, 0.5]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["backtranslation.select=variety"], "requires sentences"),
        (["backtranslation.online={every = 5, sentences = 9}", "shared_model=false"], "both directions"),
        (
            ["backtranslation.online={every = 5, sentences = 9}", "backtranslation.warm_start=false"],
            "warm_start",
        ),
        (["student.teacher=nobody"], "neither a directory nor an installed model"),
    ],
)
def test_invalid_setting_fails_during_planning(tmp_path, overrides, message):
    with pytest.raises(ThydaError, match=message):
        RecipePlan(load_recipe(toy_corpus.write_files(tmp_path), overrides))
