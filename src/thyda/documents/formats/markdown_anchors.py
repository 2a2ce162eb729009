"""Keeping the links within a document valid: a heading's id is derived from its text."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from html import escape
from urllib.parse import unquote

from thyda.documents.formats.html_tokens import Token, TokenKind
from thyda.documents.formats.markdown_tokens import InlineContent, MarkdownTokenizer

_EXPLICIT_ID = re.compile(r"[{ ]#([^\s}]+)")


def iter_linked_headings(document: MarkdownTokenizer) -> Iterator[tuple[InlineContent, str]]:
    """Each heading that a link refers to by its generated id, and HTML that declares that id."""
    destinations = [
        *document.link_destinations,
        *(tag.get_attribute("href") or "" for tag in document.tokens),
    ]
    fragments = {unquote(url[1:]) for url in destinations if url.startswith("#")}
    for token in document.tokens:
        fragments -= {token.get_attribute("id"), token.get_attribute("name") if token.name == "a" else None}
        if token.name == "attributes":
            fragments -= set(_EXPLICIT_ID.findall(token.raw))
    fragments_by_key = defaultdict(list)
    for fragment in sorted(fragments):
        fragments_by_key[_normalize_id(fragment)].append(fragment)
    occurrences: Counter[str] = Counter()
    for heading in document.contents:
        if heading.container == "heading_open":
            key = _normalize_id("".join(map(_get_visible_text, heading.tokens)))
            # Renderers append -1, -2 and so on to the ids of repeated headings.
            if key and (matches := fragments_by_key.pop(f"{key}{occurrences[key] or ''}", None)):
                yield heading, "".join(f'<a id="{escape(fragment)}"></a>' for fragment in matches)
            occurrences[key] += 1


def _get_visible_text(token: Token) -> str:
    return token.text if token.kind is TokenKind.TEXT else token.raw * (token.name in ("code_inline", "math"))


def _normalize_id(text: str) -> str:
    """Renderers differ in how they treat punctuation and accents, so both are ignored."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.lower())))
