"""Converting Markdown to the tokens of the HTML that it stands for, with their source offsets."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from markdown_it.token import Token as ParserToken

from thyda.documents.formats.html import LINE_ENDING
from thyda.documents.formats.html_scopes import CODE_REASON, MATH_REASON
from thyda.documents.formats.html_tokens import (
    INLINE_ELEMENTS,
    RAW_TEXT_ELEMENTS,
    HtmlTokenizer,
    Token,
    TokenKind,
    create_template_token,
)
from thyda.documents.formats.markdown_syntax import mask_expressions, parse_blocks, parse_inline
from thyda.text.markup import InlineRole

# It starts with a key or a comment, unlike the text after a thematic break.
_FRONT_MATTER = re.compile(
    r"""(---|\+\+\+)[ \t]*\n(?=\s*+(?:[#\[{]|[\w"'.$-][^\n:=]*+[:=])).*?\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)""",
    re.DOTALL,
)
_CODE_TYPES = {
    "code_inline": (InlineRole.ATOM, CODE_REASON),
    "math": (InlineRole.ATOM, MATH_REASON),
    "latex": (InlineRole.ATOM, MATH_REASON),
    "atom": (InlineRole.ATOM, None),
    "footnote": (InlineRole.ZERO_WIDTH, None),
    "marker": (InlineRole.HARD_BREAK, None),
    "attributes": (InlineRole.HARD_BREAK, None),
}


@dataclass
class InlineContent:
    """The text of a paragraph, heading, table cell, title or HTML block, without container prefixes."""

    text: str
    # The type of the token that opens the container, such as `paragraph_open`.
    container: str
    # For each line, its offset in `text` and in the document.
    line_offsets: list[int]
    source_offsets: list[int]
    # Whether block syntax is recognized at its first character.
    starts_line: bool = False
    tokens: list[Token] = field(default_factory=list)

    @property
    def start(self) -> int:
        return self.source_offsets[0]

    @property
    def is_table_cell(self) -> bool:
        return self.container in ("th_open", "td_open")

    def map_offset(self, offset: int) -> int:
        line = bisect_right(self.line_offsets, offset) - 1
        return self.source_offsets[line] + offset - self.line_offsets[line]


class MarkdownTokenizer:
    def __init__(self, text: str) -> None:
        self._source = text
        # As the parser reads it, with the same offsets.
        self._text = mask_expressions(text).replace("\0", "\ufffd")
        self._line_starts = [0, *(match.end() for match in LINE_ENDING.finditer(text)), len(text)]
        self._end = 0
        # The parser's state for the document, with the link reference definitions.
        self.environment: dict[str, Any] = {}
        self.tokens: list[Token] = []
        self.contents: list[InlineContent] = []
        self.link_destinations: list[str] = []
        self.untranslated: Counter[str] = Counter()
        body = LINE_ENDING.sub("\n", self._text)
        if front_matter := _FRONT_MATTER.match(body):
            body = "\n" * front_matter[0].count("\n") + body[front_matter.end() :]
            self.untranslated["in front matter"] += 1
        parent = ParserToken("", "", 0)
        for token in parse_blocks(body, self.environment):
            self._add_block_token(token, parent)
            parent = token
        self.link_destinations += [link["href"] for link in self.environment.get("references", {}).values()]

    def _add_block_token(self, token: ParserToken, parent: ParserToken) -> None:
        if token.type == "inline":
            content = self._locate_content(token, parent)
            self.contents.append(content)
            children = parse_inline(content.text, self.environment)
            content.tokens = _join_attributes(self._iter_inline_tokens(content, children, 0))
            _assign_tag_roles(content.tokens)
            self.tokens += content.tokens
            return
        if token.type == "html_block":
            content = self._locate_content(token, token)
            self.contents.append(content)
            tokens = list(HtmlTokenizer(content.text, content.map_offset))
            # An inline tag starts an HTML block only if it is alone on its line.
            if len(tokens) > 1 and tokens[1].role is InlineRole.SOFT_BREAK:
                tokens[1].role = InlineRole.HARD_BREAK
            self.tokens += tokens
        boundary = Token(TokenKind.OTHER, self._end, self._end, "")
        if token.nesting and token.tag:
            boundary.kind = TokenKind.START_TAG if token.nesting > 0 else TokenKind.END_TAG
            boundary.name, boundary.text = token.tag, f"<{token.tag}>"
        elif token.type in ("fence", "code_block", "opaque_block"):
            boundary.untranslated_reason = token.info if token.type == "opaque_block" else CODE_REASON
        self.tokens.append(boundary)

    def _locate_content(self, token: ParserToken, parent: ParserToken) -> InlineContent:
        """The parser reports no columns, so search for each line of the content in its source line."""
        assert token.map
        content = InlineContent("", parent.type, [], [])
        text = token.content.replace("|", "\\|") if content.is_table_cell else token.content
        lines = [line.lstrip(" \t") for line in text.removesuffix("\n").split("\n")]
        # Other content ends its line, and its prefix may contain the same characters.
        find = self._text.find if content.is_table_cell else self._text.rfind
        line_start = self._line_starts[token.map[0]]
        is_first_cell = self._end <= line_start
        offset = 0
        for number, line in enumerate(lines, token.map[0]):
            start, end = max(self._end, self._line_starts[number]), self._line_starts[number + 1]
            # Blank lines occur in HTML blocks, inside a line break token.
            start = find(line, start, end) if line else start
            assert start >= 0
            content.line_offsets.append(offset)
            content.source_offsets.append(start)
            offset += len(line) + 1
            self._end = start + len(line)
        content.text = "\n".join(
            self._source[start : start + len(line)]
            for start, line in zip(content.source_offsets, lines, strict=True)
        )
        if content.is_table_cell:
            content.starts_line = is_first_cell and "|" not in self._text[line_start : content.start]
        else:
            is_title = parent.type == "admonition_open" or parent.markup.startswith("#")
            content.starts_line = not is_title
        return content

    def _iter_inline_tokens(
        self, content: InlineContent, children: Sequence[ParserToken], base: int
    ) -> Iterator[Token]:
        """`base` is the offset in `content` of the text that `children` were parsed from."""
        offset = base

        def consume(end: int, role: InlineRole | None, name: str = "", text: str = "") -> Token:
            nonlocal offset
            start, offset = offset, end
            kind = TokenKind.OTHER if role else TokenKind.TEXT
            offsets = content.map_offset(start), content.map_offset(end)
            return Token(kind, *offsets, content.text[start:end], text, role, name)

        def close_link(link: ParserToken, label_start: int, end: int) -> Token:
            label = content.text[label_start:offset]
            token = consume(end, InlineRole.CLOSE, "[")
            # The text of a shortcut or collapsed reference is its label, which must survive translation.
            if token.raw in ("]", "][]"):
                token.text = f"][{' '.join(label.split())}]"
            if link.attrs.get("title"):
                token.untranslated_reason = "in link titles"
            self.link_destinations.append(str(link.attrs.get("href", "")))
            return token

        links: list[tuple[ParserToken, int]] = []
        is_alert_title = False
        remaining = iter(children)
        for child in remaining:
            end = base + child.meta["span"][1] if "span" in child.meta else offset
            if child.type == "text":
                if text := content.text[offset : offset + len(child.content)]:
                    yield consume(offset + len(text), None, text=text)
            elif child.type == "text_special":
                yield consume(
                    end, InlineRole.HARD_BREAK if child.content in "\r\n" else None, text=child.content
                )
            elif child.type in ("softbreak", "hardbreak"):
                is_hard = child.type == "hardbreak" or is_alert_title
                is_alert_title = False
                end = content.text.index("\n", offset) + 1
                yield consume(end, InlineRole.HARD_BREAK if is_hard else InlineRole.SOFT_BREAK)
            elif child.type in _CODE_TYPES:
                role, reason = _CODE_TYPES[child.type]
                token = consume(end, role, child.type)
                token.untranslated_reason = reason
                is_alert_title |= child.type == "marker" and token.raw[1] == "!"
                yield token
            elif child.type == "template":
                raw = content.text[offset:end]
                yield create_template_token(content.map_offset(offset), content.map_offset(end), raw)
                offset = end
            elif child.type == "html_inline":
                yield from _iter_tag_tokens(content, offset, end)
                offset = end
            elif child.type == "image":
                opening = consume(offset + 2, InlineRole.OPEN, "[")
                label_start = offset
                description = list(self._iter_inline_tokens(content, child.children or [], offset))
                offset += len(child.content)
                closing = close_link(child, label_start, end)
                if description:
                    yield from (opening, *description, closing)
                else:
                    yield Token(
                        TokenKind.OTHER, opening.start, closing.end, f"![{closing.raw}", role=InlineRole.ATOM
                    )
            elif child.markup == "autolink":
                next(remaining)
                yield consume(base + next(remaining).meta["span"][1], InlineRole.ATOM)
            elif child.type == "link_open":
                yield consume(offset + 1, InlineRole.OPEN, "[")
                links.append((child, offset))
            elif child.type == "link_close":
                yield close_link(*links.pop(), end)
            else:
                role = InlineRole.OPEN if child.nesting > 0 else InlineRole.CLOSE
                yield consume(offset + len(child.markup), role, child.markup)


def _iter_tag_tokens(content: InlineContent, start: int, end: int) -> Iterator[Token]:
    yield from HtmlTokenizer(content.text[start:end], lambda offset: content.map_offset(start + offset))


def _join_attributes(tokens: Iterator[Token]) -> list[Token]:
    """An attribute list, as in `![](a.png){width=50}`, must stay attached to the element before it."""
    joined: list[Token] = []
    for token in tokens:
        previous = joined[-1] if joined else token
        is_element = previous.role in (InlineRole.CLOSE, InlineRole.ATOM) and previous.raw[0] in "]`!"
        if token.name == "attributes" and is_element and previous.raw[-1] != "}":
            previous.end, previous.raw = token.end, previous.raw + token.raw
            previous.text += token.raw if previous.text else ""
        else:
            joined.append(token)
    return joined


def _assign_tag_roles(tokens: Sequence[Token]) -> None:
    """No tag ends a block within a paragraph. An unclosed one, as in `List<T>`, is part of its sentence."""
    closed_names = {token.name for token in tokens if token.kind is TokenKind.END_TAG}
    for token in tokens:
        if token.role or token.kind is TokenKind.TEXT or token.name in INLINE_ELEMENTS:
            continue
        is_closed = token.name in closed_names
        token.role = InlineRole.HARD_BREAK if is_closed else InlineRole.ORDERED_ATOM
        # GFM escapes these tags, so a mention of `<title>` does not hide the rest of the document.
        if not is_closed and token.name in RAW_TEXT_ELEMENTS:
            token.kind = TokenKind.OTHER
