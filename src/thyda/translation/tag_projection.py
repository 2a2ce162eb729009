"""Projecting tags, line breaks and dropped atoms from the source onto a translation."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from thyda.documents.base import replace_spans
from thyda.text.markup import ATOM_ROLES, SENTINEL_PATTERN, InlineCodeTable, InlineRole
from thyda.text.numeric_tokens import find_numeric_tokens

_TOKEN = re.compile(r"\w+|\S")
_SPACE = re.compile(" ")
_WORD_END = re.compile(r"(?<=\w)(?![\w'’-])|$")
# Penalties on a window's score: per sentence length of displacement, and per token of length difference.
DISTANCE_COST = 0.4
LENGTH_COST = 0.03
LENGTH_TOLERANCE = 3
STRIP_TAGS = {InlineRole.OPEN: "", InlineRole.CLOSE: ""}


@dataclass
class Tag:
    opening: str
    closing: str
    # The content, without nested tags.
    text: str
    # The content's center, from 0 at the sentence's start to 1 at its end.
    relative_center: float
    children: list["Tag"] = field(default_factory=list)

    def get_structure(self) -> tuple[object, ...]:
        return self.opening, self.closing, frozenset(child.get_structure() for child in self.children)


def parse_tags(text: str, codes: InlineCodeTable) -> list[Tag] | None:
    """The outermost tags, or None if one is unclosed, unopened or empty."""
    open_offsets: list[int] = []
    levels: list[list[Tag]] = [[]]
    for sentinel in SENTINEL_PATTERN.finditer(text):
        if codes[sentinel[0]].role is InlineRole.OPEN:
            open_offsets.append(sentinel.start())
            levels.append([])
        elif codes[sentinel[0]].role is InlineRole.CLOSE:
            if not open_offsets:
                return None
            start = open_offsets.pop()
            children = levels.pop()
            if not (content := codes.replace_sentinels(text[start : sentinel.end()], STRIP_TAGS).strip()):
                return None
            center = (start + sentinel.end()) / 2 / len(text)
            levels[-1].append(Tag(text[start], sentinel[0], content, center, children))
    return None if open_offsets else levels[0]


def flatten_tags(tags: Sequence[Tag]) -> list[Tag]:
    return [descendant for tag in tags for descendant in (tag, *flatten_tags(tag.children))]


def project_tags_by_similarity(
    tags: Sequence[Tag], span_translations: Mapping[str, str], text: str
) -> str | None:
    """Put each tag around the window of `text` most similar to its content or its content's translation."""
    outline = _mask_numbers(text)
    tokens = [token.span() for token in _TOKEN.finditer(outline)]
    prefixes = [""] * len(tokens)
    suffixes = [""] * len(tokens)

    def assign_windows(siblings: Sequence[Tag], token_range: range) -> bool:
        unassigned = set(token_range)
        for tag in siblings:
            span_translation = span_translations.get(tag.text, tag.text)
            references = (_extract_trigrams(span_translation), _extract_trigrams(tag.text))
            expected_length = min(len(_TOKEN.findall(_mask_numbers(span_translation))), len(token_range))
            best: tuple[float, range] | None = None
            for length in range(
                max(1, expected_length - LENGTH_TOLERANCE), expected_length + LENGTH_TOLERANCE + 1
            ):
                for window in (range(first, first + length) for first in token_range):
                    if not unassigned.issuperset(window):
                        continue
                    start, end = tokens[window[0]][0], tokens[window[-1]][1]
                    trigrams = _extract_trigrams(text[start:end])
                    score = max(_compute_dice(trigrams, reference) for reference in references)
                    score -= DISTANCE_COST * abs((start + end) / 2 / len(text) - tag.relative_center)
                    score -= LENGTH_COST * abs(length - expected_length)
                    best = (score, window) if not best or score > best[0] else best
            if not best:
                return False
            window = best[1]
            unassigned -= set(window)
            prefixes[window[0]] += tag.opening
            suffixes[window[-1]] = tag.closing + suffixes[window[-1]]
            if not assign_windows(tag.children, window):
                return False
        return True

    if not assign_windows(tags, range(len(tokens))):
        return None
    affixes = zip(prefixes, suffixes, strict=True)
    return replace_spans(
        text,
        [
            (start, end, text[start:end].join(pair))
            for (start, end), pair in zip(tokens, affixes, strict=True)
        ],
    )


def _mask_numbers(text: str) -> str:
    """Overwrite each numeric token with zeros, so that it has no word boundary inside it."""
    return replace_spans(
        text, [(token.start, token.end, "0" * len(token.text)) for token in find_numeric_tokens(text)]
    )


def _compute_dice(first: set[str], second: set[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second))


def _extract_trigrams(text: str) -> set[str]:
    padded = f" {text.lower()} "
    return {padded[index : index + 3] for index in range(len(padded) - 2)}


def project_by_position(sentinels: Sequence[str], source: str, text: str, codes: InlineCodeTable) -> str:
    """Insert `sentinels` in order, each at the word boundary nearest its relative position in `source`."""
    if not sentinels:
        return text
    outline = _mask_numbers(text)
    spaces = [space.start() for space in _SPACE.finditer(outline)]
    starts = [0, *(space + 1 for space in spaces)]
    ends = [end.start() for end in _WORD_END.finditer(outline)]
    source_offsets = {sentinel[0]: sentinel.start() for sentinel in SENTINEL_PATTERN.finditer(source)}
    pieces = []
    copied_end = 0
    for sentinel in sentinels:
        role = codes[sentinel].role
        relative_position = source_offsets[sentinel] / len(source)
        boundaries = {InlineRole.OPEN: starts, InlineRole.SOFT_BREAK: spaces}.get(role, ends)
        candidates = boundaries[bisect_left(boundaries, copied_end) :] or [len(text)]
        offset = min(candidates, key=lambda index: abs(index - relative_position * len(text)))
        if role in ATOM_ROLES:
            offset = offset if relative_position else copied_end
            sentinel = f" {sentinel}" if relative_position else f"{sentinel} "
        pieces += [text[copied_end:offset], sentinel]
        copied_end = offset + (role is InlineRole.SOFT_BREAK and offset < len(text))
    return "".join(pieces) + text[copied_end:]
