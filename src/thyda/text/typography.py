"""Post-processing of a translation's quotation marks, case and final punctuation."""

import re

from thyda.text.languages import get_language
from thyda.text.markup import SENTINEL_RANGE

DOUBLE_QUOTES = '"„“”«»'
_QUOTE = re.compile(f"[{DOUBLE_QUOTES}]")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_WORD_OR_SENTINEL = re.compile(f"[\\w{SENTINEL_RANGE}]")
_IDENTIFIER = re.compile(r"[A-Za-z]+\d")
# A masked span that is the first word of its sentence.
_LEADING_SENTINEL = re.compile(f"[{SENTINEL_RANGE}]+ ")
MIN_ALL_CAPS_LETTERS = 4


def localize_quotes(text: str, code: str) -> str:
    if not (quotes := get_language(code).written_quotes):
        return text
    is_open = False

    def replace_quote(quote: re.Match[str]) -> str:
        nonlocal is_open
        before = text[max(quote.start() - 1, 0) : quote.start()]
        after = text[quote.end() : quote.end() + 1]
        if before.isdigit() and quote[0] == '"' and not is_open:
            return quote[0]  # Inches, or seconds of arc.
        may_open = before in " ([—–"
        may_close = after in " .,;:!?)]"
        is_open = may_open if may_open != may_close else not is_open
        return quotes[0] if is_open else quotes[1]

    return _QUOTE.sub(replace_quote, text)


def match_case_and_punctuation(source: str, text: str) -> str:
    """Match the final punctuation and initial capital of `source`, which small models get wrong."""
    if source[-1] in ".!?:" and _WORD_OR_SENTINEL.match(text[-1]):
        text += source[-1]
    elif _WORD_OR_SENTINEL.match(source[-1]) and text[-1] == "." and "." not in text.rpartition(" ")[2][:-1]:
        text = text[:-1].rstrip()
    source_initial = _ALPHANUMERIC.search(source)
    initial = _ALPHANUMERIC.search(text)
    # An upper-case second letter marks a name such as "iPhone", and a digit an identifier such as "v2".
    if (
        source_initial
        and initial
        and source_initial[0].isupper()
        and not text[initial.end() : initial.end() + 1].isupper()
        and not _IDENTIFIER.match(text, initial.start())
        and not _LEADING_SENTINEL.match(text)
    ):
        text = text[: initial.start()] + initial[0].upper() + text[initial.end() :]
    return text


def is_all_caps(text: str) -> bool:
    return text.isupper() and sum(map(str.isalpha, text)) >= MIN_ALL_CAPS_LETTERS


def to_sentence_case(text: str) -> str:
    return _ALPHANUMERIC.sub(lambda initial: initial[0].upper(), text.lower(), count=1)
