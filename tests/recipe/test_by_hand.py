"""The single-stage commands."""

from pathlib import Path

import pytest
import toy_corpus
from safetensors.numpy import load_file

from thyda import ThydaError, Translator
from thyda.cli import backtranslate as backtranslate_command
from thyda.cli import export as export_command
from thyda.cli import train as train_command
from thyda.model.compaction import is_compact
from thyda.model.manifest import Manifest


def test_backtranslate_prepare_and_fine_tune(toy_model, tmp_path):
    toy_corpus.write_files(tmp_path)
    toy_corpus.run_thyda(
        "backtranslate", "text.is", "--model", toy_model, "--from", "is", "-o", "synthetic.tsv", cwd=tmp_path
    )
    rows = [
        tuple(line.split("\t"))
        for line in (tmp_path / "synthetic.tsv").read_text(encoding="utf-8").splitlines()
    ]
    assert len(rows) == 100 and len(set(rows) & set(toy_corpus.UNPAIRED)) > 90

    toy_corpus.run_thyda("prepare", "train.tsv", "-o", "prepared", cwd=tmp_path)
    data = [
        "prepared",
        "--dev",
        "dev.tsv",
        "--synthetic",
        "is=synthetic.tsv",
        "--to",
        "is",
        "--start",
        toy_model,
    ]
    toy_corpus.run_thyda(
        "train", *data, "--recipe", "recipe.toml", "--set", "train.updates=2", "-o", "next", cwd=tmp_path
    )
    training = Manifest.load(tmp_path / "next").provenance[-2]
    assert [(stream["name"], stream["rows"]) for stream in training["data"]] == [
        ("authentic en-is", 1530),
        ("synthetic en-is", 100),
    ]
    assert training["settings"]["batch_tokens"] == 300


def test_train_rejects_an_occupied_output_directory(toy_model, tmp_path):
    toy_corpus.write_files(tmp_path)
    result = toy_corpus.run_thyda(
        "train", "train.tsv", "--dev", "dev.tsv", "-o", toy_model, cwd=tmp_path, expect_success=False
    )
    assert "already holds something else" in result.stderr


def test_recipe_languages_name_the_columns(tmp_path):
    toy_corpus.write_files(tmp_path, toy_corpus.RECIPE.replace('["en", "is"]', '["en", "fo"]'))
    arguments = ["train.tsv", "--dev", "dev.tsv", "--recipe", "recipe.toml", "--set", "train.updates=1"]
    toy_corpus.run_thyda("train", *arguments, "-o", "model", cwd=tmp_path)
    assert Manifest.load(tmp_path / "model").directions == [("en", "fo"), ("fo", "en")]


@pytest.mark.parametrize("weights", ["float16", "int8"])
def test_train_applies_export_weights_and_reports_unused_settings(tmp_path, capsys, monkeypatch, weights):
    recipe = toy_corpus.write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    overrides = ["train.updates=2", f"export.weights={weights}", "dictionary.glosses=5", "shared_model=false"]
    model = tmp_path / "model"
    train_command.command(["dev.tsv"], ["dev.tsv"], model, recipe=recipe, assignments=overrides)
    (notice,) = (line for line in capsys.readouterr().err.splitlines() if "unused by thyda train" in line)
    unused_keys = set(notice.partition(": ")[2].split(", "))
    assert unused_keys == {
        "data",
        "clean",
        "dictionary",
        "shared_model",
        "backtranslation.shard_rows",
        "backtranslation.train",
    }
    assert is_compact(model) == (weights == "int8")
    if weights == "float16":
        assert {tensor.dtype.name for tensor in load_file(model / "model.safetensors").values()} == {
            "float16"
        }


def test_backtranslate_rejects_select_without_sentences(tmp_path):
    toy_corpus.write_files(tmp_path)
    with pytest.raises(ThydaError, match='select = "variety" requires sentences'):
        backtranslate_command.command(
            [str(tmp_path / "text.is")],
            "starter",
            tmp_path / "out.tsv",
            "is",
            assignments=["backtranslation.select=variety"],
        )


def test_export_resolves_an_installed_name(toy_model, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("THYDA_MODELS", str(toy_model.parent))
    monkeypatch.chdir(tmp_path)
    export_command.command(Path(toy_model.name), tmp_path / "exported", assignments=["export.shortlist=0.9"])
    assert "unused by thyda export: export.shortlist" in capsys.readouterr().err
    english, icelandic = toy_corpus.TEST[0]
    assert Translator(tmp_path / "exported").translate(english, "en") == icelandic
    with pytest.raises(ThydaError, match="cannot be exported in place"):
        export_command.command(Path("starter"))
