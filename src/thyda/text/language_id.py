"""Language identification, from word frequencies and from CLD2 (the optional `langid` extra)."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from thyda.text.languages import CLD2_CODES, get_cld2_names, get_language, has_cld2, require_cld2
from thyda.text.word_counts import get_frequency, has_counts

MAX_DETECTION_CHARACTERS = 3000
# Smoothing, in occurrences per billion words, for a word in the language's alphabet and for any other word.
UNSEEN_WORD_FREQUENCY = 100
FOREIGN_WORD_FREQUENCY = 1
# The frequency of every word in a language that has no word counts.
DEFAULT_WORD_FREQUENCY = 5000
# Caps the evidence from one word, which may be a name, in nats.
MAX_LOG_ODDS = 6
# CLD2's code for text that it cannot identify.
UNKNOWN_LANGUAGE = "un"
_WORD = re.compile(r"(?<![\w/@.%{<])[^\W\d_]+(?![\w/@])")


class Detection(NamedTuple):
    language: str
    # From 0 to 1.
    confidence: float


class Cld2Result(NamedTuple):
    is_reliable: bool
    # (language code, percentage of the text), most probable first. Never empty.
    languages: list[tuple[str, int]]


def run_cld2(
    text: str,
    expected: Sequence[str],
    *,
    hint: str | None = None,
    best_effort: bool = False,
    skip_markup: bool = False,
) -> Cld2Result:
    """Run CLD2 on `text`, mapping its legacy codes to those in `expected` (`iw` to `he`).

    `hint` biases the result toward one language, and `best_effort` forces a result for short text.
    Text with control characters, which CLD2 rejects, is reported as `UNKNOWN_LANGUAGE`.
    """
    try:
        import pycld2
    except ImportError:
        require_cld2("language identification")
        raise

    # With a hint for simplified Chinese, CLD2 classifies traditional Chinese as Japanese.
    cld2_hint = "zh-Hant" if hint == "zh" else hint and CLD2_CODES.get(hint, hint)
    options = {"hintLanguage": cld2_hint} if cld2_hint else {}
    try:
        is_reliable, _, details = pycld2.detect(
            text, isPlainText=not skip_markup, bestEffort=best_effort, **options
        )
    except pycld2.error:
        return Cld2Result(False, [(UNKNOWN_LANGUAGE, 0)])
    return Cld2Result(
        is_reliable, [(_map_cld2_tag(code, expected), percent) for _, code, percent, _ in details]
    )


def detect_language(text: str, candidates: Sequence[str]) -> list[Detection]:
    """Return a `Detection` for each of `candidates`, most probable first."""
    text = unicodedata.normalize("NFC", text[:MAX_DETECTION_CHARACTERS])
    without_counts = [code for code in candidates if not has_counts(code)]
    # Word counts identify one such language by elimination, but cannot separate two.
    if len(without_counts) > 1:
        require_cld2(f"distinguishing {' from '.join(without_counts)}", "specify the source language")
    fractions = _compute_cld2_fractions(text, candidates) if without_counts and has_cld2() else {}
    confidences = [fractions.get(code, 0) for code in candidates]
    if any(map(has_counts, candidates)):
        log_likelihoods = _compute_log_likelihoods(text, candidates)
        logits = [
            log_likelihood + MAX_LOG_ODDS * fraction
            for log_likelihood, fraction in zip(log_likelihoods, confidences, strict=True)
        ]
        weights = [math.exp(logit - max(logits)) for logit in logits]
        confidences = [weight / sum(weights) for weight in weights]
    return sorted(map(Detection, candidates, confidences), key=lambda detection: -detection.confidence)


def identify_language(text: str, expected: str) -> str:
    """Return the most probable of all CLD2's languages, or `expected` if CLD2 does not support it."""
    if expected not in get_cld2_names():
        return expected
    return next(iter(_compute_cld2_fractions(text, [expected])))


def _map_cld2_tag(tag: str, expected: Sequence[str]) -> str:
    """Return the code in `expected` that is equivalent to CLD2's `tag`, or else the tag's primary subtag."""
    primary_subtag = tag.partition("-")[0]
    return next((code for code in expected if CLD2_CODES.get(code, code) == primary_subtag), primary_subtag)


def _compute_log_likelihoods(text: str, candidates: Sequence[str]) -> list[float]:
    """Score `text` with unigram models, in nats. They work on two words, where CLD2 needs a sentence."""
    alphabets = [set(get_language(code).alphabet) for code in candidates]
    counts_available = list(map(has_counts, candidates))
    totals = [0.0] * len(candidates)
    for word in set(_WORD.findall(text)):
        spellings = {word, word.lower(), word.capitalize()}
        log_frequencies = [
            math.log(
                sum(get_frequency(spelling, code) for spelling in spellings)
                + (UNSEEN_WORD_FREQUENCY if alphabet.issuperset(word.lower()) else FOREIGN_WORD_FREQUENCY)
                if is_available
                else DEFAULT_WORD_FREQUENCY
            )
            for code, alphabet, is_available in zip(candidates, alphabets, counts_available, strict=True)
        ]
        weight = 0.5 if word.istitle() else 1
        totals = [
            total + weight * max(log_frequency - max(log_frequencies), -MAX_LOG_ODDS)
            for total, log_frequency in zip(totals, log_frequencies, strict=True)
        ]
    return totals


def _compute_cld2_fractions(text: str, expected: Sequence[str]) -> dict[str, float]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    fractions: dict[str, float] = defaultdict(float)
    for code, percent in run_cld2(printable, expected, best_effort=True, skip_markup=True).languages:
        fractions[code] += percent / 100
    return fractions
