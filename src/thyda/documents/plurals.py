"""Plural forms: gettext's `Plural-Forms` header, and singular forms that serve several counts."""

import gettext
import re
from typing import NamedTuple

# A count that selects the general plural, even in languages with a dual or a paucal.
_PLURAL_SAMPLE_COUNT = 5
# Counts other than 1 that select the singular in French, Icelandic or Slovenian.
SINGULAR_SAMPLE_COUNTS = (0, 21, 101)
_WORDS_FOR_ONE = [
    re.compile(rf"(?<!\S)(?:{words})(?=\s)", re.IGNORECASE) for words in ("one|1|a single", "an?")
]


class PluralForms(NamedTuple):
    form_count: int
    singular_index: int
    plural_index: int
    # Whether the singular form also serves counts other than 1, so that it must show the count.
    is_singular_shared: bool


def get_plural_forms_header(language: str) -> str | None:
    """The header value for the `language` code, or None if Babel has no rule for it."""
    # Not `get_plural`, which falls back to the English rule.
    from babel.messages.plurals import PLURALS

    if language not in PLURALS:
        return None
    form_count, expression = PLURALS[language]
    return f"nplurals={form_count}; plural={expression};"


def parse_plural_forms(header: str) -> PluralForms | None:
    """None if `header` is not a valid rule, such as a template's placeholder."""
    if not (match := re.search(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", header)):
        return None
    try:
        select_form = gettext.c2py(match[2].strip())
        is_shared = select_form(1) in map(select_form, SINGULAR_SAMPLE_COUNTS)
        forms = PluralForms(int(match[1]), select_form(1), select_form(_PLURAL_SAMPLE_COUNT), is_shared)
    except (ValueError, ZeroDivisionError):
        return None
    indices = range(forms.form_count)
    return forms if forms.singular_index in indices and forms.plural_index in indices else None


def find_word_for_one(singular: str, plural: str) -> re.Match[str] | None:
    """The English word that stands for the count in `singular`, as in "One file", if it is unambiguous."""
    for pattern in _WORDS_FOR_ONE:
        if len(matches := list(pattern.finditer(singular))) == 1 and not pattern.search(plural):
            return matches[0]
    return None
