"""Decoding bytes as text. The encoding is declared, never guessed from the content."""

import codecs
import io
from typing import IO, Any

from thyda.errors import ThydaError

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_BOM_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def find_bom(data: bytes) -> tuple[bytes, str | None]:
    """The byte order mark that `data` starts with and its encoding, or (b"", None)."""
    return next(((bom, name) for bom, name in _BOM_ENCODINGS.items() if data.startswith(bom)), (b"", None))


def make_peekable(stream: IO[bytes]) -> Any:
    buffer: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
    # A terminal reports EOF only once, so another read would block.
    return buffer if buffer.peek(4) else io.BufferedReader(io.BytesIO())


def check_encoding(encoding: str) -> None:
    try:
        " ".encode(encoding)
    except (LookupError, ValueError):
        raise ThydaError(f"unknown encoding '{encoding}'; use a name such as windows-1252") from None


def open_text(stream: IO[bytes], encoding: str | None = None, errors: str = "strict") -> io.TextIOWrapper:
    """Decode `stream` by its byte order mark, else as `encoding`, else as UTF-8. It need not be seekable.

    The mark is dropped. Only a line feed ends a line, and line endings are not translated.
    """
    buffer = make_peekable(stream)
    bom, bom_encoding = find_bom(buffer.peek(4))
    buffer.read(len(bom))
    encoding = bom_encoding or encoding or "utf-8"
    check_encoding(encoding)
    return io.TextIOWrapper(buffer, encoding, errors, newline="\n")
