"""Translation with a trained model, through the command and the Python API."""

import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace

import pytest
import toy_corpus

from thyda import Translator
from thyda.errors import ThydaError
from thyda.model.manifest import Manifest
from thyda.text.markup import InlineCodeTable
from thyda.translation.segmentation import iter_segments

(EN, IS), (EN2, IS2) = toy_corpus.TEST[:2]


def test_command_translates_without_torch(toy_model):
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None, polars=None); import thyda.__main__"
    )
    arguments = ["translate", IS, "--from", "is", "--to", "en", "--model", toy_model]
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, encoding="utf-8")
    assert (result.stdout, result.stderr) == (f"{EN}\n", "")


def test_layout_is_preserved_and_every_sentence_is_translated(toy_model):
    text = unicodedata.normalize("NFD", f"  {IS}  {IS2}\r\n\n\t{IS} \n--- 42 ---\n")
    assert Translator(toy_model).translate(text, "is") == f"  {EN}  {EN2}\r\n\n\t{EN} \n--- 42 ---\n"


def test_lines_option_preserves_line_alignment(toy_model, tmp_path):
    (tmp_path / "in.txt").write_text(f"{EN}\n\n{EN2}\u2028{EN}\n{EN2}", encoding="utf-8-sig", newline="\r\n")
    toy_corpus.run_thyda(
        "translate", "--model", toy_model, "--to", "is", "--lines", "-i", "in.txt", "-o", "out", cwd=tmp_path
    )
    lines = (tmp_path / "out").read_bytes().decode().split("\n")
    assert (lines[:2], lines[3:]) == ([IS, ""], [IS2, ""])
    assert (
        toy_corpus.run_thyda("translate", "--model", toy_model, "--to", "is", input=f"{EN}\n").stdout
        == f"{IS}\n"
    )


def test_translate_file_detects_the_format_and_never_overwrites_its_input(toy_model, tmp_path):
    english, icelandic = toy_corpus.TEST[0]
    translator = Translator(toy_model)
    for name, layout in {"a.txt": "{}\r\n", "a.md": "# {}\n\n```\nbig dog\n```\n"}.items():
        (tmp_path / name).write_bytes(layout.format(english).encode())
        translator.translate_file(tmp_path / name, tmp_path / "out", "en")
        assert (tmp_path / "out").read_bytes() == layout.format(icelandic).encode()
    with pytest.raises(ThydaError, match="also an input"):
        translator.translate_file(tmp_path / "out", tmp_path / "out", "en")


def test_long_sentence_is_split_at_clauses_without_losing_text():
    line = "one two three, four five six; seven eight nine, ten eleven twelve"
    parts = [
        line[start:end]
        for start, end in iter_segments(line, InlineCodeTable(), "en", lambda text: len(text) < 20)
    ]
    assert parts == ["one two three,", "four five six;", "seven eight nine,", "ten eleven twelve"]


def test_input_longer_than_the_models_positions_is_translated(toy_model):
    assert len(Translator(toy_model).translate("big dog sees " * 100, "en").split()) > 30


def test_true_pairs_score_above_mismatched_ones(toy_model):
    matched_score, mismatched_score = Translator(toy_model).score_pairs([(EN, IS), (EN, IS2)], "en", "is")
    assert matched_score > mismatched_score + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dog", "--format", "pdf"], "unknown format"),
        (["dog", "--from", "de"], "not from de"),
        (["--from", "en", "-i", "missing.txt"], "No such file"),
        (["--from", "en", "-i", "latin.txt", "-o", "latin.txt"], "also an input"),
        (["--from", "is", "-i", "latin.txt", "-o", "out.txt"], "not UTF-8"),
    ],
)
def test_invalid_input_is_reported_without_a_traceback(toy_model, tmp_path, arguments, message):
    (tmp_path / "latin.txt").write_bytes("Þröstur".encode("latin-1"))
    result = toy_corpus.run_thyda(
        "translate", "--model", toy_model, *arguments, cwd=tmp_path, expect_success=False
    )
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["latin.txt"]


def test_unusable_model_is_reported(toy_model, tmp_path):
    model = shutil.copytree(toy_model, tmp_path / "model")
    shutil.rmtree(model / "ctranslate2")
    with pytest.raises(ThydaError, match="thyda export"):
        Translator(model).translate(EN, "en")
    replace(Manifest.load(model), directions=[]).save(model)
    with pytest.raises(ThydaError, match="trained only to denoise"):
        Translator(model)
    (model / "thyda.json").write_text('{"format": 2}')
    with pytest.raises(ThydaError, match="upgrade Thyda"):
        Translator(model)
