"""Writing a translated block as inline Markdown that parses to the same elements as its source."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any

from markdown_it.rules_block.html_block import HTML_SEQUENCES

from thyda.documents.formats.html_blocks import Region
from thyda.documents.formats.html_tokens import Token
from thyda.documents.formats.html_writer import Piece, SourceSpelling, merge_text_runs
from thyda.documents.formats.markdown_syntax import parse_inline
from thyda.documents.formats.markdown_tokens import InlineContent
from thyda.text.markup import Block, InlineCode, InlineRole

_EMPHASIS_ELEMENTS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}
_SYMBOL = re.compile(r"[^\w ]|_")
# Text without these has no element, so it need not be parsed.
_INLINE_SYNTAX = re.compile(r"[\\`*_\[<~${]|  \n")
# These are syntax whatever else the block contains.
_SYNTAX = re.compile(r"\\(?:[!-/:-@\[-`{-~]|$)|&#?\w{1,32};|```|(?<=`)``|(?<=``)`")
_INTRAWORD_UNDERSCORE = re.compile(r"(?<=[^\W_])_(?=[^\W_])")
# It ends where a backslash keeps the line from starting a block, as in "17\. júní".
_BLOCK_START = re.compile(
    r"[0-9]{1,9}(?=[.)](?: |$))"
    r"|(?=>|<[!?/a-zA-Z]|(?:[+*:~]|#+)(?: |$)|[-=_*:|][-=_*:| ]*$|- |:::|!!!|\?\?\?|===|~~~|\$\$|\[[^\]]*\]:)"
)
# Inline codes that start a block if they start a line.
_BLOCK_CODE = re.compile(r"\$\$|\\\[|\[\^")
# An invisible element that keeps a tag at the start of a line from starting an HTML block.
_LINE_GUARD = "<wbr>"


class _Escaping(Enum):
    """In order of preference."""

    # Symbols that the source writes literally stay literal.
    MINIMAL = auto()
    FULL = auto()
    # Emphasis is also written as HTML, which has no flanking rules.
    HTML = auto()


class MarkdownWriter:
    def __init__(self, region: Region, content: InlineContent, environment: dict[str, Any]) -> None:
        self._region = region
        self._content = content
        self._environment = environment
        self._spelling = SourceSpelling(region.tokens)

    def write(self, translation: Block) -> list[Piece]:
        runs = merge_text_runs(list(self._iter_lines(_move_whitespace_out_of_emphasis(translation))))
        expected = self._count_elements(self._region.tokens)
        for escaping in _Escaping:
            pieces = list(self._iter_pieces(runs, escaping))
            if self._count_elements(pieces) == expected:
                break
        return pieces

    def _count_elements(self, pieces: Iterable[Piece]) -> Counter[str]:
        text = "".join(
            piece if isinstance(piece, str) else piece.raw for piece in pieces if piece != _LINE_GUARD
        )
        tokens = parse_inline(text, self._environment) if _INLINE_SYNTAX.search(text) else []
        for token in tokens:
            tokens += token.children or []
        return Counter(
            token.type for token in tokens if token.type not in ("text", "text_special", "softbreak")
        )

    def _iter_lines(self, runs: Block) -> Iterator[str | InlineCode]:
        """Drop the soft breaks and spaces that would end the paragraph or become a hard break."""
        is_line_empty = self._region.start == self._content.start
        spaces = ""
        soft_break: InlineCode | None = None
        for run in runs:
            if isinstance(run, InlineCode) and run.role is InlineRole.SOFT_BREAK:
                soft_break = soft_break or run
                continue
            text = run.strip(" ") if isinstance(run, str) else ""
            if isinstance(run, str):
                spaces += run[: len(run) - len(run.lstrip(" "))]
                if not text:
                    continue
            is_line_break = isinstance(run, InlineCode) and run.value.raw.endswith("\n")
            if not is_line_empty:
                is_moved = (
                    soft_break and isinstance(run, InlineCode) and run.value.start != soft_break.value.end
                )
                if (
                    is_moved
                    and isinstance(run, InlineCode)
                    and (is_line_break or _BLOCK_CODE.match(run.value.raw))
                ):
                    yield " "
                elif soft_break or spaces:
                    yield soft_break or spaces
            yield text or run
            spaces = run[len(run.rstrip(" ")) :] if isinstance(run, str) else ""
            soft_break, is_line_empty = None, is_line_break
        if self._region.end < self._content.map_offset(len(self._content.text)):
            yield soft_break or spaces

    def _iter_pieces(self, runs: Block, escaping: _Escaping) -> Iterator[Piece]:
        starts_line = self._content.starts_line and self._region.start == self._content.start
        # The parser takes any line before a definition for its term, even a list item.
        if self._content.container == "dt_open" and _BLOCK_START.match(self._content.text):
            starts_line = False
        previous: Token | None = None
        is_previous_first = False
        for index, run in enumerate(runs):
            if isinstance(run, str):
                text = self._escape_text(run, escaping)
                start = _BLOCK_START.match(text) if starts_line else None
                if start and not (previous and self._is_source_line_start(previous, text)):
                    text = f"{start[0]}\\{text[start.end() :]}"
                # Either would turn a footnote reference into a definition or a link.
                elif previous and previous.name == "footnote" and text.startswith((":", "(")):
                    text = f"\\{text}" if text[0] == "(" or is_previous_first else text
                if self._content.container == "heading_open" and index == len(runs) - 1:
                    text = re.sub(r"(?<![^ ])(?=#+$)", r"\\", text)
                yield text
                starts_line, previous = False, None
                continue
            token: Token = run.value
            is_previous_first = starts_line
            if starts_line and _starts_html_block(token, runs, index):
                yield _LINE_GUARD
            if escaping is _Escaping.HTML and _is_emphasis(run):
                yield f"<{'/' * (run.role is InlineRole.CLOSE)}{_EMPHASIS_ELEMENTS[token.name]}>"
            elif escaping is _Escaping.HTML and token.name in ("code_inline", "math"):
                # The tags keep the delimiters apart from an adjacent delimiter or digit.
                yield from ("<span>", token, "</span>")
            else:
                yield token.text if token.name == "[" and token.text else token
            starts_line, previous = token.raw.endswith("\n"), token

    def _is_source_line_start(self, line_break: Token, text: str) -> bool:
        """Whether the source has the same marker after `line_break`, where it evidently starts no block."""
        tokens = self._region.tokens
        index = bisect_left(tokens, line_break.end, key=lambda token: token.start)
        source = tokens[index].raw if index < len(tokens) and not tokens[index].role else ""
        return bool(_BLOCK_START.match(source)) and source.partition(" ")[:2] == text.partition(" ")[:2]

    def _escape_text(self, text: str, escaping: _Escaping) -> str:
        def escape_symbol(match: re.Match[str]) -> str:
            symbol = match[0]
            if _INTRAWORD_UNDERSCORE.match(text, match.start()):
                return self._spelling.get_spelling(symbol)
            if escaping is _Escaping.HTML and symbol in "[]":
                return f"&#{ord(symbol)};"  # `\[` may open a formula.
            if escaping is not _Escaping.MINIMAL:
                is_special = symbol in "`*_[]<~${" or (symbol == "!" and match.end() == len(text))
            else:
                is_literal = symbol in self._spelling.literals and symbol not in self._spelling.escapes
                is_special = symbol in "`*_[]<~" and not is_literal
            is_special |= symbol == "|" and (
                self._content.is_table_cell or symbol not in self._spelling.literals
            )
            if is_special or _SYNTAX.match(text, match.start()):
                return self._spelling.escapes.get(symbol, f"\\{symbol}")
            return self._spelling.get_spelling(symbol)

        return _SYMBOL.sub(escape_symbol, text)


def _starts_html_block(token: Token, runs: Block, index: int) -> bool:
    """Whether `token`, the value of `runs[index]`, does so at the start of a line."""
    following = runs[index + 1] if index + 1 < len(runs) else None
    is_alone = not following or (isinstance(following, InlineCode) and following.value.raw.endswith("\n"))
    return any(
        opening.search(token.raw) and (interrupts_paragraph or (is_alone and not index))
        for opening, _, interrupts_paragraph in HTML_SEQUENCES
    )


def _is_emphasis(run: str | InlineCode) -> bool:
    is_paired = isinstance(run, InlineCode) and run.role in (InlineRole.OPEN, InlineRole.CLOSE)
    return is_paired and isinstance(run, InlineCode) and run.value.name in _EMPHASIS_ELEMENTS


def _move_whitespace_out_of_emphasis(block: Block) -> Block:
    """`** bold **` is not emphasis. Each pass moves the whitespace that follows a delimiter before it."""
    runs: list[str | InlineCode] = []
    for run in merge_text_runs(block):
        runs += filter(None, re.split(r"(^\s+|(?<!\s)\s+$)", run)) if isinstance(run, str) else [run]
    for role in (InlineRole.OPEN, InlineRole.CLOSE):
        moved: list[str | InlineCode] = []
        delimiters: list[str | InlineCode] = []
        for run in runs:
            if isinstance(run, InlineCode) and _is_emphasis(run) and run.role is role:
                delimiters.append(run)
            elif run.isspace() if isinstance(run, str) else run.role is InlineRole.SOFT_BREAK:
                moved.append(run)
            else:
                moved += [*delimiters, run]
                delimiters.clear()
        runs = [*moved, *delimiters][::-1]
    return runs
