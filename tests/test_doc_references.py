"""The generated references in docs/reference match the code."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/generate_references.py")))


@pytest.mark.parametrize("file_name", ["cli.md", "recipe.md"])
def test_reference_is_up_to_date(generator, file_name):
    committed = (ROOT / "docs/reference" / file_name).read_text("utf-8")
    assert committed == generator.RENDERERS[file_name](), f"{file_name} is stale; run: make docs"


def test_key_without_description_is_an_error(generator):
    descriptions = generator.load_descriptions()
    del descriptions["train"]["augment.typos"]
    with pytest.raises(ValueError, match=r"train\.augment\.typos has no description"):
        generator.RecipeReference(descriptions).render()


def test_description_without_key_is_an_error(generator):
    descriptions = generator.load_descriptions()
    descriptions["train"]["epochs"] = "A removed key."
    with pytest.raises(ValueError, match=r"train\.epochs is not a key"):
        generator.RecipeReference(descriptions).render()
