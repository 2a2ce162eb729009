"""Finding numeric tokens, and telling quantities, which are restyled, from identifiers, which are not."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from thyda.text.languages import get_language
from thyda.text.markup import SENTINEL_RANGE
from thyda.text.number_lexicons import NumberLexicon, get_number_lexicon, has_word
from thyda.text.numbers import localize_number

CURRENCY_SYMBOLS = "$¢£¥\u20a0-\u20c0"
_SPACE = "[ \xa0\u202f]"
_SIGN = rf"(?<![\w)%°.,/{SENTINEL_RANGE}+–-])[-+−–±]"
# Letters before a digit belong to the token, as in "v1" and "4x4". Those after the last may be a unit.
_PART = r"(?:[A-Za-z]*+\d++)++"
# An operator joins its operands. The letters are those of UUIDs, IPv6 addresses and product codes.
_JOINER = r"(?:[.,/–]| ?[*<>=×÷^] ?| \+ |(?:[a-fA-Z]{0,8}+[:-]){1,8})"
# The first group of an IBAN, a telephone number or a card number.
_FIRST_GROUP = r"[A-Z]{2}\d\d(?= [A-Z\d]{4} \d)(?: [A-Z]{4})?|(?<=\+)\d{1,3}|\(\d{3}\)|0\d++"
_SPACED_IDENTIFIER = (
    rf"(?:{_FIRST_GROUP}|\d{{4}}(?= \d{{4}} \d)|\d{{3}}(?= \d{{4}}\b))(?:{_SPACE}\d++(?:-\d++)*+)+(?![.,:]\d)"
)
_TOKEN = re.compile(
    rf"(?P<sign>{_SIGN})?(?:(?P<prefix>[{CURRENCY_SYMBOLS}]){_SPACE}?(?P<inner_sign>[-−])?)?"
    rf"(?P<body>{_SPACED_IDENTIFIER}"
    rf"|[1-9]\d{{0,2}}(?:{_SPACE}\d{{3}}(?!\d))++(?:[.,]\d++)?"
    rf"|(?:(?<!\S)\.(?=\d)|\b[A-Z]{{1,8}}-(?=\d{{3}})|(?<![A-Za-z])|(?=\d)){_PART}(?:{_JOINER}{_PART})*+"
    r"(?:(?:[A-JZ]|-X)\b)?(?:\([a-z\d]{1,4}\))*+)"
    rf"(?:{_SPACE}?(?:(?P<suffix>[%‰{CURRENCY_SYMBOLS}])(?!{_SPACE}?\d)|(?P<meridiem>[apAP])(?:\.[mM]\b|[mM]\b))"
    r"|(?P<percent>%))?"
)
_DIGIT = re.compile(r"\d")
_SEPARATED_DIGITS = re.compile(r"[0-9][.,][0-9]")
_QUANTITY = re.compile(r"(?!0\d)[0-9][0-9.,\s]{0,40}")
_OPERATOR = re.compile(r"( ?[-–x*<>=×÷^+] ?)")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IP_ADDRESS = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
_TIME = re.compile(r"(?:[01]?\d|2[0-4])\.[0-5]\d")
_GAP = rf"[\s{SENTINEL_RANGE}]"
_PREVIOUS_WORD = re.compile(rf"([^\W\d_]+|§)([.:]?){_GAP}*$")
_NEXT_WORD = re.compile(rf"{_GAP}*-?([^\W\d_]+|°)")
# What separates the items of "sections 4.1, 4.2 and 4.3".
_LIST_SEPARATOR = re.compile(rf"[,;]?{_GAP}*(?:[^\W\d_]{{2,3}}|[-–&])?{_GAP}*")
_LINE_START = re.compile(rf"(?:^|\n)(?:{_GAP}|[#*(-])*$")
# The number of characters on each side of a token that determine its type.
CONTEXT_LENGTH = 60
MAX_LIST_STEP = 2


class NumericToken(NamedTuple):
    """A number, date, time, version or other identifier, with its sign and symbol."""

    start: int
    end: int
    text: str
    sign: str
    body: str
    # A currency symbol or a percent sign.
    symbol: str
    # "a" or "p" after a 12-hour time.
    meridiem: str


def find_numeric_tokens(text: str) -> list[NumericToken]:
    if not _DIGIT.search(text):
        return []
    return [
        NumericToken(
            *match.span(),
            match[0],
            re.sub("[−–]", "-", match["sign"] or match["inner_sign"] or ""),
            match["body"],
            (match["prefix"] or "") + (match["suffix"] or match["percent"] or ""),
            (match["meridiem"] or "").lower(),
        )
        for match in _TOKEN.finditer(text)
    ]


def get_next_word(text: str, token: NumericToken) -> str:
    word = _NEXT_WORD.match(text, token.end, token.end + CONTEXT_LENGTH)
    return word[1] if word else ""


def iter_restyled_quantities(text: str, source: str, target: str) -> Iterator[tuple[NumericToken, str]]:
    """Each plain quantity in `text` that the `target` language writes differently, with its new text."""
    if not _SEPARATED_DIGITS.search(text):
        return
    identifier_end = None
    for token in find_numeric_tokens(text):
        is_list_item = (
            identifier_end is not None
            and token.start - identifier_end < CONTEXT_LENGTH
            and _LIST_SEPARATOR.fullmatch(text, identifier_end, token.start) is not None
        )
        if _is_identifier(text, token, source, is_list_item):
            # After an integer, as in "page 5 of 1,200", a quantity is more likely than another item.
            identifier_end = None if token.body.isdigit() else token.end
            continue
        identifier_end = None
        parts = _OPERATOR.split(token.body)
        if parts.count("-") < 2 and all(map(_QUANTITY.fullmatch, parts[::2])):
            parts[::2] = [localize_number(part, source, target) for part in parts[::2]]
            if (body := "".join(parts)) != token.body:
                yield token, token.text.replace(token.body, body)


def _is_identifier(text: str, token: NumericToken, language: str, is_list_item: bool) -> bool:
    """Whether the context shows that `token`, which may have the form of a quantity, is not one."""
    lexicon = get_number_lexicon(language)
    next_word = get_next_word(text, token)
    if token.meridiem:
        return True
    if token.symbol or token.sign or next_word == "°" or re.fullmatch(lexicon.units, next_word.lower()):
        return False
    if _IP_ADDRESS.fullmatch(token.body) or _is_integer_list(token.body):
        return True
    before = text[max(token.start - CONTEXT_LENGTH, 0) : token.start]
    previous_word, punctuation = match.groups() if (match := _PREVIOUS_WORD.search(before)) else ("", "")
    is_decimal = get_language(language).numbers.decimal_mark == "." and "," not in token.body
    # In "the table 1,200 guests sat at", a noun follows. A label with a grouped number has none.
    is_counting = next_word.islower() and next_word not in get_language(language).function_words
    if is_list_item and (is_decimal or not is_counting):
        return True
    is_sentence_end = punctuation == "." and len(previous_word) > 4
    if re.fullmatch(lexicon.labels, previous_word.lower()) and not is_sentence_end:
        return is_decimal or not is_counting or has_word(lexicon.version_words, previous_word)
    if not is_decimal:
        return False
    if _TIME.fullmatch(token.body) and re.fullmatch(lexicon.time_prepositions, previous_word.lower()):
        return True
    is_heading = next_word[:1].isupper() and token.start < CONTEXT_LENGTH and _LINE_START.search(before)
    return bool(is_heading) or _is_version(token, before, "" if punctuation else previous_word, lexicon)


def _is_version(token: NumericToken, before: str, previous_word: str, lexicon: NumberLexicon) -> bool:
    # A copy of a decimal with three places would be read as thousands, so it needs an explicit label.
    if len(token.body.rpartition(".")[2]) == 3:
        return False
    is_name = previous_word != previous_word.lower()
    if is_name and not re.fullmatch(lexicon.quantifiers, previous_word.lower()):
        return True
    return has_word(lexicon.version_words, before.rpartition(". ")[2])


def _is_integer_list(body: str) -> bool:
    """Whether `body` enumerates neighbouring integers, as "101,102,103" does."""
    if not re.fullmatch(r"\d{3}(?:,\d{3}){2,}", body):
        return False
    return all(0 < second - first <= MAX_LIST_STEP for first, second in pairwise(map(int, body.split(","))))
