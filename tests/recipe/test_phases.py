"""How each phase's settings are resolved, and that `thyda run` and the single-stage commands agree."""

import inspect

import families
import pytest
import toy_corpus

from thyda.cli import adapt as adapt_command
from thyda.cli import backtranslate as backtranslate_command
from thyda.cli import train as train_command
from thyda.recipe.plan import RecipePlan
from thyda.recipe.settings import load_recipe
from thyda.recipe.training_tasks import train_translation
from thyda.synthetic.backtranslation import Backtranslator
from thyda.workflow.stage import to_json_value

ONLINE = "backtranslation.online={every = 5, sentences = 10}"
SYNTHETIC_OVERRIDES = ["backtranslation.ratio='1:3'", "backtranslation.tag=false", "train.context=1"]


class CallInterceptedError(Exception):
    pass


@pytest.fixture
def recipe_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return toy_corpus.write_files(tmp_path)


def get_stage_arguments(recipe_path, stage_name, *overrides):
    return RecipePlan(load_recipe(recipe_path, overrides)).graph.stages[stage_name].arguments


def intercept_call(monkeypatch, module_name, function, run_command):
    """Run a command up to its call of `function`, and return that call's arguments by name."""

    def raise_arguments(*args, **kwargs):
        raise CallInterceptedError(inspect.signature(function).bind(*args, **kwargs).arguments)

    monkeypatch.setattr(f"{module_name}.{function.__name__}", raise_arguments)
    with pytest.raises(CallInterceptedError) as call:
        run_command()
    return call.value.args[0]


def intercept_training(monkeypatch, run_command):
    return intercept_call(monkeypatch, "thyda.recipe.by_hand.models", train_translation, run_command)


def assert_same_settings(actual, expected):
    assert actual.model_dump() == expected.model_dump()
    assert actual.model_fields_set == expected.model_fields_set


def test_train_agrees_with_run(recipe_path, tmp_path, monkeypatch):
    overrides = [*SYNTHETIC_OVERRIDES, "shared_model=false", "train.direction.en-is.updates=7"]
    actual = intercept_training(
        monkeypatch,
        lambda: train_command.command(
            ["dev.tsv"],
            ["dev.tsv"],
            tmp_path / "model",
            target="is",
            recipe=recipe_path,
            assignments=overrides,
        ),
    )
    assert actual["settings"].updates == 7
    assert_same_settings(
        actual["settings"], get_stage_arguments(recipe_path, "base.en-is", *overrides)["settings"]
    )
    assert_same_settings(
        actual["mixing"], get_stage_arguments(recipe_path, "round-1.en-is", *overrides)["mixing"]
    )


@pytest.mark.parametrize("from_scratch", ["true", "false"])
def test_adapt_agrees_with_run_and_reports_unused_settings(
    recipe_path, tmp_path, monkeypatch, capsys, from_scratch
):
    model = str(families.build_checkpoint("mbart25", tmp_path / "mbart"))
    overrides = [
        ONLINE,
        f"from_scratch={from_scratch}",
        "backtranslation.denoising=0.2",
        "adapt.train.updates=9",
    ]
    actual = intercept_training(
        monkeypatch,
        lambda: adapt_command.command(
            model,
            ["dev.tsv"],
            ["dev.tsv"],
            tmp_path / "model",
            monolingual=["en=text.en", "is=text.is"],
            recipe=recipe_path,
            assignments=[*overrides, "pretrain.train.updates=5"],
        ),
    )
    expected = get_stage_arguments(recipe_path, "adapted", *overrides, f"adapt.model={model}")
    assert_same_settings(actual["settings"], expected["settings"])
    assert_same_settings(actual["mixing"], expected["mixing"])
    assert actual["settings"].optimizer == "adamw"
    assert actual["mixing"].denoising == 0.2
    assert actual["monolingual"].keys() == expected["monolingual"].keys()
    assert actual["online"] is expected["online"] is None
    (notice,) = (line for line in capsys.readouterr().err.splitlines() if "unused by thyda adapt" in line)
    unused_keys = notice.partition(": ")[2].split(", ")
    assert {"pretrain", "backtranslation.online"} <= set(unused_keys)
    assert ("train" in unused_keys) == (from_scratch == "true")


def test_backtranslate_agrees_with_run(recipe_path, tmp_path, monkeypatch):
    overrides = [*SYNTHETIC_OVERRIDES, "backtranslation.beam=2"]
    actual = intercept_call(
        monkeypatch,
        "thyda.synthetic.backtranslation",
        Backtranslator,
        lambda: backtranslate_command.command(
            ["text.is"], "starter", tmp_path / "out.tsv", "is", recipe=recipe_path, assignments=overrides
        ),
    )
    expected = get_stage_arguments(recipe_path, "backtranslate-1.is", *overrides)["settings"]
    assert (expected.beam, expected.passage) == (2, 8)
    assert expected in actual.values()


@pytest.mark.parametrize(
    ("overrides", "expected_rate"),
    [
        ([], 0.002),
        (["backtranslation.rounds=0"], 0.01),
        (["data.monolingual.en=[]", "data.monolingual.is=[]"], 0.01),
        (["adapt.model=hub/name"], 1e-4),
        (
            [
                "adapt.model=hub/name",
                "adapt.train.learning_rate=0.01",
                "continuation.train.learning_rate=1e-5",
            ],
            1e-5,
        ),
    ],
)
def test_finish_inherits_from_the_last_phase_that_ran(recipe_path, overrides, expected_rate):
    common = ["backtranslation.train.learning_rate=0.002", "finish.train.updates=3"]
    settings = get_stage_arguments(recipe_path, "finish", *common, *overrides)["settings"]
    assert (settings.learning_rate, settings.updates) == (expected_rate, 3)


def test_finish_inherits_mixing_but_trains_on_authentic_pairs_by_default(recipe_path):
    overrides = ["adapt.model=hub/name", "adapt.mixing={tag = false, denoising = 0.3}", "finish={}"]
    assert get_stage_arguments(recipe_path, "finish", *overrides)["mixing"] is None
    mixing = get_stage_arguments(recipe_path, "finish", *overrides, "finish.mixing.ratio='1:1'")["mixing"]
    assert (mixing.ratio, mixing.tag, mixing.denoising) == ("1:1", False, None)


@pytest.mark.parametrize(
    "override", ["batch_tokens=320", "accumulate=3", "warmup=200", "learning_rate=1e-4", "optimizer=adamw"]
)
def test_stating_a_runtime_dependent_default_changes_the_key(recipe_path, override):
    """A GPU or a pretrained encoder replaces these defaults, but not the same values if they are stated."""
    unstated = get_stage_arguments(recipe_path, "adapted", "adapt.model=hub/name")
    stated = get_stage_arguments(recipe_path, "adapted", "adapt.model=hub/name", f"adapt.train.{override}")
    assert stated["settings"].model_dump() == unstated["settings"].model_dump()
    assert to_json_value(stated, lambda _: None) != to_json_value(unstated, lambda _: None)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], set()),
        (["finish={}", "dictionary={}", "student={}"], set()),
        (["backtranslation.rounds=0"], {"backtranslation.shard_rows", "backtranslation.train"}),
        (["align.encoder=hub/name"], {"align"}),
        (["student.teacher=starter"], {"backtranslation"}),
        (
            ["from_scratch=false", "adapt.model=hub/name"],
            {"model", "vocabulary", "backtranslation.shard_rows", "backtranslation.train"},
        ),
        (["compare.variants.other.align.encoder=hub/name"], {"compare.variants.other.align"}),
    ],
)
def test_run_reports_unused_settings(recipe_path, overrides, expected):
    assert set(RecipePlan(load_recipe(recipe_path, overrides)).list_unused_keys()) == expected
