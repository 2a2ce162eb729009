"""Accent stripping, which simulates text typed on an English keyboard."""

import re
import unicodedata

from thyda.text.augment import transliterate_to_ascii

# In other scripts, combining marks are vowels or parts of letters, so they are kept.
_LATIN_ACCENTS = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")


def strip_accents(text: str, *codes: str) -> str:
    """Transliterate the letters of the languages `codes`, and strip accents from other Latin letters."""
    for code in codes:
        text = transliterate_to_ascii(text, code)
    return unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", text)))
