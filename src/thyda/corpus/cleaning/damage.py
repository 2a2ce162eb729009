"""Repairs of encoding errors and hyphenation, which need Python code for each word."""

import re
from contextlib import suppress

import polars as pl

from thyda.text.languages import Damage, Language
from thyda.text.morphology import truncate_suffix

# UTF-8 continuation bytes, decoded as Latin-1 or Windows-1252.
_CONTINUATION = r"[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
# Only lead bytes that are implausible in correct text: „VIÐ“ also re-decodes as UTF-8, but is not mojibake.
_MISDECODED_UTF8 = rf"[ÃÂ]{_CONTINUATION}|â[€‚„\x80\x82\x84]{_CONTINUATION}|ð[Ÿ\x9f]{_CONTINUATION}{{2}}|ï»¿"
MOJIBAKE_PATTERN = rf"{_MISDECODED_UTF8}|â€|√[°©≠≥∫Ω∞æ¶∂ÅÞ]|‚Ä[úùôîìû]|[\x80-\x84\x86-\x9f]"

_WORD = re.compile(r"[^\W\d_]+")
_HYPHEN_BREAK = re.compile(r"(?<![\w-])((?:[^\W\d_]+-)*)([^\W\d_]+)-\s+(?=([^\W\d_]+)(-?))")


def fix_mojibake(text: str) -> str:
    import ftfy

    # ftfy skips short texts that it finds plausible, even when they match this pattern.
    if re.search(_MISDECODED_UTF8, text):
        with suppress(UnicodeError):
            text = text.encode("sloppy-windows-1252").decode()
    return ftfy.fix_encoding(text) if re.search(MOJIBAKE_PATTERN, text) else text


def fix_codepage(text: str, other_side: str, damage: Damage) -> str:
    """Restore letters that were decoded with the wrong code page, except in foreign words."""
    table = str.maketrans(dict(damage.misread_letters))

    def is_certainly_misread(word: str) -> bool:
        return re.fullmatch(damage.surely_misread, _lowercase_word(word)) is not None

    def is_foreign(word: str) -> bool:
        # An inflected name shares its stem with the other side.
        stem = truncate_suffix(word)
        is_shared = len(word) > 3 and stem in other_side and stem.translate(table) != stem
        return is_shared or re.fullmatch(damage.rightly_foreign, _lowercase_word(word)) is not None

    words = {word for word in _WORD.findall(text) if word.translate(table) != word}
    certain = set(filter(is_certainly_misread, words))
    likely = {word for word in words - certain if not is_foreign(word)}
    # A wrong code page affects every occurrence, so one correct ð implies that a ğ is intended.
    has_correct_letters = any(letter in text for letter in damage.misread_letters.values())
    is_misread = not has_correct_letters and (certain or any(map(str.islower, likely)))
    words_to_fix = certain | likely if is_misread else certain
    return _WORD.sub(lambda word: word[0].translate(table) if word[0] in words_to_fix else word[0], text)


def _lowercase_word(word: str) -> str:
    return word.replace("İ", "i").lower()


def dehyphenate_words(texts: pl.Series, batch: pl.Series, language: Language) -> pl.Series:
    """Join words split by a hyphen and whitespace, using the words of `batch` as the lexicon."""
    damage = language.damage

    def is_possible_break(match: re.Match[str]) -> bool:
        left, right, trailing_hyphen = match.group(2, 3, 4)
        is_word_part = len(left) > 1 and left[-1].islower() and right.islower()
        return is_word_part and not trailing_hyphen and right not in damage.after_hanging_hyphen

    breaks = [match for text in texts for match in filter(is_possible_break, _HYPHEN_BREAK.finditer(text))]
    if not breaks:
        return texts
    known_words = _find_whole_words(
        batch, {word.lower() for match in breaks for word in (match[2] + match[3], match[2], match[3])}
    )

    def join_fragments(match: re.Match[str]) -> str:
        head, left, right = match.group(1, 2, 3)
        if not is_possible_break(match):
            return match[0]
        if (left + right).lower() in known_words:
            return head + left
        if left.lower() in damage.hyphenated_prefixes or right in language.function_words:
            return match[0]
        # Two known words are probably separate. Short fragments match known words by chance.
        is_left_word = len(left) > 2 and left.lower() in known_words
        is_right_word = len(right) > 3 and right in known_words
        if damage.closed_compounds:
            are_separate = is_left_word and is_right_word
        else:
            are_separate = is_right_word or (is_left_word and len(right) > 4)
        return match[0] if are_separate else head + left

    return pl.Series([_HYPHEN_BREAK.sub(join_fragments, text) for text in texts])


def _find_whole_words(texts: pl.Series, words: set[str]) -> set[str]:
    """Return those of `words` that occur in `texts` as whole words, and not only after a hyphen break."""
    unbroken = " " + texts.str.replace_all(r"-\s+", "-") + " "
    patterns = [f" {word}{end}" for word in sorted(words) for end in " .,"]
    matches = unbroken.str.extract_many(patterns, ascii_case_insensitive=True, overlapping=True)
    return {word[1:-1].lower() for word in matches.explode().drop_nulls().unique()}
