"""The inline content of XLIFF 1.2 and 2, as blocks whose inline codes have their XML source as `value`."""

import re
from collections import Counter
from collections.abc import Iterator

from thyda.documents.xml_spans import XmlNode, escape_text
from thyda.text.markup import Block, InlineCode, InlineRole

NOT_TRANSLATABLE = "marked as not translatable"
# These contain translatable text. Every other inline element is an opaque code.
SPAN_ELEMENTS = ("g", "pc", "mrk")
_START_BY_END = {"ept": "bpt", "ex": "bx", "ec": "sc", "em": "sm"}
_INDENTED_BREAK = re.compile(r"((?<![ \t])[ \t]*+\n[ \t]++)")


def iter_runs(
    parent: XmlNode, text: str, preserves_space: bool, untranslated: Counter[str]
) -> Iterator[str | InlineCode]:
    """The content of `parent`, an element of the document `text`."""
    end_by_start = _pair_markers(parent)
    end_markers = set(end_by_start.values())
    protected_end: XmlNode | None = None
    for child in parent.children:
        if protected_end:
            protected_end = None if child is protected_end else protected_end
        elif isinstance(child, str):
            # Pretty-printing wraps a sentence over indented lines.
            for index, piece in enumerate([child] if preserves_space else _INDENTED_BREAK.split(child)):
                if piece:
                    yield InlineCode(InlineRole.SOFT_BREAK, piece) if index % 2 else piece
        elif child.attributes.get("translate") == "no" or child.attributes.get("mtype") == "protected":
            untranslated[NOT_TRANSLATABLE] += 1
            protected_end = end_by_start.get(child)
            yield InlineCode(InlineRole.ORDERED_ATOM, text[child.start : (protected_end or child).end])
        elif child.name in SPAN_ELEMENTS and child.children:
            yield InlineCode(InlineRole.OPEN, text[child.start : child.content_start])
            yield from iter_runs(child, text, preserves_space, untranslated)
            yield InlineCode(InlineRole.CLOSE, text[child.content_end : child.end])
        else:
            if subflows := child.find_children("sub"):
                untranslated["sub-flows inside inline codes"] += len(subflows)
            source = text[child.start : child.end]
            if child in end_by_start or child in end_markers:
                yield InlineCode(InlineRole.OPEN if child in end_by_start else InlineRole.CLOSE, source)
            else:
                yield InlineCode(
                    InlineRole.ZERO_WIDTH if source[1] in "!?" else InlineRole.ORDERED_ATOM, source
                )


def serialize_runs(block: Block) -> str:
    return "".join(escape_text(run) if isinstance(run, str) else run.value for run in block)


def _pair_markers(parent: XmlNode) -> dict[XmlNode, XmlNode]:
    """The end marker of each start marker among the children of `parent`, where the two nest properly."""
    end_by_start = {}
    stack: list[XmlNode] = []
    for marker in parent.find_children(*_START_BY_END, *_START_BY_END.values()):
        if marker.name not in _START_BY_END:
            stack.append(marker)
        elif (
            stack
            and stack[-1].name == _START_BY_END[marker.name]
            and _get_pair_id(stack[-1]) == _get_pair_id(marker)
        ):
            end_by_start[stack.pop()] = marker
        else:
            stack.clear()
    return end_by_start


def _get_pair_id(marker: XmlNode) -> str | None:
    return next(filter(None, map(marker.attributes.get, ("rid", "startRef", "id"))), None)
