import shutil
from pathlib import Path

import pytest

from thyda.cli import export as export_command
from thyda.errors import ThydaError
from thyda.files import read_json
from thyda.inference.generator import SequenceGenerator
from thyda.model import weights_file
from thyda.model.checksums import CHECKSUMS_FILE
from thyda.model.integrity import verify_trainable_weights, write_model_checksums
from thyda.model.registry import STARTER_DIRECTORY
from thyda.recipe.weight_conversion import convert_weights

RELEASED_MODEL = Path(__file__).parents[1] / "compatibility" / "format1" / "models" / "tiny"


@pytest.fixture
def model(tmp_path):
    write_model_checksums(shutil.copytree(RELEASED_MODEL, tmp_path / "model"))
    return tmp_path / "model"


def flip_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)


@pytest.mark.parametrize(
    "name",
    [
        "dictionary.marisa",
        "subwords.model",
        "tokens.json",
        "ctranslate2/model.bin",
        "ctranslate2/shared_vocabulary.json",
    ],
)
def test_one_flipped_bit_is_reported(model, name):
    flip_bit(model / name)
    with pytest.raises(ThydaError, match=f"{name} is damaged"):
        SequenceGenerator.load(model, "cpu")


def test_checksums_survive_splitting_and_crlf_conversion(model, monkeypatch):
    monkeypatch.setattr(weights_file, "MAX_PART_BYTES", 20_000)
    weights_file.split_weights(model / "ctranslate2")
    for path in model.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    SequenceGenerator.load(model, "cpu")
    flip_bit(weights_file.find_parts(model / "ctranslate2")[1])
    with pytest.raises(ThydaError, match="is damaged"):
        SequenceGenerator.load(model, "cpu")


def test_weight_conversion_updates_checksums_but_rejects_damaged_weights(model):
    convert_weights(model, "float16")
    verify_trainable_weights(model)
    flip_bit(model / "model.safetensors")
    with pytest.raises(ThydaError, match="is damaged"):
        convert_weights(model, "float16")


def test_export_writes_checksums_into_a_directory_with_a_stale_staging_directory(tmp_path):
    (tmp_path / ".partial-ctranslate2").mkdir()
    export_command.command(RELEASED_MODEL, tmp_path)
    SequenceGenerator.load(tmp_path, "cpu")
    assert "ctranslate2/model.bin" in read_json(tmp_path / CHECKSUMS_FILE)["crc32"]


def test_built_in_model_has_current_checksums(tmp_path):
    write_model_checksums(shutil.copytree(STARTER_DIRECTORY, tmp_path / "copy"))
    assert read_json(STARTER_DIRECTORY / CHECKSUMS_FILE) == read_json(tmp_path / "copy" / CHECKSUMS_FILE)
