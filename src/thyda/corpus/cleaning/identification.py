"""Detects rows that are not in their declared language."""

import re
from collections.abc import Iterator

import polars as pl

from thyda.corpus.cleaning.rows import Side, build_alternation, check_candidates
from thyda.text.language_id import UNKNOWN_LANGUAGE, run_cld2
from thyda.text.languages import PROFILES, Language, get_cld2_names

_MIN_LANGUAGE_PERCENT = 25
# Without a profile's patterns to confirm its result, CLD2 needs this many letters for related languages.
_MIN_UNPROFILED_LETTERS = 25
# URLs, tags and variables are language-neutral.
_NOT_PROSE = r"<[^<>]*>|\{.*\}|\S*(?:[%$@_=\\]|://|\w/\w+/|\w\.\w\w)\S*"


def detect_wrong_language(rows: pl.DataFrame, side: Side, min_words: int) -> pl.Series:
    """Accept rows that have an indicator word of their language, and run CLD2 on the rest."""
    profile = side.language
    if profile.code not in get_cld2_names():
        return pl.repeat(False, len(rows), eager=True)
    other_profiles = [other for other in PROFILES.values() if other is not profile]
    is_confirmed = _has_indicator_word(side.text, [profile]) & ~_has_indicator_word(side.text, other_profiles)

    def check_language(candidates: pl.DataFrame) -> Iterator[bool]:
        prose = side.text.str.replace_all(_NOT_PROSE, " ")
        if not profile.script:
            prose = _remove_copied_words(prose, side.other_text)
        # Names and titles are language-neutral, so only lower-case words are evidence.
        lowercase_word_count = prose.str.count_matches(r"(?:^| )[\p{Ll}\p{Lo}]")
        has_enough_text = lowercase_word_count >= min_words - 1
        if not profile.script:
            has_enough_text = prose.str.count_matches(r"[\p{Ll}\p{Lo}]") >= _MIN_UNPROFILED_LETTERS
        for text, is_long_enough in candidates.select(
            prose, has_enough_text.alias("is_long_enough")
        ).iter_rows():
            yield is_long_enough and _is_other_language(text, profile)

    return check_candidates(rows, (side.word_count >= min_words) & ~is_confirmed, check_language)


def _has_indicator_word(text: pl.Expr, languages: list[Language]) -> pl.Expr:
    words = [
        spelling
        for language in languages
        for word in language.telltale_words
        for spelling in (word, word.title())
    ]
    return text.str.contains(f"(?:^| ){build_alternation(words)} ") if words else pl.lit(False)


def _remove_copied_words(text: pl.Expr, other: pl.Expr) -> pl.Expr:
    """Remove the names and terms that `text` shares with `other`, unless they are most of `text`."""
    words, other_words = (column.str.extract_all(r"[\pL\pM]+") for column in (text, other))
    unshared_words = words.list.set_difference(other_words)
    has_enough_unshared = 4 * unshared_words.list.len() > words.list.unique().list.len()
    return pl.when(has_enough_unshared).then(unshared_words.list.join(" ")).otherwise(text)


def _is_other_language(text: str, profile: Language) -> bool:
    result = run_cld2(text, [profile.code], hint=profile.code)
    detected, _ = result.languages[0]
    return (
        result.is_reliable
        and detected not in (UNKNOWN_LANGUAGE, profile.code)
        and re.search(profile.lookalikes.get(detected, ""), text.lower()) is not None
        and not any(
            code == profile.code and percent >= _MIN_LANGUAGE_PERCENT for code, percent in result.languages
        )
    )
