"""Reference-free checks of a translation."""

import re
from enum import StrEnum
from itertools import accumulate

from thyda.text.codec import Direction
from thyda.text.languages import get_language
from thyda.text.markup import SENTINEL_PATTERN

# Bounds on the ratio of translation length to source length, with a tolerance in letters.
MAX_LENGTH_RATIO = 2.0
MIN_LENGTH_RATIO = 0.7
LENGTH_TOLERANCE = 25
# The approximate number of letters that one character corresponds to: Han, then kana and Hangul.
_SCRIPT_WEIGHTS = (
    (re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"), 3),
    (re.compile("[\u3040-\u30ff\uac00-\ud7af]"), 2),
)
_REPEATED_WORDS = re.compile(r"(?<!\S)((?:\S+ ){1,6}?)\1{2,}")
_REPEATED_LETTERS = re.compile(r"([^\W\d]{1,8}?)\1{4,}")
MAX_WORD_LENGTH = 24
_WORD = re.compile(r"[^\W\d_]+")
# In a source of at most this many words, an omission is within LENGTH_TOLERANCE and needs its own check.
MAX_SHORT_SENTENCE_WORDS = 8
MIN_SHORT_LENGTH_RATIO = 0.55


class QualityIssue(StrEnum):
    """The values are public: they appear in `Sentence.doubts` and in HTTP responses."""

    REPETITION = "repeats itself"
    TOO_SHORT = "is much shorter than its source"
    LOST_PLACEHOLDER = "had to be given a link or placeholder that the model lost"
    TAG_MISMATCH = "had its markup placed by guesswork"
    NUMBER_MISMATCH = "has other numbers than its source"
    MISSING_TERM = "lacks a glossary term"
    ADDED_SPAN = "had a link or placeholder removed that the model added"
    MISSING_WORDS = "may lack a word of its source"
    FRAGMENTED = "was translated in fragments to keep its numbers and markup"
    UNTRANSLATED = "was left untranslated"


def _has_repetition(text: str) -> bool:
    words = text.split()
    if len(set(words)) + 1 < len(words) and _REPEATED_WORDS.search(f"{text} "):
        return True
    return any(len(word) > MAX_WORD_LENGTH and _REPEATED_LETTERS.search(word) for word in words)


def find_length_issues(source: str, translation: str, direction: Direction) -> set[QualityIssue]:
    source_length = _measure_length(source, direction.source)
    length = _measure_length(translation, direction.target)
    is_too_long = length > MAX_LENGTH_RATIO * source_length + LENGTH_TOLERANCE
    if is_too_long or (_has_repetition(translation) and not _has_repetition(source)):
        return {QualityIssue.REPETITION}
    is_empty = any(map(str.isalpha, source)) and not any(map(str.isalpha, translation))
    is_too_short = length < MIN_LENGTH_RATIO * source_length - LENGTH_TOLERANCE
    return {QualityIssue.TOO_SHORT} if is_empty or is_too_short else set()


def has_missing_words(source: str, translation: str, direction: Direction) -> bool:
    """Whether the translation of a short `source` lacks its beginning, or has too few words and letters."""
    source_words = _WORD.findall(source.lower())
    source_language, target_language = map(get_language, direction)
    if len(source_words) > MAX_SHORT_SENTENCE_WORDS or not (
        source_language.function_words and target_language.function_words
    ):
        return False
    words = _WORD.findall(translation.lower())
    # The model tends to drop the words before a placeholder: "Press X11 to stop" becomes "X11 to stop".
    if SENTINEL_PATTERN.match(translation) and len(words) < len(source_words):
        leading_words = _WORD.findall(source.partition(translation[0])[0].lower())
        if set(leading_words).difference(source_language.function_words):
            return True
    # Copied words, such as names, would dilute the ratio.
    ignored_words = {*source_language.function_words, *words}
    content_words = [word for word in source_words if word[1:] and word not in ignored_words]
    words = [word for word in words if word not in source_words]
    has_few_letters = sum(map(len, words)) < MIN_SHORT_LENGTH_RATIO * sum(map(len, content_words))
    return 2 * len(words) <= len(content_words) and has_few_letters


def remove_repetitions(source: str, translation: str, direction: Direction) -> str:
    """Collapse repeated words and letters, then truncate to the maximum length for `source`."""
    text = _REPEATED_LETTERS.sub(r"\1", _REPEATED_WORDS.sub(r"\1", f"{translation} "))
    max_length = int(MAX_LENGTH_RATIO * _measure_length(source, direction.source)) + LENGTH_TOLERANCE
    lengths = accumulate(_measure_length(character, direction.target) for character in text)
    end = sum(length <= max_length for length in lengths)
    return text.strip() if end == len(text) else text[:end].rsplit(" ", 1)[0]


def _measure_length(text: str, language: str) -> int:
    """The length in letters, comparable across scripts. Unweighted if `language` has an alphabet."""
    extra_length = sum((weight - 1) * len(script.findall(text)) for script, weight in _SCRIPT_WEIGHTS)
    return len(text) + extra_length if extra_length and not get_language(language).alphabet else len(text)
