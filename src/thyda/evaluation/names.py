"""Finds the proper names in a test set's sources, and checks that translations preserve them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product

from thyda.evaluation.accents import strip_accents
from thyda.text.codec import Direction
from thyda.text.languages import get_language
from thyda.text.morphology import has_term, strip_suffixes
from thyda.text.word_counts import get_frequency, has_counts

MIN_NAME_LENGTH = 3
# Short enough for "Eva" and "Evu".
MIN_NAME_STEM_LENGTH = 2
_WORD = re.compile(r"[^\W\d_]+")
_WORD_INSIDE_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]+")
_VOWELS = re.compile("j?[aeiouy]+")


class NameChecker:
    """A name is a word that is capitalised mid-sentence and that the references mostly preserve."""

    def __init__(self, sources: Sequence[str], references: Sequence[str], direction: Direction) -> None:
        self._direction = direction
        suffixes = (suffix for code in direction for suffix in get_language(code).inflections[1])
        self._suffixes = {"", *(strip_accents(suffix, *direction) for suffix in suffixes)}
        word_counts = Counter(word for source in sources for word in _WORD_INSIDE_SENTENCE.findall(source))
        self._names = {word for word in word_counts if _is_probable_name(word, word_counts, direction.source)}
        line_counts = Counter(name for source in sources for name in self._find_names(source))
        missing_counts = Counter(
            name for pair in zip(sources, references, strict=True) for name in self.find_missing_names(*pair)
        )
        # Drops "Monday" and "Iceland". Two lines are required, or no reference could ever count as an error.
        self._names -= {
            name for name, count in missing_counts.items() if count > max(line_counts[name] / 2, 1)
        }

    def find_missing_names(self, source: str, translation: str) -> list[str]:
        """Return the names in `source` that do not occur in `translation` in any inflected form."""
        if not (names := self._find_names(source)):
            return []
        text = strip_accents(translation, *self._direction)
        return [name for name in names if not self._has_name(text, strip_accents(name, *self._direction))]

    def _find_names(self, source: str) -> list[str]:
        return [word for word in dict.fromkeys(_WORD.findall(source)) if word in self._names]

    def _has_name(self, text: str, name: str) -> bool:
        capitalised = (word for word in _WORD.findall(text) if word[0].isupper())
        return has_term(text, name) or any(self._is_inflected_form(name, word) for word in capitalised)

    def _is_inflected_form(self, first: str, second: str) -> bool:
        """Allow a vowel change if the suffix differs: Anna and Önnu, Jónsson and Jónssyni."""
        first_stems, second_stems = (
            strip_suffixes(word.lower(), self._suffixes, MIN_NAME_STEM_LENGTH) for word in (first, second)
        )
        return first[-2:] != second[-2:] and any(
            stem == other_stem
            or (len(stem) >= MIN_NAME_LENGTH and _VOWELS.sub("_", stem) == _VOWELS.sub("_", other_stem))
            for stem, other_stem in product(first_stems, second_stems)
        )


def _is_probable_name(word: str, word_counts: Counter[str], code: str) -> bool:
    # All-caps words are emphasis, or acronyms, which have translations.
    if len(word) < MIN_NAME_LENGTH or not word[0].isupper() or word.isupper():
        return False
    # Titles and headlines capitalise ordinary words.
    is_ordinary = has_counts(code) and get_frequency(word.lower(), code) > get_frequency(word, code)
    return not is_ordinary and word_counts[word.lower()] < word_counts[word]
