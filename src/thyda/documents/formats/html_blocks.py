"""Grouping tokens into blocks, for HTML and for Markdown, which contains HTML."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from thyda.documents.formats.html_scopes import SCRIPT_REASON, Scope, ScopeTree, parse_language
from thyda.documents.formats.html_tokens import UNCLOSED_REASON, Attribute, Token, TokenKind
from thyda.documents.inline import UnpairedTag, pair_tags
from thyda.text.markup import Block, InlineCode, InlineRole

OTHER_LANGUAGE_REASON = "marked as another language"
_GLOBAL_ATTRIBUTES = (
    *("alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder"),
    *("aria-roledescription", "aria-valuetext"),
)
_ELEMENT_ATTRIBUTES = {"optgroup": "label", "option": "label", "track": "label", "th": "abbr"}
_TEXT_METADATA = (
    *("description", "keywords", "og:title", "og:description", "og:image:alt"),
    *("twitter:title", "twitter:description", "twitter:image:alt"),
)
# `value`, or a framework's binding for it: `:value`, `[ngValue]`, `th:value`.
_VALUE_ATTRIBUTE = re.compile(r"(?:.*:|\[(?:ng|attr\.)?|ng-)?value\]?")
_LETTER = re.compile(r"[^\W\d_]")


class Region(NamedTuple):
    """The source of a block. The `value` of each of its inline codes is a token."""

    start: int
    end: int
    tokens: Sequence[Token]
    block: Block
    # None for the language of the document.
    language: str | None
    # For an attribute value, its quotation mark or "".
    quote: str | None = None


@dataclass
class _Flow:
    """The text of one scope. A nested scope appears in it as one inline code."""

    scope: Scope
    first_index: int
    tokens: list[Token] = field(default_factory=list)
    has_letters: bool = False
    has_block_boundary: bool = False


class BlockExtractor:
    def __init__(self, text: str, tokens: Sequence[Token]) -> None:
        self._text = text
        self._tokens = tokens
        self._tree = ScopeTree(tokens)
        self.language = self._tree.language
        self.regions: list[Region] = []
        self.untranslated: Counter[str] = Counter()
        # Each `lang` attribute of a translatable element, with the language of its scope.
        self.language_attributes: list[tuple[Attribute, str | None]] = []
        # Each `<option>` whose text is its value: the start tag and the content.
        self.options: list[tuple[Token, list[Token]]] = []
        self._flows = [_Flow(self._tree.root, 0)]
        for index, token in enumerate(tokens):
            self._enter_scope(self._tree.scopes.get(index, self._flows[-1].scope), index)
            self._add_token(token)
            if token.kind is TokenKind.START_TAG:
                self._add_start_tag(token, index)
        self._enter_scope(self._tree.root, len(tokens))
        self._end_block(self._flows[0])
        self.regions.sort(key=lambda region: region.start)

    def _get_reason(self, scope: Scope) -> str | None:
        """If the document declares no language, the source language decides at rendering."""
        return scope.reason or (OTHER_LANGUAGE_REASON if self.language and scope.language else None)

    def _enter_scope(self, scope: Scope, index: int) -> None:
        entered = []
        while scope.parent and (
            scope.depth >= len(self._flows) or self._flows[scope.depth].scope is not scope
        ):
            entered.append(scope)
            scope = scope.parent
        while len(self._flows) > scope.depth + 1:
            self._exit_scope(index - 1)
        self._flows += [_Flow(scope, index) for scope in reversed(entered)]

    def _exit_scope(self, last_index: int) -> None:
        flow = self._flows.pop()
        self._end_block(flow)
        first, last = self._tokens[flow.first_index], self._tokens[last_index]
        is_closed = self._tree.end_tags.get(flow.first_index) == last_index
        reason = self._get_reason(flow.scope)
        if reason == SCRIPT_REASON:
            reason = None if is_closed else UNCLOSED_REASON
        if reason and flow.has_letters:
            self.untranslated[reason] += 1
        role: InlineRole | None
        if first is last:
            role = InlineRole.HARD_BREAK if first.kind is TokenKind.TEXT else first.role
        elif flow.has_block_boundary and not (is_closed and first.name in ("svg", "math")):
            role = None
        else:
            role = InlineRole.ATOM if is_closed and first.role is InlineRole.OPEN else InlineRole.HARD_BREAK
        if role in (InlineRole.OPEN, InlineRole.CLOSE):
            role = InlineRole.HARD_BREAK
        raw = self._text[first.start : last.end] if role else ""
        self._add_token(Token(TokenKind.OTHER, first.start, last.end, raw, role=role))

    def _add_token(self, token: Token) -> None:
        flow = self._flows[-1]
        if token.untranslated_reason:
            self.untranslated[token.untranslated_reason] += not self._get_reason(flow.scope)
        if token.kind is TokenKind.TEXT or token.role:
            flow.tokens.append(token)
            flow.has_letters = flow.has_letters or (not token.role and bool(_LETTER.search(token.text)))
        else:
            flow.has_block_boundary = True
            self._end_block(flow)

    def _end_block(self, flow: _Flow) -> None:
        tokens, flow.tokens = flow.tokens, []
        if tokens and not self._get_reason(flow.scope):
            self._add_region(tokens[0].start, tokens[-1].end, tokens, flow.scope)

    def _add_region(
        self, start: int, end: int, tokens: Sequence[Token], scope: Scope, quote: str | None = None
    ) -> None:
        if any(token.kind is TokenKind.TEXT and token.text.strip() for token in tokens):
            block = pair_tags(_iter_runs(tokens))
            self.regions.append(Region(start, end, tokens, block, scope.language, quote))

    def _add_start_tag(self, tag: Token, index: int) -> None:
        attributes = tag.attributes or {}
        if tag.name == "option" and not any(map(_VALUE_ATTRIBUTE.fullmatch, attributes)):
            self.options.append((tag, list(self._iter_option_content(index))))
        if not attributes:
            return
        scope = self._tree.attribute_scopes.get(index, self._flows[-1].scope)
        reason = self._get_reason(scope)
        # The parser merges a late `<html>` or `<body>` tag into the implied element.
        is_element = index in self._tree.attribute_scopes or tag.name in ("html", "body")
        for name in ("lang", "xml:lang"):
            if is_element and not reason and parse_language(tag.get_attribute(name)):
                self.language_attributes.append((attributes[name], scope.language))
        for name in filter(attributes.__contains__, _iter_text_attribute_names(tag)):
            start, end, quote, value, tokens = attributes[name]
            # A named button submits its label.
            attribute_reason = reason or (
                "in form values" if name == "value" and "name" in attributes else None
            )
            if not attribute_reason:
                self._add_region(start, end, tokens, scope, quote)
            elif _LETTER.search(value):
                self.untranslated[attribute_reason] += 1
        if tag.get_attribute("srcdoc"):
            self.untranslated["in frames"] += 1

    def _iter_option_content(self, start_index: int) -> Iterator[Token]:
        for index in range(start_index + 1, len(self._tokens)):
            token = self._tokens[index]
            if token.name in ("option", "optgroup", "select", "datalist", "hr"):
                return
            if not token.name and not token.untranslated_reason:
                yield token


def _iter_text_attribute_names(tag: Token) -> Iterator[str]:
    yield from _GLOBAL_ATTRIBUTES
    if tag.name in _ELEMENT_ATTRIBUTES:
        yield _ELEMENT_ATTRIBUTES[tag.name]
    elif tag.name == "meta":
        if (tag.get_attribute("name") or tag.get_attribute("property") or "").lower() in _TEXT_METADATA:
            yield "content"
    elif tag.name == "input" and (tag.get_attribute("type") or "").lower() in ("submit", "button", "reset"):
        yield "value"


def _iter_runs(tokens: Sequence[Token]) -> Iterator[str | InlineCode | UnpairedTag]:
    for role, group in groupby(tokens, lambda token: token.role):
        if role is None:
            # The pipeline would take a tab for a column separator.
            yield "".join(token.text for token in group).replace("\t", " ")
        elif role in (InlineRole.OPEN, InlineRole.CLOSE):
            yield from (UnpairedTag(token.name, role is InlineRole.OPEN, token) for token in group)
        else:
            yield from (InlineCode(role, token) for token in group)
