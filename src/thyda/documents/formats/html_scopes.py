"""Which tokens may be translated, according to the tree that the WHATWG parser builds from them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import turbohtml

from thyda.documents.formats.html_tokens import CODE_ELEMENTS, MASK, Token, TokenKind
from thyda.errors import ThydaError

# The parser flattens the tree at a depth of 512, as browsers do.
MAX_HTML_DEPTH = 500
CODE_REASON = "in code"
MATH_REASON = "in formulas"
OPTED_OUT_REASON = "marked as not translatable"
# Scripts and style sheets are not text, so they are not counted.
SCRIPT_REASON = "in scripts"
_ELEMENT_REASONS = {
    **dict.fromkeys((*CODE_ELEMENTS, "pre", "listing"), CODE_REASON),
    "math": MATH_REASON,
    "svg": "in SVG images",
}
# `translate="yes"` does not override these.
_RAW_TEXT_REASONS = {
    **dict.fromkeys(("script", "style"), SCRIPT_REASON),
    **dict.fromkeys(("xmp", "plaintext"), CODE_REASON),
    **dict.fromkeys(("iframe", "noembed", "noframes"), "in frames"),
    "textarea": "in form values",
}
_TABLE_PARTS = ("caption", "colgroup", "tbody", "td", "tfoot", "th", "thead", "tr")
_MARKER = re.compile("\ue001([0-9]+);")


@dataclass(frozen=True, eq=False)
class Scope:
    """An element's content, if its translatability or language differs from its parent's."""

    parent: "Scope | None" = None
    depth: int = 0
    # Why the text is not translated.
    reason: str | None = None
    # A primary language subtag, or None for the language of the document.
    language: str | None = None

    def derive(self, reason: str | None, language: str | None) -> "Scope":
        if (reason, language) == (self.reason, self.language):
            return self
        return replace(self, parent=self, depth=self.depth + 1, reason=reason, language=language)


def parse_language(tag: str | None) -> str | None:
    """The primary subtag of `tag`, or None if it names no single language."""
    language = re.split("[-_]", (tag or "").strip().lower())[0]
    return None if language in ("", "und", "mul") or MASK in language else language


class ScopeTree:
    """The scope of each token, by index. The parser reports no offsets for text, so it reads markers."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens
        self._start_tags = [index for index, token in enumerate(tokens) if token.kind is TokenKind.START_TAG]
        root_tags = [tokens[index] for index in self._start_tags if tokens[index].name in ("html", "body")]
        tags = [tag.get_attribute(name) for tag in reversed(root_tags) for name in ("lang", "xml:lang")]
        self.language = next(filter(None, map(parse_language, tags)), None)
        self.root = Scope()
        # Tags that the parser ignores have no entry.
        self.scopes: dict[int, Scope] = {}
        # The attributes of `<textarea>` or `<pre>` are translated, although the content is not.
        self.attribute_scopes: dict[int, Scope] = {}
        # The index of the end tag for each start tag whose element has no unclosed descendant.
        self.end_tags: dict[int, int] = {}
        markup = "".join(self._iter_markup())
        if self._start_tags and tokens[self._start_tags[0]].name in _TABLE_PARTS:
            # A document ignores these tags outside a table, and a template does not.
            self._walk(turbohtml.parse_fragment(markup, "template"))
        else:
            self._walk(turbohtml.parse(markup, allow_declarative_shadow_roots=False))
        ignored_scope = self.root.derive("in markup that browsers ignore", None)
        for index, token in enumerate(tokens):
            if token.kind is TokenKind.TEXT:
                self.scopes.setdefault(index, ignored_scope)

    def _iter_markup(self) -> Iterator[str]:
        """Each start tag contains the only newline, so that an element's line identifies its token."""
        for index, token in enumerate(self._tokens):
            marker = f"\ue001{index};"
            if token.kind is TokenKind.TEXT:
                yield marker if token.text.strip(" \t\f") else f"<!--{marker}-->"
            elif token.kind is TokenKind.START_TAG:
                tag = token.text.replace("\n", " ").replace("\ue001", MASK)
                yield f"<{token.name}\n{tag[len(token.name) + 1 :]}"
            elif token.kind is TokenKind.END_TAG:
                yield f"<!--{marker}--></{token.name}>"
            else:
                yield f"<!--{marker}-->" + token.text.replace("\n", " ") * (token.kind is TokenKind.DOCTYPE)

    def _walk(self, root: turbohtml.Node) -> None:
        stack: list[tuple[turbohtml.Node, Scope, int, int | None]] = [(root, self.root, 0, None)]
        while stack:
            parent, scope, depth, start_index = stack.pop()
            if depth > MAX_HTML_DEPTH:
                raise ThydaError(f"HTML elements are nested deeper than the limit of {MAX_HTML_DEPTH} levels")
            for node in parent.children:
                if isinstance(node, turbohtml.Text | turbohtml.Comment):
                    for marker in _MARKER.findall(node.data):
                        self._add_marker(int(marker), scope, start_index)
                elif isinstance(node, turbohtml.Element):
                    element_scope, index = self._add_element(node, scope)
                    stack.append((node, element_scope, depth + 1, index))
                else:
                    stack.append((node, scope, depth, start_index))

    def _add_marker(self, index: int, scope: Scope, start_index: int | None) -> None:
        self.scopes[index] = scope
        token = self._tokens[index]
        is_end_tag = token.kind is TokenKind.END_TAG
        if is_end_tag and start_index is not None and self._tokens[start_index].name == token.name:
            self.end_tags[start_index] = index

    def _add_element(self, element: turbohtml.Element, parent: Scope) -> tuple[Scope, int | None]:
        translate = element.attr("translate")
        is_opted_in = translate is not None and translate.lower() in ("", "yes")
        reason = None if is_opted_in else parent.reason
        if (translate or "").lower() == "no" or element.has_class("notranslate"):
            reason = OPTED_OUT_REASON
        language = parse_language(element.attr("lang") or element.attr("xml:lang")) or parent.language
        if element.tag in ("html", "body"):
            language = None
        attribute_scope = parent.derive(reason, None if language == self.language else language)
        if not reason and not is_opted_in:
            reason = _ELEMENT_REASONS.get(element.tag)
        scope = attribute_scope.derive(_RAW_TEXT_REASONS.get(element.tag, reason), attribute_scope.language)
        # Implied elements have no line.
        line = element.source_line
        index = self._start_tags[line - 1] if line and line <= len(self._start_tags) else None
        if index is None or self._tokens[index].name.lower() != element.tag.lower() or index in self.scopes:
            return scope, None
        self.scopes[index], self.attribute_scopes[index] = scope, attribute_scope
        return scope, index
