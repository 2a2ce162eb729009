"""HTML. Everything except the text is preserved verbatim, so a fragment stays a fragment."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Self

import turbohtml

from thyda.documents.base import TextDocument
from thyda.documents.formats.html_blocks import OTHER_LANGUAGE_REASON, BlockExtractor, Region
from thyda.documents.formats.html_tokens import HtmlTokenizer, Token
from thyda.documents.formats.html_writer import Edit, Piece, apply_edits, write_html, write_option_value
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.markup import Block

LINE_ENDING = re.compile(r"\r\n?|\n")
_XML_DECLARATION = re.compile(rb"<\?xml\s[^>]*>")
# WHATWG encoding names that Python lacks, or uses for a subset.
_CODEC_NAMES = {
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "iso-8859-8-i": "iso-8859-8",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac-cyrillic",
}


class MarkupDocument(TextDocument):
    """A document that is a sequence of HTML tokens, and is rendered by editing its source."""

    def extract_blocks(self, text: str, tokens: Sequence[Token]) -> None:
        self._text = text
        extractor = BlockExtractor(text, tokens)
        self._regions = extractor.regions
        self._options = extractor.options
        self._language_attributes = extractor.language_attributes
        self.source_language = extractor.language
        self.untranslated.update(+extractor.untranslated)
        self.blocks += [region.block for region in self._regions]
        line_starts = [0, *(match.end() for match in LINE_ENDING.finditer(text))]
        for region in self._regions:
            first_text = next(token for token in region.tokens if not token.role and token.text.strip())
            self.block_lines.append(bisect_right(line_starts, first_text.start))

    def render(self, translations: Sequence[Block], direction: Direction) -> str:
        edits = []
        for region, translation in zip(self._regions, translations, strict=True):
            if region.language not in (None, direction.source):
                self.untranslated[OTHER_LANGUAGE_REASON] += 1
            elif list(translation) != region.block:
                edits.append(Edit(region.start, region.end, self.write_block(region, translation)))
        edits += list(self.iter_identifier_edits(edits))
        for attribute, language in self._language_attributes:
            if language in (None, direction.source):
                value = f"{attribute.quote}{direction.target}{attribute.quote}"
                edits.append(Edit(attribute.start, attribute.end, [value]))
        return apply_edits(self._text, edits)

    def write_block(self, region: Region, translation: Block) -> list[Piece]:
        return write_html(region, translation)

    def iter_identifier_edits(self, block_edits: Sequence[Edit]) -> Iterator[Edit]:
        """Edits that keep what is derived from text that `block_edits` change."""
        for tag, content in self._options:
            if content and has_edit(block_edits, tag.end, content[-1].end):
                yield write_option_value(tag, content)


def has_edit(edits: Sequence[Edit], start: int, end: int) -> bool:
    """Whether one of the sorted `edits` starts between `start` and `end`."""
    index = bisect_left(edits, start, key=lambda edit: edit.start)
    return index < len(edits) and edits[index].start < end


class HtmlDocument(MarkupDocument):
    encoding_errors = "xmlcharrefreplace"

    @classmethod
    def find_declared_encoding(cls, data: bytes) -> str | None:
        document = turbohtml.parse(data, positions=False)
        name = (document.encoding or "").lower()
        if document.encoding_confidence != "certain":
            if not (declaration := _XML_DECLARATION.match(data)):
                return None
            if b"encoding" not in declaration[0]:
                return "utf-8"
        try:
            return codecs.lookup(_CODEC_NAMES.get(name, name)).name
        except LookupError:
            raise ThydaError("the page declares an unsupported charset; convert it to UTF-8") from None

    @classmethod
    def from_bytes(cls, data: bytes, encoding: str | None = None) -> Self:
        document = super().from_bytes(data, encoding)
        if encoding or document.bom:
            return document
        if data.isascii():
            # Browsers would not decode a page without a declaration as UTF-8.
            document.output_encoding = cls.find_declared_encoding(data) or "ascii"
        elif document.output_encoding != "utf-8" and data.decode(errors="ignore").encode() == data:
            raise ThydaError(
                f"the page declares the charset {document.output_encoding}, but its bytes are UTF-8; "
                "correct the declaration, or pass --encoding"
            )
        return document

    def parse(self, text: str) -> None:
        self.extract_blocks(text, list(HtmlTokenizer(text)))
