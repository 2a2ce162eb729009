"""Files that commit f60ea5b wrote must still load, resume and stay cached. See format1/README.md."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from thyda import Translator
from thyda.recipe.settings import load_recipe

FIXTURES = Path(__file__).parent / "format1"
CACHED_STAGES = ["held-out", "clean", "vocabulary", "dictionary", "initialise", "base"]


@pytest.fixture
def fixture_copy(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "format1")


def run_thyda(arguments, directory):
    command = [sys.executable, "-m", "thyda", *arguments.split()]
    result = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result


def read_lines(path):
    return path.read_text("utf-8").splitlines()


def assert_translations_match(translator):
    sources = [line.split("\t")[0] for line in read_lines(FIXTURES / "corpora/dev.tsv")]
    assert list(translator.translate_lines(sources, "en")) == read_lines(FIXTURES / "expected/dev.is")


def flatten_weights(weights, names):
    return np.concatenate([np.asarray(weights[name]).ravel() for name in names])


def test_model_directory_gives_the_same_translations():
    assert_translations_match(Translator(FIXTURES / "models/tiny", device="cpu"))


def test_defaults_select_the_installed_model(monkeypatch):
    monkeypatch.setenv("THYDA_MODELS", str(FIXTURES / "models"))
    assert_translations_match(Translator(device="cpu"))


def test_pytorch_weights_export_with_the_dictionary(fixture_copy):
    shutil.rmtree(fixture_copy / "models/tiny/ctranslate2")
    run_thyda("export models/tiny -o exported --set export.quantization=float32", fixture_copy)
    assert (fixture_copy / "exported/dictionary.marisa").is_file()
    assert_translations_match(Translator(fixture_copy / "exported", device="cpu"))


def test_checkpoint_resumes_on_the_shards_and_matches_an_uninterrupted_run(fixture_copy):
    result = run_thyda("train shards/train --dev shards/dev --recipe train.toml -o interrupted", fixture_copy)
    assert "resuming at update 12" in result.stderr

    expected_weights = load_file(FIXTURES / "expected/model.safetensors")
    names = list(expected_weights)
    checkpoint = torch.load(FIXTURES / "interrupted/training/translate/latest.pt", weights_only=True)
    start = flatten_weights(checkpoint["stepper"]["weights"], names)
    expected = flatten_weights(expected_weights, names)
    actual = flatten_weights(load_file(fixture_copy / "interrupted/model.safetensors"), names)
    # The tolerance allows for another processor's rounding, but not for lost optimizer state.
    assert np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected - start)

    records, expected_records = (
        [record for record in map(json.loads, read_lines(path)) if "dev_loss" in record]
        for path in (
            fixture_copy / "interrupted/training/translate/metrics.jsonl",
            FIXTURES / "expected/metrics.jsonl",
        )
    )
    for key in ("update", "dev_loss", "averaged_dev_loss"):
        expected_values = [record[key] for record in expected_records]
        assert [record[key] for record in records] == pytest.approx(expected_values, abs=0.01)


def test_stage_keys_are_unchanged(fixture_copy):
    """A stage is cached only if the hash of its description equals the name of its directory."""
    plan = run_thyda("run run.toml --workdir workdir --until base --dry-run", fixture_copy).stdout
    statuses = dict(line.split(maxsplit=1) for line in plan.splitlines())
    assert statuses == dict.fromkeys(CACHED_STAGES, "cached")


def test_stage_record_identifies_a_changed_setting(fixture_copy):
    plan = run_thyda("run run.toml --workdir workdir --dry-run --set train.warmup=5", fixture_copy).stdout
    (line,) = (line for line in plan.splitlines() if line.startswith("base "))
    assert "changed: warmup" in line


def test_status_reads_the_run_manifest(fixture_copy):
    lines = run_thyda("status workdir", fixture_copy).stdout.splitlines()
    assert [line.split()[0] for line in lines if "done," in line.split()] == CACHED_STAGES


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("recipes/*.toml")), ids=lambda path: path.stem)
def test_recipe_loads(path):
    assert list(load_recipe(path, []).languages) == ["en", "is"]


def test_profile_loads(fixture_copy):
    arguments = "run recipes/demo.toml --workdir demo --dry-run --cluster recipes/profiles/slurm.toml"
    assert "continued.export" in run_thyda(arguments, fixture_copy).stdout
