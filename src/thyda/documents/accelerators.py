"""Accelerator keys in user interface labels: `&Save` in Qt and Windows, and `_Save` in GTK."""

import re
from typing import NamedTuple

from thyda.text.markup import Block, extract_text

MAX_LABEL_LENGTH = 100
_LETTER = r"[^\W\d_]"
_WORD_END = r"(?=(?:['’-]\w+)*[.…,:!?)\"”]*(?:\s|<|$))"
_MARKED_WORD = re.compile(rf"(?<![^\s(\"“>])((?:{_LETTER}|-)*+)([&_])({_LETTER}++){_WORD_END}")
# A word that is no part of a placeholder, a path or a tag.
_PLAIN_WORD = re.compile(rf"<[^<>]*>|\{{[^{{}}]*\}}+|`[^`]*`|(?<![^\s\"“„>])(?P<word>{_LETTER}++){_WORD_END}")


class Label(NamedTuple):
    source: Block
    # Without the marker.
    block: Block
    marker: str
    key: str

    def restore_accelerator(self, translation: Block) -> Block:
        """Mark the source's key in `translation`, or else a letter that every keyboard has."""
        if list(translation) == self.block:
            return self.source
        runs = list(translation)
        if self.marker not in extract_text(self.block):
            runs = [run.replace(self.marker, "") if isinstance(run, str) else run for run in runs]
        key = self.key.lower()
        candidates = [
            (letter.lower() != key, not letter.isascii(), offset > word.start(), index, offset)
            for index, run in enumerate(runs)
            if isinstance(run, str)
            for word in _PLAIN_WORD.finditer(run)
            for offset, letter in enumerate(word["word"] or "", word.start())
        ]
        if not candidates:
            return [*runs, f" ({self.marker}{self.key.upper()})"]
        *_, index, offset = min(candidates)
        text = str(runs[index])
        runs[index] = text[:offset] + self.marker + text[offset:]
        return runs


def parse_label(block: Block, *, is_in_catalog: bool) -> Label | None:
    """None unless `block` is short and has exactly one accelerator.

    Outside a message catalog, an underscore in `Se_ttings` or `_exit` is taken for part of an identifier.
    """
    texts = {index: run for index, run in enumerate(block) if isinstance(run, str)}
    text = " ".join(texts.values())
    if len(text) > MAX_LABEL_LENGTH or ("&" not in text and "_" not in text):
        return None
    is_sentence = text.rstrip().endswith(".") and not text.rstrip().endswith("...")
    matches = [
        (index, match)
        for index, run in texts.items()
        for match in _MARKED_WORD.finditer(run)
        if run.count("`", 0, match.start()) % 2 == 0
        and _is_accelerator(match[1], match[2], match[3], is_sentence, is_in_catalog)
    ]
    if len(matches) != 1:
        return None
    index, match = matches[0]
    runs = list(block)
    runs[index] = match.string[: match.start(2)] + match.string[match.end(2) :]
    return Label(block, runs, match[2], match[3][0])


def _is_accelerator(prefix: str, marker: str, suffix: str, is_sentence: bool, is_in_catalog: bool) -> bool:
    if not prefix:
        if len(suffix) == 1:
            return False  # "&c." and "Save (&S)"
        return marker == "&" or suffix.istitle() or (is_in_catalog and not is_sentence)
    if is_sentence or not suffix.islower():
        return False  # "AT&T"
    if marker == "&":
        return len(prefix + suffix) > 2 if is_in_catalog else (prefix + suffix).istitle()
    return is_in_catalog and prefix[0].isupper()
