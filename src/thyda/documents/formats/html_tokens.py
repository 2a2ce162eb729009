"""Splitting HTML into tokens with source offsets. Template tags are opaque, also inside HTML tags."""

import re
import string
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from html.entities import html5
from itertools import chain, pairwise
from typing import NamedTuple

import turbohtml
from turbohtml import TokenType

from thyda.text.markup import InlineRole

CODE_ELEMENTS = {"code", "kbd", "samp", "tt", "var"}
INLINE_ELEMENTS = {
    *("a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i"),
    *("ins", "mark", "math", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup", "svg"),
    *("time", "u", *CODE_ELEMENTS),
}
# The tokenizer recognizes no tag in their content.
RAW_TEXT_ELEMENTS = {
    *("iframe", "noembed", "noframes", "plaintext", "script", "style", "textarea", "title", "xmp")
}
_VOID_ROLES = {
    "br": InlineRole.HARD_BREAK,
    "img": InlineRole.ATOM,
    "input": InlineRole.ATOM,
    "wbr": InlineRole.ZERO_WIDTH,
}
UNCLOSED_REASON = "in an unclosed tag, comment or script"
MARKED_SECTION_REASON = "in a marked section"

# Each alternative either stops at the next opening delimiter or cannot fail, so a scan is linear.
_QUOTED = r""" "[^"\n{}]*" | '[^'\n{}]*' """
TEMPLATE_TAG = re.compile(
    rf"""
      <\?(?:(?i:php)|[=\s]) (?:
          "(?:\\.|[^"\\])*+"? | '(?:\\.|[^'\\])*+'? | /\*.*?(?:\*/|\Z) | (?://|\#)(?:(?!\?>)[^\n])*+
        | <<<['"]?(?P<heredoc>\w++).*?(?:\n[ \t]*+(?P=heredoc)\b|\Z) | (?!\?>).
      )*+ (?:\?>)?
    | <% (?:(?!<%|%>).)*+ %>
    | \{{% (?:{_QUOTED}|(?!\{{%|%\}}|</).)*+ %\}}
    | \{{\#[\s-] (?:(?!\{{\#|\#\}}).)*+ \#\}}
    | \{{\{{ (?:{_QUOTED}|\{{[^{{}}]*+\}}|(?!</)[^{{}}])*+ \}}\}}
    | <!\[(?:CDATA|IGNORE)\[ (?:(?!<!\[|\]\]>).)*+ \]\]>
    """,
    re.VERBOSE | re.DOTALL,
)
_OUTPUT_TAG = re.compile(
    r"<[?%]=|<%-|<\?php\s+(?:echo|print)\b"
    r"|\{\{(?![-~\s]*+(?:[#/^!<%]|(?:if|else|end|range|with|define|block)\b))"
)
# It replaces each character of a template tag, and is an ordinary character in every tokenizer state.
MASK = "\ue000"
# The tokenizer assumes that scripting is on, which would make the content raw text.
_NOSCRIPT = re.compile(r"(?<=<noscrip)t", re.IGNORECASE)
_XHTML = re.compile(r"\s*<\?xml\s")
_EMPTY_RAW_TEXT_ELEMENT = re.compile(rf"<(?=(?:{'|'.join(RAW_TEXT_ELEMENTS)})\b[^<>]*/>).")
_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TAG_NAME = re.compile(r"</?([^ \t\n\f/>]+)")
_ATTRIBUTE = re.compile(
    r"""([^ \t\n\f/>][^ \t\n\f/>=]*)(?:[ \t\n\f]*=[ \t\n\f]*("[^"]*"|'[^']*'|[^ \t\n\f>]*))?"""
)
# The tokenizer emits no token for these, so they lie within the offsets of a text token.
_DROPPED_MARKUP = re.compile(r"</>|</?[a-zA-Z].*", re.DOTALL)
_TEXT_PIECE = re.compile(
    r"(?P<newline>(?<![ \t\f])[ \t\f]*+[\r\n][ \t\r\n\f]*)"
    r"|&(?:\#[0-9]+|\#[xX][0-9a-fA-F]+|(?P<name>[a-zA-Z][a-zA-Z0-9]*));?"
)
_TEXT_ATTRIBUTES = {
    *("abbr", "alt", "content", "label", "placeholder", "title", "value"),
    *("aria-description", "aria-label", "aria-placeholder", "aria-roledescription", "aria-valuetext"),
}


class TokenKind(Enum):
    TEXT = auto()
    START_TAG = auto()
    END_TAG = auto()
    DOCTYPE = auto()
    OTHER = auto()


class Attribute(NamedTuple):
    # The offsets of the value, including its quotes.
    start: int
    end: int
    quote: str
    # With template tags masked, and character references not decoded.
    value: str
    # Empty unless the attribute can hold text.
    tokens: list["Token"]


@dataclass(slots=True, eq=False)
class Token:
    kind: TokenKind
    start: int
    end: int
    # The source text, without the prefixes that Markdown containers add to its lines.
    raw: str
    # For text, its decoded characters. For a tag or doctype, the markup that the tree builder reads.
    text: str = ""
    # None for text, and for markup that ends a block.
    role: InlineRole | None = None
    name: str = ""
    attributes: dict[str, Attribute] | None = None
    is_self_closing: bool = False
    # Set if the token hides text from translation.
    untranslated_reason: str | None = None

    def get_attribute(self, name: str) -> str | None:
        return self.attributes[name].value if self.attributes and name in self.attributes else None


def create_template_token(start: int, end: int, raw: str) -> Token:
    """An expression is part of its sentence. A statement controls the text after it, so it must not move."""
    token = Token(TokenKind.OTHER, start, end, raw, role=InlineRole.HARD_BREAK)
    if raw.startswith("<!["):
        token.untranslated_reason = MARKED_SECTION_REASON
    elif raw.startswith("<?") and not raw.endswith("?>"):
        token.untranslated_reason = UNCLOSED_REASON
    elif _OUTPUT_TAG.match(raw):
        token.role = InlineRole.ATOM
    return token


class HtmlTokenizer:
    """`map_offset` converts an offset in `source` to one in the document that contains it."""

    def __init__(self, source: str, map_offset: Callable[[int], int] = int) -> None:
        self._source = source
        self._map_offset = map_offset
        self._is_xhtml = bool(_XHTML.match(source))
        self._template_spans = [match.span() for match in TEMPLATE_TAG.finditer(source)]
        masked = TEMPLATE_TAG.sub(lambda match: MASK * len(match[0]), source)
        # Masking keeps every offset. The library would collapse CRLF.
        self._masked = masked.replace("\r", " ").replace("\0", MASK)

    def __iter__(self) -> Iterator[Token]:
        masked = _NOSCRIPT.sub("_", self._masked)
        if self._is_xhtml:
            masked = _EMPTY_RAW_TEXT_ELEMENT.sub("<z", masked)
        line_starts = [0, *(match.end() for match in re.finditer("\n", masked))]
        located = (
            (line_starts[token.line - 1] + token.col, token)
            for token in turbohtml.tokenize(masked, capture_source=True, capture_attributes=False)
        )
        is_raw_text = False
        for (start, token), (next_start, _) in pairwise(chain([(0, None)], located, [(len(masked), None)])):
            end = start + len(token.source or "") if token else start
            if token and token.type in (TokenType.START_TAG, TokenType.END_TAG):
                yield (tag := self._create_tag(start, end, token))
                is_raw_text = tag.kind is TokenKind.START_TAG and tag.name in RAW_TEXT_ELEMENTS
                is_raw_text &= not (self._is_xhtml and tag.is_self_closing)
            elif token and token.type is TokenType.DOCTYPE:
                yield self._create_token(TokenKind.DOCTYPE, start, end, masked[start:end])
            elif end > start:
                yield self._create_comment(start, end)
            for dropped in () if is_raw_text else _DROPPED_MARKUP.finditer(masked, end, next_start):
                yield from self._iter_text(end, dropped.start())
                yield self._create_comment(*dropped.span())
                end = dropped.end()
            yield from self._iter_text(end, next_start)

    def _create_token(
        self, kind: TokenKind, start: int, end: int, text: str = "", role: InlineRole | None = None
    ) -> Token:
        return Token(
            kind, self._map_offset(start), self._map_offset(end), self._source[start:end], text, role
        )

    def _create_comment(self, start: int, end: int) -> Token:
        token = self._create_token(TokenKind.OTHER, start, end, role=InlineRole.HARD_BREAK)
        token.name = "#comment"
        markup = self._masked[start:end]
        if markup.startswith("<!--") and markup.endswith(("-->", "--!>")):
            # A conditional comment encloses the text after it.
            if not markup.startswith(("<!--[", "<!--<![")):
                token.role = InlineRole.ZERO_WIDTH
        elif markup.startswith("<!--") or not markup.endswith(">") or markup[1].isalpha():
            token.untranslated_reason = UNCLOSED_REASON
        return token

    def _create_tag(self, start: int, end: int, source: turbohtml.Token) -> Token:
        is_start = source.type is TokenType.START_TAG
        kind = TokenKind.START_TAG if is_start else TokenKind.END_TAG
        token = self._create_token(kind, start, end, self._masked[start:end])
        name = _TAG_NAME.match(self._masked, start, end)
        assert name
        token.name = name[1].translate(_ASCII_LOWERCASE)
        token.is_self_closing = is_start and source.self_closing
        token.role = _VOID_ROLES.get(token.name)
        if token.is_self_closing and self._is_xhtml and not token.role:
            token.text += f"</{token.name}>"
            token.role = InlineRole.ZERO_WIDTH if token.name in INLINE_ELEMENTS else None
        elif token.name in INLINE_ELEMENTS:
            token.role = InlineRole.OPEN if is_start else InlineRole.CLOSE
        if is_start and (matches := list(_ATTRIBUTE.finditer(self._masked, name.end(), end))):
            # The first of duplicate attributes wins. A template tag may directly precede a name.
            token.attributes = dict(map(self._parse_attribute, reversed(matches)))
        return token

    def _parse_attribute(self, match: re.Match[str]) -> tuple[str, Attribute]:
        name = match[1].lower().lstrip(MASK)
        start, end = match.span(2) if match[2] else (match.end(), match.end())
        quote = match[2][0] if match[2] and match[2][0] in "\"'" else ""
        first, last = start + len(quote), end - len(quote)
        tokens = list(self._iter_text(first, last, in_attribute=True)) if name in _TEXT_ATTRIBUTES else []
        offsets = self._map_offset(start), self._map_offset(end)
        return name, Attribute(*offsets, quote, self._masked[first:last], tokens)

    def _iter_text(self, start: int, end: int, in_attribute: bool = False) -> Iterator[Token]:
        index = bisect_left(self._template_spans, (start, 0))
        while index < len(self._template_spans) and (span := self._template_spans[index])[1] <= end:
            yield from self._iter_characters(start, span[0], in_attribute)
            raw = self._source[span[0] : span[1]]
            yield create_template_token(self._map_offset(span[0]), self._map_offset(span[1]), raw)
            start = span[1]
            index += 1
        yield from self._iter_characters(start, end, in_attribute)

    def _iter_characters(self, start: int, end: int, in_attribute: bool) -> Iterator[Token]:
        """Literal text, line breaks, and one token for each character reference."""
        offset, text = start, self._source[start:end]
        for match in _TEXT_PIECE.finditer(text):
            raw, role = match[0], None
            decoded = turbohtml.unescape(raw)
            if match["newline"]:
                role = InlineRole.SOFT_BREAK
            elif match["name"] and raw[1:] not in html5 and raw.endswith(";"):
                role = InlineRole.ATOM  # A DTD may define the entity.
            elif match["name"] and not raw.endswith(";"):
                is_query = raw[1:] not in html5 or text.startswith("=", match.end())
                if decoded == raw or (in_attribute and is_query):
                    continue
            elif decoded in ("\n", "\r"):
                role = InlineRole.HARD_BREAK
            yield from self._iter_literal(start, offset + match.start())
            start = offset + match.end()
            kind = TokenKind.OTHER if role else TokenKind.TEXT
            yield self._create_token(kind, offset + match.start(), start, "" if role else decoded, role)
        yield from self._iter_literal(start, end)

    def _iter_literal(self, start: int, end: int) -> Iterator[Token]:
        if start < end:
            yield self._create_token(TokenKind.TEXT, start, end, self._source[start:end])
