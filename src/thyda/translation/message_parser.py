"""A lossless parser for ICU MessageFormat, in blocks that may hold a format's inline codes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from thyda.errors import ThydaError
from thyda.text.markup import Block, InlineCode, InlineRole

MAX_NESTING_DEPTH = 20
SELECTION_START = re.compile(r"\{\s*+([\w.-]++)\s*+,\s*+(plural|selectordinal|select)\s*+,")
_OFFSET = re.compile(r"\s*+offset\s*+:\s*+\d++")
_BRANCH_START = re.compile(r"(\s*+)(=?[\w.-]++)\s*+\{")
_SELECTION_END = re.compile(r"\s*+\}")
_BRACE = re.compile("[{}]")
# An apostrophe starts quoted text only before a syntax character, and # is one only in a plural.
_TOKEN = {
    is_plural: re.compile(rf"''|'[{characters}](?:[^']|'')*+'?|[{characters}]")
    for is_plural, characters in ((False, "{}"), (True, "{}#"))
}
_OBJECT_REPLACEMENT = "\ufffc"


class Argument(InlineCode):
    """`#`, a simple argument or quoted text. `value` is its source, as a block."""


class Branch(NamedTuple):
    indent: Block
    selector: str
    # From the selector to the opening brace, inclusive.
    prefix: Block
    message: "Message"


@dataclass
class Selection:
    """A `plural`, `selectordinal` or `select` argument."""

    name: str
    kind: str
    prefix: Block
    branches: list[Branch]
    suffix: Block


@dataclass(eq=False)
class Message:
    # Strings are unescaped.
    parts: list[str | InlineCode | Selection]
    is_in_plural: bool


class _SyntaxError(Exception):
    pass


def parse_message(block: Block) -> Message | None:
    """None unless `block` is a well-formed message that has a selection."""
    if not any(isinstance(run, str) and "{" in run for run in block):
        return None
    parser = _Parser(block)
    if not SELECTION_START.search(parser.text):
        return None
    try:
        message = parser.parse_parts(depth=0, is_in_plural=False)
    except _SyntaxError:
        return None
    return message if any(isinstance(part, Selection) for part in message.parts) else None


class _Parser:
    def __init__(self, block: Block) -> None:
        self._items: list[str | InlineCode] = [
            item for run in block for item in (run if isinstance(run, str) else [run])
        ]
        # One character for each item.
        self.text = "".join(
            item
            if isinstance(item, str)
            else " "
            if item.role is InlineRole.SOFT_BREAK
            else _OBJECT_REPLACEMENT
            for item in self._items
        )
        self._offset = 0

    def parse_parts(self, depth: int, is_in_plural: bool) -> Message:
        """Parse up to the brace that closes the branch, or to the end of the text at `depth` 0."""
        if depth > MAX_NESTING_DEPTH:
            raise ThydaError(f"an ICU message nests over {MAX_NESTING_DEPTH} plural or select arguments")
        parts: list[str | InlineCode | Selection] = []
        while token := _TOKEN[is_in_plural].search(self.text, self._offset):
            parts += self._consume(token.start())
            if token[0] == "}" and depth:
                self._offset += 1
                break
            if token[0] == "''":
                parts.append("'")
                self._offset += 2
            elif start := SELECTION_START.match(self.text, self._offset):
                parts.append(self._parse_selection(start, depth, is_in_plural))
            else:
                end = self._find_argument_end() if token[0] == "{" else token.end()
                parts.append(Argument(InlineRole.ATOM, _check_nesting(self._consume(end))))
        else:
            if depth:
                raise _SyntaxError
            parts += self._consume(len(self.text))
        return Message(merge_strings(_check_nesting(parts) if depth else parts), is_in_plural)

    def _parse_selection(self, start: re.Match[str], depth: int, is_in_plural: bool) -> Selection:
        name, kind = start.groups()
        prefix = self._consume((_OFFSET.match(self.text, start.end()) or start).end())
        branches = []
        while branch := _BRANCH_START.match(self.text, self._offset):
            indent, branch_prefix = self._consume(branch.end(1)), self._consume(branch.end())
            message = self.parse_parts(depth + 1, is_in_plural or kind != "select")
            branches.append(Branch(indent, branch[2], branch_prefix, message))
        if not branches or not (end := _SELECTION_END.match(self.text, self._offset)):
            raise _SyntaxError
        return Selection(name, kind, prefix, branches, self._consume(end.end()))

    def _find_argument_end(self) -> int:
        depth = 0
        for brace in _BRACE.finditer(self.text, self._offset):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                return brace.end()
        raise _SyntaxError

    def _consume(self, end: int) -> list[str | InlineCode]:
        items = self._items[self._offset : end]
        self._offset = end
        return merge_strings(items)


def _check_nesting[T](parts: list[T]) -> list[T]:
    """Reject tags that cross a brace, since each branch is translated and copied separately."""
    depth = 0
    for part in parts:
        if isinstance(part, InlineCode):
            depth += (part.role is InlineRole.OPEN) - (part.role is InlineRole.CLOSE)
            if depth < 0:
                break
    if depth:
        raise _SyntaxError
    return parts


def merge_strings[T](parts: Iterable[str | T]) -> list[str | T]:
    """Join adjacent strings, and drop empty ones."""
    merged: list[str | T] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        items = list(group)
        merged += filter(None, ["".join(map(str, items))]) if is_text else items
    return merged
