"""Splitting a block into the segments that the model translates."""

import re
from collections.abc import Callable, Iterator

from thyda.text.markup import SENTINEL_PATTERN, InlineCodeTable, InlineRole, Quantity, Verbatim
from thyda.text.sentences import find_sentence_spans

# Split points for a long sentence, in order of preference.
SPLIT_PATTERNS = [re.compile(pattern) for pattern in (r"(?<=[;:–—])\s+", r"(?<=,)\s+", r"\s+")]
# A tab separates columns, and the other characters end lines.
_LINE_OR_CELL = re.compile(r"[^\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_LETTER = re.compile(r"[^\W\d_]")
# The prefix of a list item.
_BULLET = re.compile(r"(?:[-*•·–—>#]+|\(?(?:\d{1,3}|[a-z])\))\s+")
# The sentence splitter's input for each sentinel. An uppercase letter lets a sentence start with an atom.
_SPLITTER_SUBSTITUTES = {
    InlineRole.ATOM: "Ǆ",
    InlineRole.ORDERED_ATOM: "Ǆ",
    InlineRole.SOFT_BREAK: " ",
    InlineRole.HARD_BREAK: "\n",
}


def iter_segments(
    text: str, codes: InlineCodeTable, language: str, is_within_limit: Callable[[str], bool]
) -> Iterator[tuple[int, int]]:
    """The offsets of each sentence that has a letter, or of its clauses if it is too long."""
    if not codes:
        yield from _iter_spans(text, language, is_within_limit)
        return
    substituted = [_get_splitter_substitute(character, codes) for character in text]
    indices = [index for index, character in enumerate(substituted) if character]
    for start, end in _iter_spans("".join(substituted), language, is_within_limit):
        start, end = _trim_emoji_and_tags(text, indices[start], indices[end - 1] + 1, codes)
        if _LETTER.search(text, start, end):
            yield _extend_to_matching_tags(text, start, end, codes)


def _get_splitter_substitute(character: str, codes: InlineCodeTable) -> str:
    if not (role := codes.get_role(character)):
        return character
    return "1" if isinstance(codes[character], Quantity) else _SPLITTER_SUBSTITUTES.get(role, "")


def find_split_point(text: str) -> re.Match[str] | None:
    """The whitespace nearest the middle of `text`, preferring a clause boundary."""
    margin = len(text) // 5
    middle = len(text) // 2
    for pattern in SPLIT_PATTERNS:
        bounds = (0, len(text)) if pattern is SPLIT_PATTERNS[-1] else (margin, len(text) - margin)
        matches = pattern.finditer(text, *bounds)
        if split := min(matches, key=lambda match: abs(match.start() - middle), default=None):
            return split
    return None


def _iter_spans(
    text: str, language: str, is_within_limit: Callable[[str], bool]
) -> Iterator[tuple[int, int]]:
    for line in _LINE_OR_CELL.finditer(text):
        for start, end in find_sentence_spans(line[0], language):
            start, end = line.start() + start, line.start() + end
            bullet = _BULLET.match(text, start, end)
            yield from _split_long_span(text, bullet.end() if bullet else start, end, is_within_limit)


def _split_long_span(
    line: str, start: int, end: int, is_within_limit: Callable[[str], bool]
) -> Iterator[tuple[int, int]]:
    if not _LETTER.search(line, start, end):
        return
    # A span without whitespace may exceed the limit. The pipeline reports it as untranslated.
    if is_within_limit(line[start:end]) or not (split := find_split_point(line[start:end])):
        yield start, end
    else:
        yield from _split_long_span(line, start, start + split.start(), is_within_limit)
        yield from _split_long_span(line, start + split.end(), end, is_within_limit)


def _trim_emoji_and_tags(text: str, start: int, end: int, codes: InlineCodeTable) -> tuple[int, int]:
    """Exclude leading and trailing emoji and tags, which do not affect the sentence's grammar."""

    def is_trimmable(character: str) -> bool:
        if not SENTINEL_PATTERN.match(character):
            return character.isspace()
        code = codes[character]
        if isinstance(code, Verbatim) and code.role is InlineRole.ATOM:
            symbols = code.value.replace(" ", "").replace("\u200d", "")
            return all(symbol > "\u20ff" and not symbol.isalnum() for symbol in symbols)
        return code.role not in (InlineRole.ATOM, InlineRole.ORDERED_ATOM)

    while start < end and is_trimmable(text[start]):
        start += 1
    while start < end and is_trimmable(text[end - 1]):
        end -= 1
    return start, end


def _extend_to_matching_tags(text: str, start: int, end: int, codes: InlineCodeTable) -> tuple[int, int]:
    """Extend the span over adjacent tags whose matching tags are inside it."""
    unclosed_count = 0
    for sentinel in codes.find_sentinels(text[start:end], InlineRole.OPEN, InlineRole.CLOSE):
        if codes[sentinel].role is InlineRole.OPEN:
            unclosed_count += 1
        elif unclosed_count:
            unclosed_count -= 1
        elif start and codes.get_role(text[start - 1]) is InlineRole.OPEN:
            start -= 1
    while unclosed_count and codes.get_role(text[end : end + 1]) is InlineRole.CLOSE:
        unclosed_count -= 1
        end += 1
    return start, end
