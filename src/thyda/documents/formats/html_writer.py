"""Writing translated blocks as HTML, and applying edits that nest."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from thyda.documents.formats.html_blocks import Region
from thyda.documents.formats.html_tokens import Token, TokenKind
from thyda.text.markup import Block, InlineRole

# A token stands for its source text, with the edits inside it applied.
Piece = str | Token
NEWLINES = re.compile(r"[\r\n]+")
_SYMBOL = re.compile(r"[^\w ]|_")


class Edit(NamedTuple):
    start: int
    end: int
    pieces: Sequence[Piece]


class SourceSpelling:
    """How a block's source writes its symbols. The translation follows it, so `&copy;` stays `&copy;`."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self.literals: set[str] = set()
        self.escapes: dict[str, str] = {}
        for token in tokens:
            if token.kind is TokenKind.TEXT and token.raw == token.text:
                self.literals.update(token.text)
            elif token.kind is TokenKind.TEXT and (token.raw[0] != "&" or token.raw[-1] == ";"):
                self.escapes[token.text] = token.raw

    def get_spelling(self, character: str) -> str:
        return character if character in self.literals else self.escapes.get(character, character)


def escape_html(text: str, spelling: SourceSpelling, quote: str = "") -> str:
    def escape_symbol(match: re.Match[str]) -> str:
        symbol, following = match[0], text[match.end() : match.end() + 1]
        if symbol in "&<" and not (following == " " and symbol in spelling.literals):
            return spelling.escapes.get(symbol, "&amp;" if symbol == "&" else "&lt;")
        if symbol == quote:
            return "&quot;" if quote == '"' else "&#39;"
        # XHTML forbids `]]>` in text.
        if symbol == ">" and text.endswith("]]", 0, match.start()):
            return "&gt;"
        # Text must not become a template tag.
        is_literal = symbol in spelling.literals and symbol not in spelling.escapes
        if symbol == "{" and following in ("{", "%", "#") and not is_literal:
            return spelling.escapes.get(symbol, "&#123;")
        return spelling.get_spelling(symbol)

    return _SYMBOL.sub(escape_symbol, text)


def merge_text_runs(block: Block) -> Block:
    """Join adjacent runs of text, and replace their line breaks with spaces."""
    return [
        run
        for is_text, group in groupby(block, lambda run: isinstance(run, str))
        for run in ([NEWLINES.sub(" ", "".join(map(str, group)))] if is_text else group)
    ]


def write_html(region: Region, translation: Block) -> list[Piece]:
    spelling = SourceSpelling(region.tokens)
    quote = "" if region.quote is None else region.quote or '"'
    pieces: list[Piece] = []
    is_line_empty = False
    for run in merge_text_runs(translation):
        if isinstance(run, str):
            pieces.append(escape_html(run, spelling, quote))
            is_line_empty = is_line_empty and not run.strip()
        # An empty line would end an HTML block in Markdown.
        elif not (is_line_empty and run.role is InlineRole.SOFT_BREAK):
            pieces.append(run.value)
            is_line_empty = run.role is InlineRole.SOFT_BREAK
    return [quote, *pieces, quote]


def write_option_value(tag: Token, content: Sequence[Token]) -> Edit:
    """A `value` attribute with the option's source text, which the form would have submitted."""
    spelling = SourceSpelling(content)
    pieces = (
        escape_html(token.text, spelling, '"') if token.kind is TokenKind.TEXT else token.raw
        for token in content
    )
    value = re.sub(r"[ \t\r\n\f]+", " ", "".join(pieces)).strip(" ")
    offset = tag.end - len("/>" if tag.is_self_closing else ">")
    return Edit(offset, offset, [f' value="{value}"'])


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """An edit may lie inside a token of another edit, as an `alt` attribute does in a sentence."""
    ordered = sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end))
    starts = [edit.start for edit in ordered]
    applied: set[int] = set()

    def iter_pieces(start: int, end: int) -> Iterator[Piece]:
        index = bisect_left(starts, start)
        while index < len(ordered) and (edit := ordered[index]).start < end:
            if index not in applied:
                applied.add(index)
                yield text[start : edit.start]
                yield from edit.pieces
                start = edit.end
            index = bisect_left(starts, start, index + 1)
        yield text[start:end]

    output = []
    # An explicit stack, since scopes may nest deeper than Python's recursion limit allows.
    stack = [iter_pieces(0, len(text))]
    while stack:
        piece = next(stack[-1], None)
        if piece is None:
            stack.pop()
        elif isinstance(piece, str):
            output.append(piece)
        else:
            stack.append(iter_pieces(piece.start, piece.end))
    return "".join(output)
