"""CTranslate2's `model.bin`, stored as one file or in parts that are small enough for a Git host."""

import math
import shutil
from pathlib import Path
from typing import BinaryIO

from thyda.errors import ThydaError
from thyda.files import write_atomically

WEIGHTS_FILE = "model.bin"
# GitHub warns about files of 50 MB or more.
MAX_PART_BYTES = 49_000_000


def find_parts(engine_directory: Path) -> list[Path]:
    """The files whose concatenation is `model.bin`: that file itself, or its parts in order."""
    weights_path = engine_directory / WEIGHTS_FILE
    any_part = next(engine_directory.glob(f"{WEIGHTS_FILE}.*-of-*[0-9]"), None)
    if weights_path.is_file():
        return [weights_path]
    part_count = any_part.name.rpartition("-")[2] if any_part else ""
    parts = _list_part_paths(engine_directory, int(part_count)) if part_count.isdecimal() else [weights_path]
    if missing := [path.name for path in parts if not path.is_file()]:
        raise ThydaError(f"the weights in {engine_directory} are incomplete: {missing[0]} is missing")
    return parts


def concatenate_parts(parts: list[Path], output: BinaryIO) -> None:
    for path in parts:
        with path.open("rb") as part:
            shutil.copyfileobj(part, output)


def split_weights(engine_directory: Path) -> None:
    """Replace a `model.bin` larger than `MAX_PART_BYTES` with parts of equal size."""
    weights_path = engine_directory / WEIGHTS_FILE
    if not weights_path.is_file() or (byte_count := weights_path.stat().st_size) <= MAX_PART_BYTES:
        return
    part_count = math.ceil(byte_count / MAX_PART_BYTES)
    with weights_path.open("rb") as weights:
        for path in _list_part_paths(engine_directory, part_count):
            with write_atomically(path) as temporary:
                temporary.write_bytes(weights.read(math.ceil(byte_count / part_count)))
    weights_path.unlink()


def _list_part_paths(engine_directory: Path, part_count: int) -> list[Path]:
    return [engine_directory / f"{WEIGHTS_FILE}.{index + 1}-of-{part_count}" for index in range(part_count)]
