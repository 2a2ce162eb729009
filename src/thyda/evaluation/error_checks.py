"""Errors detectable from a source and its translation: changed numbers, lost names, wrong language."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from thyda.evaluation.names import NameChecker
from thyda.text.codec import Direction
from thyda.text.language_id import UNKNOWN_LANGUAGE, detect_language, identify_language
from thyda.text.languages import get_language
from thyda.text.numbers import find_unmatched_numbers
from thyda.text.quantities import find_changed_quantities
from thyda.text.word_counts import has_counts

MAX_EXAMPLES = 5
UNTRANSLATED = "untranslated"
# The characters of prose required to detect a copy, and to identify a language among all of CLD2's.
MIN_COPY_LENGTH = 10
MIN_LANGUAGE_ID_LENGTH = 40
MIN_COPIED_FRACTION = 0.8
MIN_CONFIDENCE = 0.95
_NOT_PROSE = re.compile(r"[0-9@/_<>{}%#=]")

# Maps a source and its translation to a list of findings.
ErrorCheck = Callable[[str, str], list[str]]


@dataclass(frozen=True)
class Example:
    # 1-based.
    line: int
    # The offending numbers or names, or the detected language.
    found: list[str]


@dataclass(frozen=True)
class ErrorRate:
    """Each rate is a fraction of all lines, from 0 to 1."""

    name: str
    rate: float
    # The same check on the references, which estimates its false-positive rate.
    reference_rate: float
    # Lines with a finding that their reference does not share. The examples are the first of these.
    own_rate: float
    examples: list[Example]


def compute_error_rates(
    sources: Sequence[str], translations: Sequence[str], references: Sequence[str], direction: Direction
) -> list[ErrorRate]:
    checks: dict[str, ErrorCheck] = {
        "changed numbers": partial(find_changed_numbers, direction=direction),
        "lost names": NameChecker(sources, references, direction).find_missing_names,
        "wrong language": partial(find_wrong_language, direction=direction),
    }
    return [
        _compute_error_rate(
            name, list(map(check, sources, translations)), list(map(check, sources, references))
        )
        for name, check in checks.items()
    ]


def _compute_error_rate(
    name: str, in_translations: list[list[str]], in_references: list[list[str]]
) -> ErrorRate:
    system_only = [
        Example(line, unshared)
        for line, (findings, reference_findings) in enumerate(
            zip(in_translations, in_references, strict=True), 1
        )
        if (unshared := [finding for finding in findings if finding not in reference_findings])
    ]
    counts = sum(map(bool, in_translations)), sum(map(bool, in_references)), len(system_only)
    rate, reference_rate, own_rate = (count / len(in_translations) for count in counts)
    return ErrorRate(name, rate, reference_rate, own_rate, system_only[:MAX_EXAMPLES])


def find_changed_numbers(source: str, translation: str, direction: Direction) -> list[str]:
    """Return the numbers that the translation omits or alters, followed by those that it adds."""
    lost, added = find_unmatched_numbers(source, direction.source, translation, direction.target)
    altered = find_changed_quantities(source, direction.source, translation, direction.target)
    return list(dict.fromkeys(lost + altered + added))


def find_wrong_language(source: str, translation: str, direction: Direction) -> list[str]:
    """Return `[UNTRANSLATED]`, the code of a third language in a list, or an empty list."""
    words = _extract_prose_words(translation)
    prose = " ".join(words)
    if len(prose) < MIN_COPY_LENGTH:
        return []
    source_words = set(_extract_prose_words(source))
    if sum(word in source_words for word in words) >= MIN_COPIED_FRACTION * len(words):
        return [UNTRANSLATED]
    detected = _identify_language(prose, direction)
    if detected == direction.target:
        return []
    return [UNTRANSLATED if detected == direction.source else detected]


def _extract_prose_words(text: str) -> list[str]:
    """Exclude names, numbers, URLs and markup, which are language-neutral."""
    words = (word.strip(".,;:!?()\"'„“”‘’«»") for word in text.split() if not _NOT_PROSE.search(word))
    return [word for word in words if word[:1].isalpha() and not word[0].isupper()]


def _identify_language(prose: str, direction: Direction) -> str:
    """Return the target language, unless there is strong evidence of another."""
    if len(prose) >= MIN_LANGUAGE_ID_LENGTH:
        detected = identify_language(prose, direction.target).partition("-")[0]
        confirming_pattern = get_language(direction.target).lookalikes.get(detected, "")
        if detected not in (UNKNOWN_LANGUAGE, "xx", *direction) and re.search(confirming_pattern, prose):
            return detected
    elif not all(map(has_counts, direction)):
        return direction.target
    best = detect_language(prose, direction)[0]
    return best.language if best.confidence >= MIN_CONFIDENCE else direction.target
