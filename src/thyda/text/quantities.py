"""Finding a number whose digits a translation kept, but whose sign, currency, scale or unit it changed."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from thyda.text.number_lexicons import get_number_lexicon, has_word
from thyda.text.numbers import get_scale
from thyda.text.numeric_tokens import CONTEXT_LENGTH, CURRENCY_SYMBOLS, find_numeric_tokens

# Patterns for the English and Icelandic names of units. Ambiguous ones, such as "m" and "pound", are omitted.
_UNITS = {
    "mile": r"miles?|mph|míl(a|u|ur|um|na)",
    "kilometre": r"km|kilomet(re|er)s?|kílómetr\w+",
    "metre": r"met(re|er)s?|metr(i|a|ar|um)",
    "centimetre": r"cm|centimet(re|er)s?|sent[ií]metr\w+",
    "foot": r"feet|foot|ft|fet(a|um)?",
    "inch": r"inch(es)?|tomm(a|u|ur|um)",
    "kilogram": r"kg|kilo(gram)?s?|kíló(a|um|gr[aö]mm\w*)?",
    "gallon": r"gallons?",
    "litre": r"lit(re|er)s?|lítr(i|a|ar|um)",
    "kr": r"kr|isk|kr[oó]n(a|u|ur|um)",
}
# Words that state a negative value without a sign, by language.
_NEGATIVE_WORDS = {
    "en": r"minus|negative|below|down|frost|loss|deficit|decreased?|fell",
    "is": r"mínus|neikvæ\w+|undir|\w*frost\w*|tap\w*|hall[ai]|lækk\w+|minnk\w+",
}
_NEXT_WORDS = re.compile(r"[\s-]?([^\W\d_]+)(?:\.?\s([^\W\d_]+))?")
# Matches every text with a sign, a scale or a unit next to a digit. It is also valid in Polars.
CANDIDATE_PATTERN = rf"[-−–{CURRENCY_SYMBOLS}]\s?\d|\d[\s-]?[^\s\d.,]"


class _Quantity(NamedTuple):
    text: str
    # None marks an unknown value, which conflicts with nothing.
    is_negative: bool | None
    scale: int | None
    unit: str | None


def find_changed_quantities(first: str, first_code: str, second: str, second_code: str) -> list[str]:
    """Return the numbers of `first` that `second` has only with another sign, currency, scale or unit."""
    counterparts: dict[str, set[_Quantity]] = {}
    for digits, quantity in _iterate_quantities(second, second_code):
        counterparts.setdefault(digits, set()).add(quantity._replace(text=""))
    return [
        quantity.text
        for digits, quantity in _iterate_quantities(first, first_code)
        if digits in counterparts and all(_has_conflict(quantity, other) for other in counterparts[digits])
    ]


def _has_conflict(first: _Quantity, second: _Quantity) -> bool:
    return any(None not in pair and pair[0] != pair[1] for pair in zip(first[1:], second[1:], strict=True))


def _iterate_quantities(text: str, code: str) -> Iterator[tuple[str, _Quantity]]:
    """Yield each number's digits, with one kind of separator, and its description."""
    for token in find_numeric_tokens(text):
        match = _NEXT_WORDS.match(text, token.end, token.end + CONTEXT_LENGTH)
        word, second_word = (word.lower() for word in match.groups("")) if match else ("", "")
        # "m" is also the metre.
        scale = get_scale(word, code) if word != "m" else None
        unit = token.symbol or _get_unit(second_word if scale else word, code)
        context = text[max(token.start - CONTEXT_LENGTH, 0) : token.end + CONTEXT_LENGTH]
        # A hyphen may also be a dialogue dash, a list marker or part of a range.
        if token.sign == "-":
            is_negative = True if text[max(token.start - 2, 0) : token.start][:1].isalpha() else None
        elif code in _NEGATIVE_WORDS and not re.search(r"[-−–]\s?\d", context):
            is_negative = None if has_word(_NEGATIVE_WORDS[code], context) else False
        else:
            is_negative = None
        yield token.body.replace(",", "."), _Quantity(token.text, is_negative, scale, unit)


@lru_cache(maxsize=10_000)
def _get_unit(word: str, code: str) -> str | None:
    units: Mapping[str, str] = {**_UNITS, **get_number_lexicon(code).symbol_names}
    return next((unit for unit, pattern in units.items() if re.fullmatch(pattern, word)), None)
