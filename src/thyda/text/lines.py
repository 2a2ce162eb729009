"""Line-aligned plain text, such as sources, references and hypotheses."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from thyda.errors import ThydaError
from thyda.text.encoding import open_text


class EncodingError(ThydaError):
    """The bytes are not text in the expected encoding."""


def iter_lines(stream: BinaryIO, name: object, encoding: str | None = None) -> Iterator[str]:
    """Yield lines with their endings. A lone CR or U+2028 is text. Errors refer to the stream as `name`."""
    text = open_text(stream, encoding)
    problem = f"{name} is not {text.encoding.upper().removesuffix('-LE').removesuffix('-BE')} text"
    try:
        for number, line in enumerate(text, 1):
            if "\0" in line:  # Binary data, or UTF-16 without a byte order mark.
                raise EncodingError(f"{problem}: line {number} contains a NUL character")
            yield line
    except UnicodeError:
        raise EncodingError(f"{problem}; save it as UTF-8") from None


def read_lines(path: Path) -> list[str]:
    """Return the file's lines in NFC, without their endings."""
    with path.open("rb") as stream:
        return [unicodedata.normalize("NFC", line.rstrip("\r\n")) for line in iter_lines(stream, path)]
