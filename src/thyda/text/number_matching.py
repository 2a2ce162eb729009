"""Matching the numeric tokens of a translation with those of its source, as multisets.

Both texts have the target language's separators, since quantities are restyled before translation.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import NamedTuple

from thyda.text.codec import Direction
from thyda.text.number_lexicons import count_spelled_values, get_number_lexicon, has_word
from thyda.text.numbers import get_scale, parse_quantity
from thyda.text.numeric_tokens import NumericToken, find_numeric_tokens, get_next_word

_CLOCK_TIME = re.compile(r"(\d\d?)(?:[.:]([0-5]\d))?")
_INTEGER = re.compile(r"0|[1-9]\d{0,11}|[1-9]\d{0,2}(?:[.,\s]000){1,3}")
_DECADE = re.compile(r"(?:19)?([1-9])0")
# A shorter scale word may also be a unit: "m" is million and metre.
MIN_SCALE_WORD_LENGTH = 2

_KeyFunction = Callable[[NumericToken], Hashable]


class NumberDifference(NamedTuple):
    missing: list[NumericToken]
    added: list[NumericToken]
    # Whether a number kept its digits but not the word that multiplies it, such as "billion".
    has_changed_scale: bool = False


def get_digits(token: NumericToken) -> str:
    """The digits of `token`, in ASCII."""
    return "".join(str(int(digit)) for digit in token.body if digit.isdecimal())


def compare_numbers(source: str, translation: str, direction: Direction) -> NumberDifference:
    """Tokens match if they are identical, or if they provably have the same value."""
    missing, added = find_numeric_tokens(source), find_numeric_tokens(translation)
    if not missing and not added:
        return NumberDifference([], [])
    matcher = _TokenMatcher(missing, added)
    source_side = _Side(source, direction.source, direction.target)
    target_side = _Side(translation, direction.target, direction.target)

    pairs = matcher.remove_pairs(_get_exact_key, _get_exact_key)
    if matcher.missing and matcher.added:
        pairs += matcher.remove_pairs(source_side.get_named_key, source_side.get_symbol_key)
        pairs += matcher.remove_pairs(_get_exact_key, target_side.get_percent_key)
        matcher.remove_pairs(source_side.get_scaled_key, target_side.get_scaled_key)
        # A 24-hour time is converted only to or from a 12-hour one.
        matcher.remove_pairs(lambda token: token.meridiem and _get_time(token), _get_time)
        matcher.remove_pairs(_get_time, lambda token: token.meridiem and _get_time(token))
        if has_word(get_number_lexicon(direction.source).afternoon_words, source):
            matcher.remove_pairs(_get_exact_key, lambda token: _get_exact_key(token._replace(meridiem="")))
    if matcher.missing or matcher.added:
        source_values = count_spelled_values(source, direction.source)
        target_values = count_spelled_values(translation, direction.target)
        matcher.missing = source_side.remove_spelled(matcher.missing, target_values - source_values)
        matcher.added = target_side.remove_spelled(matcher.added, source_values - target_values)
    has_changed_scale = all(get_number_lexicon(language).values for language in direction) and any(
        source_side.get_scale(first) != target_side.get_scale(second)
        and (source_side.has_scale_word(first) or target_side.has_scale_word(second))
        and not get_next_word(translation, second).startswith(get_next_word(source, first) or " ")
        for first, second in pairs
        if sum(token.body == first.body for token, _ in pairs) == 1
    )
    return NumberDifference(matcher.missing, matcher.added, has_changed_scale)


def _get_exact_key(token: NumericToken) -> Hashable:
    body = token.body if token.body.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), token.body)
    return token.sign, body, token.symbol, token.meridiem


def _get_time(token: NumericToken) -> tuple[int, int] | None:
    if token.sign or token.symbol or not (time := _CLOCK_TIME.fullmatch(token.body)):
        return None
    hour = int(time[1])
    if token.meridiem and not 1 <= hour <= 12:
        return None
    return hour % 12 + 12 * (token.meridiem == "p") if token.meridiem else hour, int(time[2] or 0)


class _TokenMatcher:
    def __init__(self, missing: list[NumericToken], added: list[NumericToken]) -> None:
        self.missing = missing
        self.added = added

    def remove_pairs(
        self, get_source_key: _KeyFunction, get_target_key: _KeyFunction
    ) -> list[tuple[NumericToken, NumericToken]]:
        """Remove and return the pairs of tokens with equal keys. A false key matches nothing."""
        candidates = defaultdict(list)
        for token in reversed(self.added):
            candidates[get_target_key(token)].append(token)
        pairs = [
            (token, candidates[key].pop())
            for token in self.missing
            if (key := get_source_key(token)) and candidates[key]
        ]
        matched_sources, matched_targets = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
        self.missing = [token for token in self.missing if token not in matched_sources]
        self.added = [token for token in self.added if token not in matched_targets]
        return pairs


class _Side(NamedTuple):
    text: str
    language: str
    # The language whose separators the numbers have.
    style_language: str

    def get_scale(self, token: NumericToken) -> int:
        word = get_next_word(self.text, token).lower()
        return (
            get_scale(word, self.language) or get_scale(re.sub(r"(?<=\w{4})s$", "", word), self.language) or 1
        )

    def has_scale_word(self, token: NumericToken) -> bool:
        return self.get_scale(token) > 1 and len(get_next_word(self.text, token)) >= MIN_SCALE_WORD_LENGTH

    def get_scaled_key(self, token: NumericToken) -> tuple[str, str, Decimal] | None:
        """Equal for "1.5 million" and "1,500,000". Only numbers of thousands or more have one."""
        if not (value := len(token.body) < 20 and parse_quantity(token.body, self.style_language)):
            return None
        if self.has_scale_word(token):
            return token.sign, token.symbol, value * self.get_scale(token)
        is_grouped = value >= 1000 and value % 100 == 0 and not token.body.isdigit()
        return (token.sign, token.symbol, value) if is_grouped else None

    def get_named_key(self, token: NumericToken) -> Hashable:
        return not token.symbol and _get_exact_key(token)

    def get_symbol_key(self, token: NumericToken) -> Hashable:
        """The key of the other side's `token` without its symbol, if this side names the symbol."""
        name = get_number_lexicon(self.language).symbol_names.get(token.symbol)
        return name and has_word(name, self.text) and _get_exact_key(token._replace(symbol=""))

    def get_percent_key(self, token: NumericToken) -> Hashable:
        name = get_number_lexicon(self.language).symbol_names.get("%")
        is_percentage = name and re.match(rf"\s*(?:{name})", self.text[token.end :].lower())
        return is_percentage and not token.symbol and _get_exact_key(token._replace(symbol="%"))

    def remove_spelled(self, tokens: list[NumericToken], values: Counter[int]) -> list[NumericToken]:
        """The `tokens` that are not among the `values` that the other side spells out."""
        unmatched = []
        for token in tokens:
            value = None
            if not (token.sign or token.symbol or token.meridiem) and _INTEGER.fullmatch(token.body):
                value = int(get_digits(token)) * self.get_scale(token)
            # The 1950s are the sixth decade in some languages.
            if (decade := _DECADE.fullmatch(token.body)) and get_next_word(self.text, token) == "s":
                value = int(decade[1]) + 1
            if value is not None and values[value]:
                values[value] -= 1
            else:
                unmatched.append(token)
        return unmatched
