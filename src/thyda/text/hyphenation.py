"""Words that are divided at the end of a line."""

import re
from enum import Enum, auto

from thyda.text.languages import PROFILES
from thyda.text.word_counts import get_frequency, has_counts

MAX_PART_LENGTH = 60
# In occurrences per billion words: a word this frequent is no typo or fragment in the word counts.
MIN_COMMON_FREQUENCY = 2000
_DIVIDED_WORD = re.compile(r"(?<!\w)(\w+)([-\u2010\u00ad])\n(\w+)")


class LineEndHyphen(Enum):
    # It only divides the word, as in "gov-ernment".
    DISCRETIONARY = auto()
    # It is part of the word, as in "well-known".
    LEXICAL = auto()


def classify_line_end_hyphen(line: str, next_line: str) -> LineEndHyphen | None:
    """None if no word continues from `line` on `next_line`. Both are stripped."""
    if not line.endswith(("-", "\u2010", "\u00ad")):
        return None
    if not (match := _DIVIDED_WORD.search(f"{line[-MAX_PART_LENGTH:]}\n{next_line[:MAX_PART_LENGTH]}")):
        return None
    left, hyphen, right = match.groups()
    if hyphen == "\u00ad":
        return LineEndHyphen.DISCRETIONARY
    profiles = [profile for profile in PROFILES.values() if has_counts(profile.code)]
    joined_frequency, hyphenated_frequency = (
        sum(_count_spellings(word, profile.code) for profile in profiles)
        for word in (left + right, f"{left}-{right}")
    )
    # A suspended hyphen, as in "pre- and post-war".
    if joined_frequency < MIN_COMMON_FREQUENCY and any(
        right in profile.damage.after_hanging_hyphen for profile in profiles
    ):
        return None
    if not (left + right).isalpha() or right[0].isupper() != left[-1].isupper():
        is_lexical = len(left) > 1 or not left.isalpha() or not joined_frequency
    elif joined_frequency or hyphenated_frequency:
        is_lexical = hyphenated_frequency > joined_frequency
    else:
        is_lexical = any(
            all(_count_spellings(part, profile.code) >= MIN_COMMON_FREQUENCY for part in (left, right))
            for profile in profiles
            if not profile.damage.closed_compounds
        )
    return LineEndHyphen.LEXICAL if is_lexical else LineEndHyphen.DISCRETIONARY


def _count_spellings(word: str, language: str) -> int:
    return sum(get_frequency(spelling, language) for spelling in {word, word.lower(), word.capitalize()})
