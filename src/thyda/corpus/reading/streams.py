"""Reading a possibly compressed file as bytes, or as batches of lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import batched
from pathlib import Path
from typing import IO, Any

import polars as pl

from thyda.errors import ThydaError
from thyda.text.encoding import open_text

File = Path | zipfile.Path

# Decoding is twice as fast in blocks that fit the CPU cache, while later steps are faster on larger batches.
BLOCK_CHARACTERS = 1_000_000
BLOCKS_PER_BATCH = 8
MAX_LINE_CHARACTERS = 100_000_000
# A noncharacter that is inserted before each undecodable byte, so that its row can be marked invalid.
UNDECODABLE_SENTINEL = "\uffff"


def _mark_undecodable(error: UnicodeError) -> tuple[str, int]:
    escaped, position = codecs.backslashreplace_errors(error)
    return f"{UNDECODABLE_SENTINEL}{escaped!s}", position


codecs.register_error("thyda-mark", _mark_undecodable)


@contextmanager
def open_zstd(stream: IO[bytes], mode: Any = "rb") -> Iterator[Any]:
    """Import `compression.zstd` on first use, because Python 3.12 and some builds lack it."""
    try:
        from compression import zstd
    except ImportError:
        raise ThydaError(
            "Zstandard files require the compression.zstd module of Python 3.14 or later; use gzip instead"
        ) from None
    try:
        with zstd.open(stream, mode) as file:
            yield file
    except zstd.ZstdError as error:
        raise OSError(str(error)) from None


# Keyed by a pattern for the magic number.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    # pzstd starts with a skippable frame.
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": open_zstd,
}


@contextmanager
def open_bytes(file: File) -> Iterator[IO[bytes]]:
    """Open `file`, decompressing it according to its magic number."""
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(file.open("rb"))
            magic = stream.read(7)
            stream.seek(0)
            for pattern, open_compressed in _DECOMPRESSORS.items():
                if re.match(pattern, magic):
                    stream = stack.enter_context(open_compressed(stream))
            yield stream
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise ThydaError(f"{file}: {error.strerror}") from None
        raise ThydaError(f"{file} is corrupt or truncated ({error}); copy or download it again") from None


@contextmanager
def _open_decoded(file: File, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    with open_bytes(file) as stream:
        text = open_text(stream, encoding, errors="thyda-mark")
        try:
            yield text
        except UnicodeError as error:
            raise ThydaError(f"{file} cannot be decoded as {text.encoding}: {error}") from None


def read_prefix(file: File, encoding: str | None, character_count: int) -> str:
    with _open_decoded(file, encoding) as text:
        return text.read(character_count)


def read_full_text(file: File, encoding: str | None) -> str:
    return "\n".join(batch.str.join("\n").item() for batch in read_line_batches(file, encoding))


def read_line_batches(file: File, encoding: str | None) -> Iterator[pl.Series]:
    """Yield every line of `file`, including blank ones, without its ending."""
    for blocks in batched(_read_line_blocks(file, encoding), BLOCKS_PER_BATCH):
        yield pl.concat(blocks, rechunk=True)


def _read_line_blocks(file: File, encoding: str | None) -> Iterator[pl.Series]:
    with _open_decoded(file, encoding) as text:
        is_first = True
        while block := text.read(BLOCK_CHARACTERS):
            block += text.readline(MAX_LINE_CHARACTERS)
            if len(block) >= BLOCK_CHARACTERS + MAX_LINE_CHARACTERS:
                raise ThydaError(f"{file} has a line of over {MAX_LINE_CHARACTERS:,} characters; split it")
            if is_first and "\n" not in block and (block.count("\r") > 1 or block.endswith("\r")):
                block = block.replace("\r", "\n")  # Classic Mac OS line endings, which Excel still offers.
            lines = pl.Series("text", [block.removesuffix("\n")]).str.split("\n").explode()
            if "\r" in block:
                lines = lines.str.strip_chars_end("\r")
            if "\ufeff" in block:
                lines = lines.str.strip_chars_start("\ufeff")  # Concatenated files keep their BOMs.
            if is_first:
                _check_decodable(file, text.encoding, lines)
            is_first = False
            yield lines


def _check_decodable(file: File, encoding: str, lines: pl.Series) -> None:
    """Reject binary files and wrong encodings. An isolated bad byte invalidates only its own row."""
    if lines.str.contains("\0", literal=True).sum() > max(1, len(lines) / 10):
        raise ThydaError(
            f"{file} is not text: it contains NUL bytes; extract it, save it as TSV, CSV or plain text, "
            "or use --encoding utf-16-le if it is UTF-16 without a byte order mark"
        )
    is_undecodable = lines.str.contains(UNDECODABLE_SENTINEL, literal=True)
    count = is_undecodable.sum()
    if count > len(lines) / 100 and count > lines.filter(~is_undecodable).str.contains("[^\0-~]").sum():
        raise ThydaError(
            f"{file}, line {is_undecodable.arg_true()[0] + 1}: the text is not "
            f"{encoding.removesuffix('-sig').upper()}; specify its encoding, "
            'such as --encoding cp1252 (in a recipe, encoding = "cp1252")'
        )
