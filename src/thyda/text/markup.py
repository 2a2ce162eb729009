"""Text with inline codes that translation must preserve: the interface to document formats."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from thyda.errors import ThydaError


class InlineRole(Enum):
    # A standalone element, such as an image or a URL.
    ATOM = auto()
    # An atom that keeps its order among the others of its role, as each %s must.
    ORDERED_ATOM = auto()
    # The opening and closing tags of inline markup. They nest.
    OPEN = auto()
    CLOSE = auto()
    # An invisible element, such as a bookmark.
    ZERO_WIDTH = auto()
    # A line break that is equivalent to a space.
    SOFT_BREAK = auto()
    # A break that ends a sentence.
    HARD_BREAK = auto()


ATOM_ROLES = (InlineRole.ATOM, InlineRole.ORDERED_ATOM)


@dataclass(frozen=True, eq=False)
class InlineCode:
    """Appears exactly once in the translation. `value` is opaque to all but its creator."""

    role: InlineRole
    value: Any


class Verbatim(InlineCode):
    """Text that is hidden from the model and restored as plain text."""


@dataclass(frozen=True, eq=False)
class Quantity(Verbatim):
    """A number whose `value` has the target language's separators."""

    source_text: str


class CodeGroup(InlineCode):
    """Text and sentinels, in `value`, that move through translation as one code."""


Block = Sequence[str | InlineCode]

FIRST_SENTINEL = 0xF0000
MAX_INLINE_CODES = 65_000
SENTINEL_RANGE = "\U000f0000-\U000ffffd"
SENTINEL_PATTERN = re.compile(f"([{SENTINEL_RANGE}])")


class InlineCodeTable:
    """One block's inline codes. Each is represented in text by a sentinel, a private-use character."""

    def __init__(self) -> None:
        self._codes: list[InlineCode] = []

    def __bool__(self) -> bool:
        return bool(self._codes)

    def __getitem__(self, sentinel: str) -> InlineCode:
        return self._codes[ord(sentinel) - FIRST_SENTINEL]

    def add(self, code: InlineCode) -> str:
        if len(self._codes) == MAX_INLINE_CODES:
            raise ThydaError(
                f"one paragraph has over {MAX_INLINE_CODES:,} links, symbols and tags; break it up"
            )
        self._codes.append(code)
        return chr(FIRST_SENTINEL + len(self._codes) - 1)

    def get_role(self, character: str) -> InlineRole | None:
        return self[character].role if SENTINEL_PATTERN.match(character) else None

    def find_sentinels(self, text: str, *roles: InlineRole) -> list[str]:
        return (
            [sentinel for sentinel in SENTINEL_PATTERN.findall(text) if self[sentinel].role in roles]
            if self
            else []
        )

    def replace_sentinels(self, text: str, by_role: dict[InlineRole, str]) -> str:
        return (
            SENTINEL_PATTERN.sub(lambda sentinel: by_role.get(self[sentinel[0]].role, sentinel[0]), text)
            if self
            else text
        )

    def expand_groups(self, text: str, translations: Mapping[str, str]) -> str:
        """Replace each group's sentinel with its entry in `translations`, or else with its content."""

        def expand_group(sentinel: re.Match[str]) -> str:
            if not isinstance(code := self[sentinel[0]], CodeGroup):
                return sentinel[0]
            return self.expand_groups(translations.get(sentinel[0], code.value), translations)

        return SENTINEL_PATTERN.sub(expand_group, text) if self else text

    def to_block(self, text: str) -> list[str | InlineCode]:
        """Replace the sentinels in `text` with their inline codes, merging adjacent runs of text."""
        runs: list[list[str] | InlineCode] = [[]]
        for index, piece in enumerate(SENTINEL_PATTERN.split(text) if self else [text]):
            run = self[piece] if index % 2 else piece
            if isinstance(run, str | Verbatim):
                assert isinstance(runs[-1], list)
                runs[-1].append(run if isinstance(run, str) else run.value)
            else:
                runs += [run, []]
        return [joined for run in runs if (joined := "".join(run) if isinstance(run, list) else run)]


def extract_text(block: Block) -> str:
    """Return the text of `block` without its inline codes."""
    break_roles = (InlineRole.SOFT_BREAK, InlineRole.HARD_BREAK)
    return "".join(run if isinstance(run, str) else " " * (run.role in break_roles) for run in block)


def serialize_block(block: Block) -> str:
    """Join a block whose inline codes have their source text as `value`."""
    return "".join(run if isinstance(run, str) else run.value for run in block)
