"""Grouping inline codes with the text that they touch, so that the model cannot merge or separate them.

A group is one atom in its sentence. The words in a group are fragments, which are translated separately.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from thyda.documents.base import replace_spans
from thyda.text.languages import get_language
from thyda.text.markup import CodeGroup, InlineCodeTable, InlineRole, Quantity
from thyda.text.numeric_tokens import CURRENCY_SYMBOLS

# The patterns match an outline of the text: a string of equal length with a symbol for each sentinel.
_SYMBOLS = {
    InlineRole.OPEN: "<",
    InlineRole.CLOSE: ">",
    InlineRole.ATOM: "@",
    InlineRole.ORDERED_ATOM: "@",
    InlineRole.ZERO_WIDTH: "~",
    InlineRole.SOFT_BREAK: " ",
    InlineRole.HARD_BREAK: "\n",
}
_ESCAPE_SYMBOLS = str.maketrans(dict.fromkeys("<>@~_", "*"))
_TAG = re.compile("[<>]")
_TAG_RUN = re.compile(r"[<>][<>~]*")
_TEXT_RUN = re.compile("[^<>]+")
_LETTERS = re.compile(r"[^\W\d]+")
_LABEL_SEPARATOR = re.compile(r">[\s|/·•~]{0,40}<+")
_PREFIX = rf"(?:(?<![\w@>])[-+−])?[{CURRENCY_SYMBOLS}]?"
_WORD = re.compile(rf"{_PREFIX}[\w@]+(?:[.,:/–-](?<=[\d@].)[\d@][\w@]*)*%?")
_LETTERLESS_WORD = re.compile(rf"{_PREFIX}[\d@]+(?:[.,:/–-][\d@]+)*%?")
_AFTER_PUNCTUATION = re.compile(r"(?<=[^\d\s][.,;:!?)\"”“])@+(?![\w@])|(?<=\d[.,])@+(?=\s*$|\s+[^\Wa-z\d])")
PUNCTUATION = ".,;:!?\"'„“”‘’()[]–—-"
# A unit, a chemical element, an exponent or a footnote mark has at most this many letters.
MAX_SYMBOL_LETTERS = 2
MAX_LABEL_LENGTH = 40


class CodeGrouper:
    """Groups the codes of one block."""

    def __init__(self, codes: InlineCodeTable, language: str) -> None:
        self._codes = codes
        self._function_words = get_language(language).function_words
        # The sentinels of the fragments.
        self.fragments: list[str] = []

    def group_codes(self, text: str) -> str:
        if not self._codes:
            return text
        if self._codes.find_sentinels(text, InlineRole.OPEN):
            text = self._group_adjacent_elements(self._group_symbol_elements(text))
        return self._group_touching_atoms(text)

    def _create_outline(self, text: str) -> str:
        symbols = {
            ord(sentinel): "0" if isinstance(code := self._codes[sentinel], Quantity) else _SYMBOLS[code.role]
            for sentinel in self._codes.find_sentinels(text, *InlineRole)
        }
        return text.translate(_ESCAPE_SYMBOLS | symbols)

    def _add_group(self, text: str, role: InlineRole = InlineRole.ATOM) -> str:
        is_ordered = self._codes.find_sentinels(text, InlineRole.ORDERED_ATOM)
        return self._codes.add(CodeGroup(InlineRole.ORDERED_ATOM if is_ordered else role, text))

    def _group_symbol_elements(self, text: str) -> str:
        """Group each element that has nothing to translate, such as an exponent or a linked image."""
        outline = self._create_outline(text)
        letter_counts = [0, *accumulate(character.isalpha() for character in outline)]
        break_counts = [0, *accumulate(character == "\n" for character in outline)]
        edits: list[tuple[int, int, str]] = []
        visited_end = 0
        for start, last in sorted(_pair_tags(outline).items()):
            end = last + 1
            if start < visited_end or end <= start or break_counts[end] > break_counts[start]:
                continue
            letter_count = letter_counts[end] - letter_counts[start]
            is_suffix = outline[start - 1 : start].isalnum() and not outline[end : end + 1].isalpha()
            if letter_count > (MAX_SYMBOL_LETTERS if is_suffix else 0):
                continue
            visited_end = end
            content = re.sub("[<>~]", "", outline[start:end])
            if not content:
                role = InlineRole.ZERO_WIDTH
            elif content.isspace():
                role = InlineRole.SOFT_BREAK
            elif content.strip(f"{PUNCTUATION} ") and content == content.strip():
                role = InlineRole.ATOM
            else:
                # Punctuation and spaces stay visible to the sentence splitter and the model.
                continue
            edits.append((start, end, self._add_group(text[start:end], role)))
        return replace_spans(text, edits)

    def _group_adjacent_elements(self, text: str) -> str:
        """Group elements whose words would merge, or be read as one phrase, if the tags were removed."""
        outline = self._create_outline(text)
        partners = _pair_tags(outline)
        spans: list[tuple[int, int]] = []
        for start, end in sorted(_iter_adjacent_spans(outline, partners)):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        edits = []
        for start, end in spans:
            runs = [run.span() for run in _TEXT_RUN.finditer(outline, start, end)]
            fragments = [
                (left - start, right - start, self._add_group(self._group_touching_atoms(text[left:right])))
                for left, right in runs
            ]
            self.fragments += [sentinel for _, _, sentinel in fragments]
            edits.append((start, end, self._add_group(replace_spans(text[start:end], fragments))))
        return replace_spans(text, edits)

    def _group_touching_atoms(self, text: str) -> str:
        """Group atoms with the digits, symbols and atoms that they touch."""
        outline = self._create_outline(text)
        if "@" not in outline:
            return text
        edits = []
        footnote_offsets = {mark.start() for mark in _AFTER_PUNCTUATION.finditer(outline)}
        for word in _WORD.finditer(outline):
            start, end = word.span()
            if "@" not in word[0]:
                continue
            offset = start + word[0].index("@")
            is_element = isinstance(self._codes[text[offset]], CodeGroup)
            is_symbol = all(map(self._is_symbol, _LETTERS.findall(word[0])))
            is_trailing = not outline[offset:end].strip("@")
            if is_element and is_trailing and (offset in footnote_offsets or not is_symbol):
                edits.append((offset, end, self._add_group(text[offset:end], InlineRole.ZERO_WIDTH)))
                continue
            parts = [word] if is_element and is_symbol else _LETTERLESS_WORD.finditer(outline, start, end)
            edits += [
                (*part.span(), self._add_group(text[part.start() : part.end()]))
                for part in parts
                if "@" in part[0] and len(part[0]) > 1
            ]
        return replace_spans(text, edits)

    def _is_symbol(self, letters: str) -> bool:
        is_short = len(letters) <= MAX_SYMBOL_LETTERS and letters not in self._function_words
        return is_short or len(letters) == 1 or (len(letters) <= 4 and not letters[1:].islower())


def _pair_tags(outline: str) -> dict[int, int]:
    """The offset of each paired tag's partner."""
    partners: dict[int, int] = {}
    open_offsets = []
    for tag in _TAG.finditer(outline):
        if tag[0] == "<":
            open_offsets.append(tag.start())
        elif open_offsets:
            start = open_offsets.pop()
            partners |= {start: tag.start(), tag.start(): start}
    return partners


def _iter_adjacent_spans(outline: str, partners: dict[int, int]) -> Iterator[tuple[int, int]]:
    """The spans of the elements, and of the untagged words, on both sides of each boundary."""
    word_spans = [word.span() for word in _WORD.finditer(outline)]
    word_starts = {end: start for start, end in word_spans}
    word_ends = dict(word_spans)
    for run in _TAG_RUN.finditer(outline):
        start, end = run.span()
        offsets = [tag.start() for tag in _TAG.finditer(outline, start, end)]
        if start not in word_starts or end not in word_ends or not all(map(partners.__contains__, offsets)):
            continue
        left, right = outline[start - 1], outline[end]
        is_between_elements = ">" in run[0] and "<" in run[0]
        is_one_word = left.isalpha() and right.isalpha() and not (left.islower() and right.isupper())
        has_initial = min(start - word_starts[start], word_ends[end] - end) == 1
        # Tags between letters are inside one word, unless they separate two elements of several letters.
        if is_one_word and (has_initial or not is_between_elements):
            continue
        offsets += [partners[offset] for offset in offsets]
        yield min(*offsets, word_starts[start]), max(max(offsets) + 1, word_ends[end])
    # Consecutive capitalized labels, such as the links of a menu.
    for separator in _LABEL_SEPARATOR.finditer(outline):
        closing = separator.start()
        opening = outline.index("<", closing)
        if closing not in partners or opening not in partners:
            continue
        labels = [(partners[closing], closing), (opening, partners[opening])]
        if all(
            end - start <= MAX_LABEL_LENGTH and outline[start:end].lstrip("<@~ ")[:1].isupper()
            for start, end in labels
        ):
            yield labels[0][0], labels[1][1] + 1
