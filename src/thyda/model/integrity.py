"""Which files of a model directory have checksums, and which ones each kind of loading verifies."""

from pathlib import Path

from thyda.model.checksums import verify_files, write_checksums
from thyda.model.manifest import ENGINE_DIRECTORY, TRAINABLE_WEIGHTS_FILE, VOCABULARY_FILES
from thyda.model.weights_file import WEIGHTS_FILE


def write_model_checksums(directory: Path) -> None:
    """Record the checksums of an exported model. The manifest has none, since users may edit it."""
    names = [name for name in (*VOCABULARY_FILES, TRAINABLE_WEIGHTS_FILE) if (directory / name).is_file()]
    write_checksums(directory, [*names, *_list_engine_files(directory)])


def verify_engine_files(directory: Path) -> None:
    verify_files(directory, _list_engine_files(directory))


def verify_trainable_weights(directory: Path) -> None:
    """Verify the weights that PyTorch loads: transformers' or, if there are none, CTranslate2's."""
    if (directory / TRAINABLE_WEIGHTS_FILE).is_file():
        verify_files(directory, [TRAINABLE_WEIGHTS_FILE])
    else:
        verify_engine_files(directory)


def _list_engine_files(directory: Path) -> list[str]:
    """CTranslate2's files, with the parts of the weights as one."""
    names = {
        WEIGHTS_FILE if path.name.startswith(WEIGHTS_FILE) else path.name
        for path in (directory / ENGINE_DIRECTORY).glob("[!.]*")
    }
    return [f"{ENGINE_DIRECTORY}/{name}" for name in sorted(names)]
