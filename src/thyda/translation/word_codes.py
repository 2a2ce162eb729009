"""Words with inline codes inside or after them. The model translates such a word whole."""

import re
from itertools import accumulate

from thyda.text.markup import (
    SENTINEL_PATTERN,
    SENTINEL_RANGE,
    CodeGroup,
    InlineCode,
    InlineCodeTable,
    InlineRole,
)

_LETTERS = re.compile(r"(?<!\w)[^\W\d_]+(?!\w)")
_WORD_WITH_CODES = re.compile(f"(?:[^\\W\\d_]|[{SENTINEL_RANGE}])+")


class WordCodes:
    """Replaces the codes of each such word with one pair of tags, and restores them in the translation."""

    def __init__(self, codes: InlineCodeTable) -> None:
        self._codes = codes
        # The opening tag, the closing tag and the original word.
        self._words: list[tuple[str, str, str]] = []

    def wrap_words(self, text: str) -> str:
        return _WORD_WITH_CODES.sub(self._wrap_word, text) if self._codes else text

    def restore_words(self, text: str) -> str:
        for opening, closing, word in self._words:
            before, _, rest = text.partition(opening)
            content, _, after = rest.partition(closing)
            text = before + _insert_codes(word, content) + after
        return text

    def _wrap_word(self, match: re.Match[str]) -> str:
        codes = self._codes
        text = match[0]
        if not SENTINEL_PATTERN.search(text):
            return text
        # Tags at the edges are left outside the word if their partners are not in it.
        start, end = 0, len(text)
        open_offsets = []
        unpaired = set()
        for offset, character in enumerate(text):
            role = codes.get_role(character)
            if role is InlineRole.OPEN:
                open_offsets.append(offset)
            elif role is InlineRole.CLOSE and open_offsets:
                open_offsets.pop()
            elif role not in (None, InlineRole.ZERO_WIDTH):
                unpaired.add(offset)
        unpaired.update(open_offsets)
        while start in unpaired:
            start += 1
        while end - 1 in unpaired:
            end -= 1
        word = text[start:end]
        if any(start <= offset < end for offset in unpaired) or not self._has_anchored_codes(word):
            return text
        opening = codes.add(InlineCode(InlineRole.OPEN, None))
        closing = codes.add(InlineCode(InlineRole.CLOSE, None))
        self._words.append((opening, closing, word))
        return f"{text[:start]}{opening}{SENTINEL_PATTERN.sub('', word)}{closing}{text[end:]}"

    def _has_anchored_codes(self, word: str) -> bool:
        """Whether `word` has a tag between two letters, or a group such as a footnote mark after one."""
        codes = self._codes
        visible = codes.replace_sentinels(word, {InlineRole.ZERO_WIDTH: ""})
        run_count = len(SENTINEL_PATTERN.sub(" ", visible).split())
        has_mark = any(
            isinstance(codes[sentinel], CodeGroup)
            for sentinel in codes.find_sentinels(word, InlineRole.ZERO_WIDTH)
        )
        return run_count > 1 or (run_count == 1 and has_mark)


def _insert_codes(word: str, translation: str) -> str:
    """Insert the codes of `word` into the last word of `translation`, at the same letter offsets."""
    pieces = SENTINEL_PATTERN.split(word)
    indices = [index for index in range(0, len(pieces), 2) if pieces[index]]
    targets = [target for target in _LETTERS.finditer(translation) if len(target[0]) >= len(indices)]
    if not targets:
        return f"{translation} {word}"
    target = targets[0 if len(indices) > 1 else -1]
    letters = target[0]
    start = 0
    source_ends = list(accumulate(len(pieces[index]) for index in indices))
    for remaining, index, source_end in zip(reversed(range(len(indices))), indices, source_ends, strict=True):
        # Each remaining run keeps at least one letter.
        end = min(source_end, len(letters) - remaining) if remaining else len(letters)
        pieces[index] = letters[start:end]
        start = end
    return translation[: target.start()] + "".join(pieces) + translation[target.end() :]
