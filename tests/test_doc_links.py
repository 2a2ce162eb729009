"""Every relative link, anchor and dotted Python name in the documentation resolves."""

import pkgutil
import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")), ROOT / "src/thyda/starter/README.md"]


@cache
def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    counts = Counter()
    for opening, inline in pairwise(parse_page(page)):
        if opening.type == "heading_open":
            title = "".join(child.content for child in inline.children)
            counts[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{slug}-{index}" if index else slug for slug, count in counts.items() for index in range(count)}


def is_resolvable(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in list_anchors(target))


def find_broken_links(page):
    children = [child for token in parse_page(page) for child in token.children or ()]
    links = [child.attrGet("href") or child.attrGet("src") for child in children]
    return [link for link in links if link and not is_resolvable(page, link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert find_broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `[b]`\n\n[1](#a-b) [2](page.md#c) ![3](missing.png) [4](https://example.org)\n")
    assert find_broken_links(page) == ["page.md#c", "missing.png"]


def test_documented_python_names_exist():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    for name in sorted(set(re.findall(r"`(thyda(?:\.\w+)+)[`(]", text)) - {"thyda.json"}):
        pkgutil.resolve_name(name)
