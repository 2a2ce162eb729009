"""Markdown. Only text is rewritten, and the HTML in it is read as in an HTML document."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from thyda.documents.formats.html import MarkupDocument, has_edit
from thyda.documents.formats.html_blocks import Region
from thyda.documents.formats.html_writer import Edit, Piece, write_html
from thyda.documents.formats.markdown_anchors import iter_linked_headings
from thyda.documents.formats.markdown_syntax import create_depth_error
from thyda.documents.formats.markdown_tokens import MarkdownTokenizer
from thyda.documents.formats.markdown_writer import MarkdownWriter
from thyda.text.markup import Block


class MarkdownDocument(MarkupDocument):
    def parse(self, text: str) -> None:
        try:
            tokenizer = MarkdownTokenizer(text)
        except RecursionError:
            # The library parses each image description with a new depth count.
            raise create_depth_error() from None
        self._contents = tokenizer.contents
        self._environment = tokenizer.environment
        self._linked_headings = list(iter_linked_headings(tokenizer))
        self.untranslated.update(tokenizer.untranslated)
        self.extract_blocks(text, tokenizer.tokens)

    def write_block(self, region: Region, translation: Block) -> list[Piece]:
        content = self._contents[bisect_right(self._contents, region.start, key=lambda item: item.start) - 1]
        if region.quote is None and content.container != "html_block":
            return MarkdownWriter(region, content, self._environment).write(translation)
        pipe = "&#124;" if content.is_table_cell else "|"
        pieces = write_html(region, translation)
        return [piece.replace("|", pipe) if isinstance(piece, str) else piece for piece in pieces]

    def iter_identifier_edits(self, block_edits: Sequence[Edit]) -> Iterator[Edit]:
        yield from super().iter_identifier_edits(block_edits)
        for heading, anchors in self._linked_headings:
            if has_edit(block_edits, heading.start, heading.tokens[-1].end):
                yield Edit(heading.start, heading.start, [anchors])
