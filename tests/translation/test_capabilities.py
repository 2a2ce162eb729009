"""The capabilities in a model's manifest."""

from dataclasses import replace

import pytest
from fake_engines import TINY_MODEL_DIRECTORY

from thyda import ThydaError
from thyda.files import read_json, write_json
from thyda.model.capabilities import Capabilities
from thyda.model.manifest import MANIFEST_FILE, Manifest

EXPLICIT = Capabilities(("protected_spans",), max_tokens=32, context_sentence_count=1)


def append_step(manifest, **step):
    return replace(manifest, provenance=[*manifest.provenance, step])


def test_manifest_without_capabilities_derives_them_and_keeps_its_bytes(tmp_path):
    manifest = Manifest.load(TINY_MODEL_DIRECTORY)
    assert manifest.capabilities == Capabilities(max_tokens=256)
    assert manifest.max_trained_tokens == manifest.positions == 64
    manifest.save(tmp_path)
    assert (tmp_path / MANIFEST_FILE).read_bytes() == (TINY_MODEL_DIRECTORY / MANIFEST_FILE).read_bytes()


def test_explicit_capabilities_override_the_provenance_and_survive_an_export(tmp_path):
    replace(Manifest.load(TINY_MODEL_DIRECTORY), capabilities=EXPLICIT).save(tmp_path)
    manifest = append_step(Manifest.load(tmp_path), step="export")
    assert manifest.capabilities == EXPLICIT
    assert (manifest.max_trained_tokens, manifest.context_sentence_count) == (32, 1)


def test_capabilities_survive_removal_of_the_provenance(tmp_path):
    replace(Manifest.load(TINY_MODEL_DIRECTORY), provenance=[]).save(tmp_path)
    assert Manifest.load(tmp_path).capabilities == Capabilities(max_tokens=256)


def test_training_step_replaces_the_capabilities(tmp_path):
    settings = {"augment": {"inline_tags": 0.1, "typos": 0}, "max_tokens": 48, "context": 2}
    manifest = replace(Manifest.load(TINY_MODEL_DIRECTORY), capabilities=EXPLICIT)
    manifest = append_step(manifest, step="translate", settings=settings)
    assert manifest.capabilities == Capabilities(("inline_tags",), 48, 2)
    manifest.save(tmp_path)
    assert "capabilities" not in read_json(tmp_path / MANIFEST_FILE)
    assert Manifest.load(tmp_path) == manifest


@pytest.mark.parametrize(
    ("key", "value"),
    [("augmentations", "typos"), ("max_tokens", "9"), ("context_sentence_count", -1), ("x", 1)],
)
def test_invalid_capabilities_are_reported(tmp_path, key, value):
    values = read_json(TINY_MODEL_DIRECTORY / MANIFEST_FILE)
    write_json(tmp_path / MANIFEST_FILE, {**values, "capabilities": {key: value}})
    with pytest.raises(ThydaError, match=f"is damaged: (capabilities.{key} |.*'{key}')"):
        Manifest.load(tmp_path)
