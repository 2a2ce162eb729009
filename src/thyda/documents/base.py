"""The base classes of the document formats."""

import io
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.encoding import find_bom
from thyda.text.lines import iter_lines
from thyda.text.markup import Block

MAX_DOCUMENT_BYTES = 200 * 2**20


class Document(ABC):
    blocks: list[Block]
    # The language tag that the file declares for its text. The translator checks it against the direction.
    source_language: str | None = None
    # The unresolved quality issues of each block. The translator sets them before rendering.
    doubts: Sequence[Collection[str]] = ()

    @cached_property
    def untranslated(self) -> Counter[str]:
        """For each reason, the number of pieces of text left untranslated. Parsing and rendering add to it.

        A reason is a phrase for the summary, such as "image descriptions".
        """
        return Counter()

    @cached_property
    def block_lines(self) -> list[int | None]:
        """The source line on which each block starts, from 1. It is empty if the format has no lines."""
        return []

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes, encoding: str | None = None) -> Self:
        """`encoding` overrides the one that the file declares, but not a byte order mark."""

    @abstractmethod
    def to_bytes(self, translations: Sequence[Block], direction: Direction) -> bytes:
        """The document with `translations` in place of its blocks."""

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls.from_bytes(text.encode())

    def to_text(self, translations: Sequence[Block], direction: Direction) -> str:
        return self.to_bytes(translations, direction).decode()


class TextDocument(Document):
    """A text format. Uniform CRLF endings are parsed as LF and restored; mixed endings reach `parse`.

    The output has the encoding that the input's byte order mark or declaration names, or else UTF-8.
    """

    # The codec error handler for the output, such as `xmlcharrefreplace`.
    encoding_errors = "strict"

    def __init__(self, text: str) -> None:
        self.bom = b""
        self.output_encoding = "utf-8"
        self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        self.blocks = []
        self.parse(text.replace(self._newline, "\n"))

    @abstractmethod
    def parse(self, text: str) -> None: ...

    @abstractmethod
    def render(self, translations: Sequence[Block], direction: Direction) -> str: ...

    @classmethod
    def find_declared_encoding(cls, data: bytes) -> str | None:
        """The codec that `data` declares in its content, for a format that has such a declaration."""
        return None

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(text)

    def to_text(self, translations: Sequence[Block], direction: Direction) -> str:
        return self.render(translations, direction).replace("\n", self._newline)

    @classmethod
    def from_bytes(cls, data: bytes, encoding: str | None = None) -> Self:
        check_document_size(len(data))
        bom, declared = find_bom(data)
        declared = declared or cls.find_declared_encoding(data)
        document = cls("".join(iter_lines(io.BytesIO(data), "the document", encoding or declared)))
        document.bom = bom
        document.output_encoding = declared or document.output_encoding
        return document

    def to_bytes(self, translations: Sequence[Block], direction: Direction) -> bytes:
        text = self.to_text(translations, direction)
        try:
            return self.bom + text.encode(self.output_encoding, self.encoding_errors)
        except UnicodeEncodeError as error:
            raise ThydaError(
                f"the document's encoding, {self.output_encoding}, cannot represent "
                f"{text[error.start]!r} in the translation; convert the document to UTF-8"
            ) from None


def check_document_size(size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise ThydaError(
            f"the document has {size:,} bytes uncompressed, "
            f"over the limit of {MAX_DOCUMENT_BYTES >> 20} MB; split it"
        )


def replace_spans(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    """Apply (start, end, replacement) `edits`, which must be sorted and must not overlap."""
    pieces = []
    copied_end = 0
    for start, end, replacement in edits:
        pieces += [text[copied_end:start], replacement]
        copied_end = end
    return "".join(pieces) + text[copied_end:]
