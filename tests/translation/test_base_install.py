"""The base install has no pycld2. Translation works without it, and other features name the extra."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from fake_engines import TINY_MODEL_DIRECTORY

from thyda.errors import ThydaError
from thyda.evaluation.files import evaluate_files, evaluate_model
from thyda.text.language_id import detect_language
from thyda.text.languages import get_language

MAIN_WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["pycld2", "polars", "torch", "transformers"]))
from thyda.cli import main
main()
"""
INSTALL_HINT = r'requires pycld2.*pip install "\.\[langid\]"'


@pytest.fixture
def without_pycld2(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycld2", None)


def test_pycld2_is_not_a_base_dependency():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert not any("pycld2" in requirement for requirement in project["dependencies"])


@pytest.mark.parametrize(
    ("text", "expected"), [("Hundur stór sér köttur gamall.", "sees"), ("Big dog sees old cat.", "sér")]
)
def test_translate_detects_the_direction(text, expected):
    command = [sys.executable, "-c", MAIN_WITHOUT_EXTRAS, "translate", text, "--model", TINY_MODEL_DIRECTORY]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert expected in result.stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Where is the station?", "en"), ("Hvar er stöðin?", "is"), ("Wo ist der nächste Bahnhof?", "de")],
)
def test_one_language_without_word_counts_is_detected(without_pycld2, text, expected):
    assert detect_language(text, ["de", "en", "is"])[0].language == expected


def test_two_languages_without_word_counts_require_the_extra(without_pycld2):
    with pytest.raises(ThydaError, match=f"de from fr {INSTALL_HINT}"):
        detect_language("Wo ist der Bahnhof?", ["de", "fr"])


def test_language_name_falls_back_to_the_code(without_pycld2):
    assert [get_language(code).name for code in ("is", "de")] == ["Icelandic", "de"]


def test_only_the_error_breakdown_of_evaluate_requires_the_extra(without_pycld2, tmp_path):
    path = tmp_path / "test.txt"
    path.write_text("This is a new school.\n")
    assert evaluate_files(path, [path])
    with pytest.raises(ThydaError, match=INSTALL_HINT):
        evaluate_files(path, [path], path, "is", "en")
    with pytest.raises(ThydaError, match=INSTALL_HINT):
        evaluate_model(path, TINY_MODEL_DIRECTORY, path, "is", "en")
