"""Dictionaries, weights, a last phase and variants, in one run."""

import json

import pytest
import toy_corpus

from thyda import Translator
from thyda.errors import ThydaError
from thyda.model.manifest import Manifest
from thyda.recipe.plan import RecipePlan
from thyda.recipe.run import run_recipe
from thyda.recipe.settings import load_recipe

EXTRA_TABLES = """
[dictionary]
common_words = 0

[finish.train]
updates = 10
learning_rate = 0.001
weights = { train = 2, words = 0 }

[evaluate]
tests = "last step"

[compare]
step = "round-1"
direction = "is-en"
seeds = 2
variants.diverged = { backtranslation.train.learning_rate = 0.3 }
variants.same = { backtranslation.beam = 4 }
"""
OVERRIDES = [
    "backtranslation.rounds=1",
    "model.copying_start=true",
    'data.parallel=["train.tsv", "words.tsv"]',
]


def create_recipe(directory, *overrides):
    path = toy_corpus.write_files(directory, toy_corpus.RECIPE + EXTRA_TABLES)
    (directory / "words.tsv").write_text("whale\thvalur\n", encoding="utf-8")
    return load_recipe(path, [*OVERRIDES, *overrides])


def test_variants_share_stages_and_are_compared_with_the_seeds(tmp_path):
    results = run_recipe(create_recipe(tmp_path), tmp_path / "work")
    (comparison,) = results["comparisons"]
    verdicts = {arm["name"]: arm["verdict"] for arm in comparison["arms"]}
    assert verdicts == {"seed 1": "", "seed 2": "", "diverged": "worse", "same": "within noise"}
    run_counts = {
        directory.name: len(list(directory.iterdir()))
        for directory in (tmp_path / "work" / "stages").iterdir()
    }
    assert (run_counts["base"], run_counts["backtranslate-1.en"], run_counts["round-1.is-en"]) == (1, 1, 3)
    assert "Variants on the development set" in (tmp_path / "work" / "report.html").read_text(
        encoding="utf-8"
    )
    assert {
        tuple(evaluation["steps"]) for evaluation in results["evaluations"] if evaluation["set"] == "toy"
    } == {("finish",)}

    model = tmp_path / "work" / "model"
    base, _, finish = (
        step["data"] for step in Manifest.load(model).provenance if step["step"] == "translate"
    )
    assert [stream["rows"] for stream in base] == [1501, 100] * 2
    assert [stream["rows"] for stream in finish] == [1500] * 2
    # No sentence had this word, and no text had this form of it.
    encoder = Translator(model)._get_generator(("is", "en")).sequence_encoder
    assert "whale" in encoder.decode(encoder.tokenize_source("hvalirnir", "is"))
    assert json.loads((model / "tokens.json").read_text(encoding="utf-8"))["dictionary"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("finish.train.weights.trian=1", "'trian' matches none of the corpora: train, words"),
        ("compare.variants.same.tarin.updates=1", "variants.same: unknown key 'tarin'"),
        ("compare.step=round-2", "did you mean 'round-1'"),
    ],
)
def test_invalid_setting_fails_during_planning(tmp_path, override, message):
    with pytest.raises(ThydaError, match=message):
        RecipePlan(create_recipe(tmp_path, override))
