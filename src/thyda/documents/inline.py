"""Matching opening and closing tags in formats that allow unbalanced ones."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from thyda.text.markup import InlineCode, InlineRole


class UnpairedTag(NamedTuple):
    name: str
    is_opening: bool
    value: Any


def pair_tags(runs: Iterable[str | InlineCode | UnpairedTag]) -> list[str | InlineCode]:
    """Properly nested tags become OPEN and CLOSE codes. Others become hard breaks, to keep their order."""
    result: list[str | InlineCode] = []
    open_tags: list[tuple[str, int]] = []
    open_counts: dict[str, int] = defaultdict(int)
    for run in runs:
        if not isinstance(run, UnpairedTag):
            result.append(run)
            continue
        result.append(InlineCode(InlineRole.HARD_BREAK, run.value))
        if run.is_opening:
            open_tags.append((run.name, len(result) - 1))
            open_counts[run.name] += 1
        while not run.is_opening and open_counts[run.name]:
            name, index = open_tags.pop()
            open_counts[name] -= 1
            if name == run.name:
                opening = result[index]
                assert isinstance(opening, InlineCode)
                result[index] = InlineCode(InlineRole.OPEN, opening.value)
                result[-1] = InlineCode(InlineRole.CLOSE, run.value)
                break
    return result
