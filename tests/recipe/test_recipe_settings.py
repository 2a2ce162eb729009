from pathlib import Path

import pytest
import toy_corpus

from thyda.config.training import TrainSettings
from thyda.errors import ThydaError
from thyda.recipe import plan
from thyda.recipe.settings import load_recipe

RECIPES = Path(__file__).parents[2] / "recipes"


def get_stage_arguments(name, monkeypatch):
    # The corpora are not here, and only the settings are under test.
    monkeypatch.setattr("thyda.recipe.plan_data.expand_sources", lambda sources, _: list(sources))
    for module in ("plan_models", "plan_steps"):
        monkeypatch.setattr(f"thyda.recipe.{module}.check_weights", lambda *_: None)
    return {
        label: stage.arguments
        for label, stage in plan.RecipePlan(load_recipe(RECIPES / name)).graph.stages.items()
    }


@pytest.mark.parametrize("name", sorted(path.name for path in RECIPES.glob("*.toml")))
def test_shipped_recipes_parse_and_plan(name, monkeypatch):
    assert list(get_stage_arguments(name, monkeypatch))[-1] == "report"


def test_paper_recipe_has_the_papers_settings(monkeypatch):
    stages = get_stage_arguments("paper.toml", monkeypatch)
    updates = {name: stages[name]["settings"].updates for name in stages if name.endswith(("en-is", "is-en"))}
    assert [updates[f"{step}.{d}"] for step in ("adapted", "continued") for d in ("en-is", "is-en")] == [
        40_000,
        36_000,
        36_000,
        30_000,
    ]
    for name in updates:
        settings = stages[name]["settings"]
        # Every setting is stated, so no override to a default can reach this recipe.
        # A dump omits the optional features that are unset.
        assert TrainSettings().model_dump().keys() - settings.model_fields_set <= {
            "update_sentences",
            "decay",
        }
        assert (settings.optimizer, settings.averaging) == ("adamw", 0)
        assert not any(settings.augment.model_dump().values())
    assert not stages["retarget"]["settings"].trim
    assert stages["round-2.en-is"]["mixing"].ratio == "1:2"
    assert (
        stages["round-2.en-is"]["synthetic"]["is"][0].stage.arguments["model"].stage.name
        == "round-1.is-en.export"
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.updats=5", "train: unknown key 'updats'; did you mean 'updates'"),
        ("backtranslaton.rounds=1", "did you mean 'backtranslation'"),
        ("train.updates=many", "train.updates: .*integer"),
        ("backtranslation.ratio=2", "backtranslation.ratio"),
        ("model.heads=5", "not a multiple of 5 heads"),
        ("data.monolingual.de=text.en", "'de' is not one of en, is"),
        ("train.direction.en-is.updates=3", "shared_model = false"),
        ("continuation.train.updates=3", r"requires \[adapt\]"),
        ("data.split.dev=10", "either dev"),
        ("updates", "key=value"),
    ],
)
def test_invalid_setting_error_names_the_key(tmp_path, override, message):
    with pytest.raises(ThydaError, match=message):
        load_recipe(toy_corpus.write_files(tmp_path), [override])


def test_bom_crlf_and_language_names_parse_to_the_same_recipe(tmp_path):
    path = toy_corpus.write_files(tmp_path)
    expected = load_recipe(path)
    path.write_text(
        toy_corpus.RECIPE.replace('["en", "is"]', '["EN", "Icelandic"]'), encoding="utf-8-sig", newline="\r\n"
    )
    assert load_recipe(path) == expected


def test_aligned_files_listed_separately_form_one_corpus(tmp_path):
    recipe = load_recipe(
        toy_corpus.write_files(tmp_path), ['data.parallel=["text.en", "train.tsv", "text.is"]']
    )
    sources = plan.RecipePlan(recipe).graph.stages["clean"].arguments["sources"]
    assert [[path.name for path in source.paths] for source in sources] == [
        ["text.en", "text.is"],
        ["train.tsv"],
    ]


def test_newer_format_is_rejected(tmp_path):
    with pytest.raises(ThydaError, match="upgrade Thyda"):
        load_recipe(toy_corpus.write_files(tmp_path, "format = 2\nnew_key = 1\n"))


def test_extends_resolves_paths_relative_to_the_base_recipe(tmp_path):
    toy_corpus.write_files(tmp_path / "first")
    second = tmp_path / "second.toml"
    second.write_text('extends = "first/recipe.toml"\ntrain.updates = 7\n')
    recipe = load_recipe(second)
    assert (recipe.train.updates, recipe.train.warmup, recipe.data.folder) == (7, 10, tmp_path / "first")
    second.write_text('extends = "second.toml"')
    with pytest.raises(ThydaError, match="extends itself"):
        load_recipe(second)
