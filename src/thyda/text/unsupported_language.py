"""Estimating whether text is in none of a set of languages, without CLD2.

Word frequencies accept almost all text. Only the rest goes to py3langid, which takes half a second to load.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from thyda.text.language_id import MAX_DETECTION_CHARACTERS
from thyda.text.languages import CLD2_CODES
from thyda.text.word_counts import get_frequency, has_counts

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# The frequency per billion words, by word length, at which a word is as probable in some other language.
NEUTRAL_FREQUENCIES = {1: 3_000_000, 2: 500_000, 3: 30_000, 4: 5000}
LONG_WORD_NEUTRAL_FREQUENCY = 1000
UNSEEN_WORD_FREQUENCY = 100
# Caps the evidence from one word, in nats.
MAX_WORD_LOG_ODDS = 2.3
PRIOR_LOG_ODDS = -1
# A word with more evidence than this against the supported languages is foreign.
FOREIGN_WORD_LOG_ODDS = 1
# Text with fewer words, or fewer foreign words that are not names, is never identified as another language.
MIN_WORD_COUNT = 3
MIN_FOREIGN_WORD_COUNT = 2
MIN_FOREIGN_WORD_FRACTION = 0.3
MAX_PARTICLE_LENGTH = 3
# The classifier must find another language this many times as probable as all the supported ones together.
MIN_CLASSIFIER_ODDS = 20
# Identifiers, paths, addresses and placeholders are not words.
_WORD = re.compile(
    r"""(?:^|(?<=[\s"'„“«(\[¿¡]))[^\W\d_]+(?:['’][^\W\d_]+)?(?=[.,;:!?…؟،।"'”“»)\]]*(?:\s|$))"""
)
# Chinese, Japanese and Thai have no spaces, so a few characters count as a word.
_UNSPACED_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{4,8}")
_SENTENCE_END = re.compile(r"\w\w\s?[.!?](?:\s|$)")
_NOT_A_LANGUAGE = "zxx"


class LanguageEstimate(NamedTuple):
    # The probability that the text is in one of the supported languages.
    supported_probability: float
    # The code of another language and its probability, if the evidence is strong enough to refuse the text.
    other_language: str | None = None
    other_probability: float = 0


def estimate_language_support(text: str, supported: Sequence[str]) -> LanguageEstimate:
    text = unicodedata.normalize("NFC", text[:MAX_DETECTION_CHARACTERS])
    is_sentence = bool(_SENTENCE_END.search(text))
    words = _extract_words(text.lower() if is_sentence and text.isupper() else text)
    counted = [code for code in supported if has_counts(code)]
    log_odds = {word: _compute_log_odds(word, counted) for word in words}
    # A capitalized word may be a name, which says little about the language around it.
    lowercase = {word: value for word, value in log_odds.items() if word == word.lower()}
    probability = float(any(map(str.isalpha, text)))
    if probability and len(counted) == len(supported):
        total = PRIOR_LOG_ODDS + (sum(log_odds.values()) + sum(lowercase.values())) / 2
        probability = (1 - math.tanh(total / 2)) / 2
    foreign_count = sum(value > FOREIGN_WORD_LOG_ODDS for value in lowercase.values())
    has_native_word = any(value < -FOREIGN_WORD_LOG_ODDS for value in lowercase.values())
    # In a short German sentence, half of the words may be capitalized.
    is_clause = is_sentence and len(lowercase) >= MIN_FOREIGN_WORD_COUNT
    if (
        len(words) < MIN_WORD_COUNT
        or _is_name(words, text)
        or foreign_count < (1 if is_clause else MIN_FOREIGN_WORD_COUNT)
        or foreign_count < MIN_FOREIGN_WORD_FRACTION * len(lowercase)
    ):
        return LanguageEstimate(probability)
    probabilities = _classify_words(word for word in words if word in lowercase)
    labels = {code if code in probabilities else CLD2_CODES.get(code, code) for code in supported}
    if not labels <= probabilities.keys():
        return LanguageEstimate(probability)
    if is_clause and not has_native_word and next(iter(probabilities)) not in labels:
        probabilities = _classify_words(words)
    supported_probability = sum(probabilities[label] for label in labels)
    best = next(iter(probabilities))
    if best != _NOT_A_LANGUAGE and probabilities[best] > MIN_CLASSIFIER_ODDS * supported_probability:
        return LanguageEstimate(supported_probability, best, probabilities[best])
    return LanguageEstimate(supported_probability)


def _is_name(words: Sequence[str], text: str) -> bool:
    """Whether `words` are capitalized but for particles between them, such as "de los" or "van der"."""
    return (
        words[0].istitle()
        and words[-1].istitle()
        and all(word[0].isupper() or len(word) <= MAX_PARTICLE_LENGTH for word in words)
        and not text.rstrip().endswith(("?", "!"))
    )


def _classify_words(words: Iterable[str]) -> dict[str, float]:
    """The probability of each of the classifier's languages, in descending order."""
    return dict(_load_classifier().rank(" ".join(words)))


@cache
def _load_classifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _extract_words(text: str) -> list[str]:
    # Combining marks, such as Devanagari's vowels, are not `\w`.
    letters = "".join(character for character in text if not unicodedata.category(character).startswith("M"))
    return _WORD.findall(_UNSPACED_WORD.sub(" ", letters)) + _UNSPACED_WORD.findall(text)


def _compute_log_odds(word: str, languages: Sequence[str]) -> float:
    """The evidence from `word` against all of `languages`, in nats."""
    spellings = {word, word.lower(), word.capitalize(), word.replace("’", "'")}
    frequency = max((sum(get_frequency(s, code) for s in spellings) for code in languages), default=0)
    neutral_frequency = NEUTRAL_FREQUENCIES.get(len(word), LONG_WORD_NEUTRAL_FREQUENCY)
    log_odds = math.log(neutral_frequency / (frequency + UNSEEN_WORD_FREQUENCY))
    return max(-MAX_WORD_LOG_ODDS, min(log_odds, MAX_WORD_LOG_ODDS))
