"""Checksums of a model's files. Native libraries crash on a damaged file, or load it and translate wrongly.

They have their own file, because stage keys hash the manifest and earlier releases reject unknown keys in it.
A model without that file is not verified.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, write_json
from thyda.model.weights_file import WEIGHTS_FILE, find_parts

FORMAT_VERSION = 1
CHECKSUMS_FILE = "checksums.json"
_CHUNK_BYTES = 1 << 18


def write_checksums(directory: Path, names: Iterable[str]) -> None:
    checksums = {name: _compute_checksum(directory / name) for name in sorted(names)}
    write_json(directory / CHECKSUMS_FILE, {"format": FORMAT_VERSION, "crc32": checksums})


def verify_files(directory: Path, names: Iterable[str]) -> None:
    """Raise if one of `names`, relative to `directory`, has a stored checksum and does not match it."""
    if not (path := directory / CHECKSUMS_FILE).is_file():
        return
    stored = read_json(path)
    if not isinstance(stored, dict) or not isinstance(stored.get("crc32"), dict):
        raise ThydaError(f"{path} is damaged: it has no crc32 table")
    check_format_version(path, stored.get("format"), FORMAT_VERSION)
    for name in names:
        expected = stored["crc32"].get(name)
        if expected and (actual := _compute_checksum(directory / name)) != expected:
            raise ThydaError(
                f"cannot load {directory}: {name} is damaged (CRC-32 {actual}, expected {expected}); "
                f"install the model again or, if you changed the file on purpose, delete {path}"
            )


def _compute_checksum(file_path: Path) -> str:
    """CRC-32, which unlike SHA-256 is fast enough for every start on processors without SHA instructions."""
    checksum = 0
    # The weights' checksum is that of the concatenated parts, so splitting them does not change it.
    for path in find_parts(file_path.parent) if file_path.name == WEIGHTS_FILE else [file_path]:
        if not path.is_file():
            raise ThydaError(f"the model is damaged: {path} is missing")
        # Git may convert a text file's line endings.
        if path.suffix in (".json", ".txt"):
            checksum = zlib.crc32(path.read_bytes().replace(b"\r\n", b"\n"), checksum)
            continue
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}"
