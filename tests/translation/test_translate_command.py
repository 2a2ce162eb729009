"""The options, input checks and summary of `thyda translate`."""

import subprocess
import sys
from pathlib import Path

import fake_engines
import pytest

from thyda.cli import translate
from thyda.documents.registry import detect_format
from thyda.errors import ThydaError


@pytest.fixture(autouse=True)
def fake_translator(monkeypatch, tmp_path):
    def respond(text, options):
        return "klapp " * 40 if "crowd" in text else fake_engines.add_suffixes(text, options)

    monkeypatch.setattr(translate, "Translator", lambda *_, **__: fake_engines.create_translator(respond))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["README", "a.TXT", "dev.en", "corpus.en-is.isl", "test.ref", "dev.fo"])
def test_plain_text_names_are_recognized(name):
    assert detect_format(name, ["fo"]) == "text"


@pytest.mark.parametrize("name", ["a.ini", "a.rst", "a.py", "a.txt.gz", ".env", "a.pdf"])
def test_unknown_file_type_requires_a_format(name, capsys):
    Path(name).write_text("Go\n")
    with pytest.raises(ThydaError, match=r"not supported.*--format text"):
        translate.command(["--from", "en", "-i", name])
    translate.command(["--from", "en", "-i", name, "--format", "text"])
    assert capsys.readouterr().out == "Gour\n"


@pytest.mark.parametrize(
    "option", ["-i", "-o", "--from", "--to", "--format", "--encoding", "--glossary", "--beam", "--device"]
)
def test_repeated_option_is_refused(option):
    with pytest.raises(ThydaError, match=f"{option} is given more than once"):
        translate.command([option, "1", option, "2"])


@pytest.mark.parametrize("options", [[], ["--lines"], ["--format", "md"]])
def test_encoding_option_decodes_the_input(options, capsys):
    Path("in.txt").write_bytes("Þú\n".encode("cp861"))
    arguments = ["--from", "is", "-i", "in.txt", *options]
    with pytest.raises(ThydaError, match=r"not UTF-8.*--encoding"):
        translate.command(arguments)
    translate.command([*arguments, "--encoding", "cp861"])
    assert capsys.readouterr().out == "Þúur\n"


@pytest.mark.parametrize("encoding", ["klingon", "base64", ""])
def test_unknown_encoding_is_refused(encoding):
    with pytest.raises(ThydaError, match="unknown encoding"):
        translate.command(["-i", "in.txt", "--encoding", encoding])


def test_plain_text_on_standard_output_is_utf_8(capsys):
    Path("in.txt").write_text("Þú\n", "utf-16", newline="")
    translate.command(["--from", "is", "-i", "in.txt"])
    assert capsys.readouterr().out == "Þúur\n"


def test_summary_locates_doubts_and_counts_untranslated_text(capsys):
    Path("in.vtt").write_text("WEBVTT\n\nStray text\n\n00:01.000 --> 00:02.000\nThe crowd left.\n")
    translate.command(["--from", "en", "-i", "in.vtt"])
    _, doubt, untranslated = capsys.readouterr().err.splitlines()
    assert doubt.startswith("  line 6: ")
    assert doubt.endswith(": 'The crowd left.'")
    assert untranslated == "Left untranslated: lines outside any cue (1)"


@pytest.mark.parametrize("options", [["-o", "in.txt"], []])
def test_standard_input_is_never_modified(options):
    path = Path("in.txt")
    path.write_text("Big dog.\n")
    command = [sys.executable, "-m", "thyda", "translate", "--model", fake_engines.TINY_MODEL_DIRECTORY]
    with path.open("rb") as stdin, path.open("ab") as stdout:
        result = subprocess.run([*command, *options], stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
    assert b"is also" in result.stderr
    assert path.read_text() == "Big dog.\n"
