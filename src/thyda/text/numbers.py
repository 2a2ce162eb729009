"""Compares numbers by value across locales: 1,000.5 is 1.000,5 and 2:30 pm is 14.30."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from thyda.text.languages import get_language

# One parse of a written number: its value, or the parts of a time or a date.
Interpretation = tuple[Decimal, ...]

# Variables, entities and tags, whose digits are not numbers.
_NOT_TEXT = re.compile(r"%[0-9]+(?:\$|(?![.,]?[0-9]))|\$?\{[^{}]*\}|&#?\w+;|</?[A-Za-z0-9][^<>]*>")
_NUMBER = re.compile(
    r"(?P<digits>[0-9]{1,3}(?:[ \xa0\u202f][0-9]{3})+(?:[.,][0-9]+)?(?![0-9])|[0-9]+(?:[.,:][0-9]+)*)"
    r"(?:(?=[ -]?(?P<after>[ap]\.m|[^\W\d]+)))?"
)
_RANGE_ENDING_IN_PM = re.compile(r" ?(?:[-–]|to|and|until) ?[0-9:.]+ ?p\.?m", re.IGNORECASE)
_GROUPED = {
    mark: re.compile(
        rf"[1-9][0-9]{{0,2}}(?:,[0-9]{{2}}(?=,))*(?:[{group}\s][0-9]{{3}})+(?:[{mark}][0-9]+)?|[0-9]+(?:[{mark}][0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
_LAKHS = re.compile(r"^[0-9]+(?:,[0-9]{2})+,[0-9]{3}")
_SWAP_SEPARATORS = str.maketrans(".,", ",.")
_SEPARATOR = re.compile(r"[^0-9]")


def find_unmatched_numbers(
    first: str, first_code: str, second: str, second_code: str
) -> tuple[list[str], list[str]]:
    """Return, for each text, the numbers that the other text lacks.

    A number word ("þrír" for "3") or a unit conversion in the other text counts as a match.
    """
    first_numbers = _extract_numbers(first, first_code)
    second_numbers = _extract_numbers(second, second_code)
    unmatched = (
        _find_missing_numbers(first_numbers, second_numbers),
        _find_missing_numbers(second_numbers, first_numbers),
    )
    # Unmatched numbers with equal digit counts are probably one altered number.
    first_digit_counts, second_digit_counts = (
        {sum(map(str.isdigit, number.text)) for number in side} for side in unmatched
    )
    if first_digit_counts.isdisjoint(second_digit_counts) and all(
        _is_possibly_spelled_out(number, text, code)
        for numbers, text, code in zip(unmatched, (second, first), (second_code, first_code), strict=True)
        for number in numbers
    ):
        return [], []
    return [number.text for number in unmatched[0]], [number.text for number in unmatched[1]]


def localize_number(literal: str, source: str, target: str) -> str:
    """Convert the separators of `literal` to those of `target`, if it is a valid quantity in `source`."""
    source_mark = _get_written_decimal_mark(source)
    target_mark = _get_written_decimal_mark(target)
    if {source_mark, target_mark} != {".", ","} or not _GROUPED[source_mark].fullmatch(literal):
        return literal
    # India's lakhs and crores are regrouped in thousands.
    regrouped = _LAKHS.sub(lambda match: f"{Decimal(match[0].replace(',', '')):,}", literal)
    return regrouped.translate(_SWAP_SEPARATORS)


def parse_quantity(literal: str, code: str) -> Decimal | None:
    """The value of `literal`, or None unless it has the separators of the language `code`."""
    mark = _get_written_decimal_mark(code)
    if mark not in _GROUPED or not _GROUPED[mark].fullmatch(literal):
        return None
    return Decimal(re.sub(f"[^0-9{mark}]", "", literal).replace(",", "."))


@cache
def _get_written_decimal_mark(code: str) -> str:
    """The profile's decimal mark, or else CLDR's. Empty if neither has the language."""
    if mark := _get_decimal_mark(code):
        return mark
    from babel import localedata, numbers

    return numbers.get_decimal_symbol(code) if localedata.exists(code) else ""


class _Number(NamedTuple):
    text: str
    interpretations: list[Interpretation]
    # Its value in other units, which translators round.
    conversions: list[float]


def _find_missing_numbers(numbers: list[_Number], others: list[_Number]) -> list[_Number]:
    other_values = {
        part for other in others for interpretation in other.interpretations for part in interpretation
    }

    def is_converted(number: _Number) -> bool:
        return any(
            _is_unit_conversion(number, other) or _is_unit_conversion(other, number) for other in others
        )

    return [
        number
        for number in numbers
        if not any(map(other_values.issuperset, number.interpretations)) and not is_converted(number)
    ]


def _is_unit_conversion(number: _Number, other: _Number) -> bool:
    return any(
        math.isclose(value, interpretation[0], rel_tol=0.1)
        for value in number.conversions
        for interpretation in other.interpretations
    )


def _extract_numbers(text: str, code: str) -> list[_Number]:
    numbers = []
    for match in _NUMBER.finditer(_NOT_TEXT.sub("_", text)):
        interpretations = list(_iter_interpretations(match, code))
        factors = _get_unit_factors(match["after"], code) if match["after"] else ()
        numbers.append(
            _Number(
                match["digits"],
                interpretations,
                [float(interpretations[0][0]) * factor for factor in factors],
            )
        )
    return numbers


def _iter_interpretations(match: re.Match[str], code: str) -> Iterator[Interpretation]:
    literal = match["digits"]
    suffix = (match["after"] or "").lower()
    values = _parse_values(literal, code)
    for value in values:
        yield (value,)
        if scale := get_scale(suffix, code):
            yield (value * scale,)
    # Most numbers are plain ones that cannot be an hour, a decade or a short year.
    if len(literal) > 2 and suffix != "s" and literal.isdigit():
        return
    pieces = _SEPARATOR.split(literal)
    parts = tuple(map(Decimal, pieces))
    is_time = len(pieces) == 1 or (len(pieces[1]) == 2 and "," not in literal and parts[1] < 60)
    if is_time and parts[0] <= 24:
        hours = [parts[0]]
        if suffix in ("pm", "p.m") or _RANGE_ENDING_IN_PM.match(match.string, match.end()):
            hours.append(parts[0] % 12 + 12)
        elif suffix in ("am", "a.m"):
            hours.append(parts[0] % 12)
        for hour in hours:
            yield (hour, *filter(None, parts[1:]))
    if not values or " " in literal:
        yield parts
    # The 1950s are the sixth decade in some languages.
    if suffix == "s" and len(literal) in (2, 4) and literal.isdigit() and literal.endswith("0"):
        yield (Decimal(int(literal[-2]) + 1),)
    # The end of a span of years: 2019-20.
    year = match.string[max(match.start() - 5, 0) : match.start()]
    if len(literal) == 2 and re.fullmatch("[12][0-9]{3}[-–/]", year):
        yield (Decimal(year[:2] + literal),)


def _parse_values(literal: str, code: str) -> list[Decimal]:
    """Parse `literal` with the language's decimal mark or, if that fails, with the other one."""
    if literal.isdigit():
        return [Decimal(literal)]
    value_by_mark = {
        mark: Decimal(re.sub(f"[^0-9{mark}]", "", literal).replace(",", "."))
        for mark, pattern in _GROUPED.items()
        if pattern.fullmatch(literal)
    }
    decimal_mark = _get_decimal_mark(code)
    return [value_by_mark[decimal_mark]] if decimal_mark in value_by_mark else list(value_by_mark.values())


@cache
def _get_decimal_mark(code: str) -> str:
    return get_language(code).numbers.decimal_mark


@lru_cache(maxsize=10_000)
def get_scale(word: str, code: str) -> int | None:
    scales = get_language(code).numbers.scales
    return next((scale for pattern, scale in scales.items() if re.fullmatch(pattern, word)), None)


@lru_cache(maxsize=10_000)
def _get_unit_factors(word: str, code: str) -> tuple[float, ...]:
    units = get_language(code).numbers.units
    return next((factors for pattern, factors in units.items() if re.fullmatch(pattern, word.lower())), ())


def _is_possibly_spelled_out(number: _Number, text: str, code: str) -> bool:
    style = get_language(code).numbers
    if not style.words:
        # With no list of number words, any short number may have been spelled out.
        return len(number.text) <= 2
    is_plain = number.text.isdigit() and len(set(number.interpretations)) == 1
    if is_plain and 1 <= (value := number.interpretations[0][0]) <= len(style.small):
        words = style.small[int(value) - 1]
    elif any(
        len("".join(map(str, interpretation)).strip("0")) <= 2 for interpretation in number.interpretations
    ):
        words = "|".join((*style.small[1:], style.words))
    else:
        return False
    return re.search(rf"\b(?:{words})\b", text.lower()) is not None
