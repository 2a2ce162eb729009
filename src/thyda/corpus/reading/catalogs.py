"""Reading the translated messages of gettext catalogs."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import polib

from thyda.corpus.naming import is_language
from thyda.corpus.reading.columns import identify_sample_language
from thyda.corpus.reading.rows import Row, batch_rows
from thyda.corpus.reading.streams import File, open_bytes, read_full_text
from thyda.corpus.sources import Source
from thyda.documents.plurals import parse_plural_forms
from thyda.errors import ThydaError
from thyda.text.tables import SAMPLE_ROWS

# The translations of these messages are translators' names and addresses.
_CREDIT_MESSAGE_IDS = ("translator-credits", "translator_credits", "Your names", "Your emails")
# polib treats each of these characters as a line break.
_LINE_BREAKS = dict.fromkeys(map(ord, "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"), " ")


def read_po(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    with open_bytes(file) as stream:
        declared = polib.detect_encoding(stream.read(10_000) + b"\n\0", binary_mode=True)
    is_utf8 = declared.lower().replace("-", "") == "utf8"
    text = read_full_text(file, source.encoding or (None if is_utf8 else declared))
    try:
        # The appended line breaks stop polib from interpreting a short text as a path.
        catalog = polib.pofile(text.translate(_LINE_BREAKS) + "\n\n", encoding="utf-8")
    except (OSError, ValueError) as error:
        raise ThydaError(f"{file} is not a gettext catalog: {error}") from None
    return batch_rows(_iter_catalog_rows(file, catalog, languages), languages)


def read_mo(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    with open_bytes(file) as stream:
        content = stream.read()
    try:
        catalog = polib.mofile(content, **({"encoding": source.encoding} if source.encoding else {}))
    except (OSError, ValueError, struct.error) as error:
        raise ThydaError(f"{file} is not a compiled gettext catalog: {error}") from None
    return batch_rows(_iter_catalog_rows(file, catalog, languages), languages)


def get_catalog_language(languages: Sequence[str]) -> str:
    """Return the language of the translations. Message ids are English by convention."""
    return next((code for code in reversed(languages) if code != "en"), "en")


def _iter_catalog_rows(file: File, catalog: Any, languages: Sequence[str]) -> Iterator[Row]:
    target = get_catalog_language(languages)
    declared = catalog.metadata.get("Language")
    if declared and target != "en" and not is_language(declared, target):
        raise ThydaError(f"{file} is a catalog for '{declared}', not {target}")
    if len(languages) == 2 and "en" not in languages:
        message_ids = [entry.msgid for entry in catalog[:SAMPLE_ROWS]]
        if identify_sample_language(message_ids, languages) == "en":
            raise ThydaError(f"{file} translates from English, so it has no {languages[0]} text")
    rule = parse_plural_forms(catalog.metadata.get("Plural-Forms", ""))
    singular_index, plural_index = (
        (rule.singular_index, rule.plural_index)
        if rule and rule.singular_index != rule.plural_index
        else (0, 1)
    )
    for number, entry in enumerate(catalog, 1):
        if entry.obsolete or "fuzzy" in getattr(entry, "flags", ()) or entry.msgid in _CREDIT_MESSAGE_IDS:
            continue
        forms = entry.msgstr_plural
        if not forms:
            pairs = [(entry.msgid, entry.msgstr)]
        elif len(forms) == 1:
            pairs = [(entry.msgid_plural, forms[min(forms)])]
        else:
            pairs = [
                (entry.msgid, forms.get(singular_index, "")),
                (entry.msgid_plural, forms.get(plural_index, "")),
            ]
        for message, translation in pairs:
            if message.strip() and translation.strip():
                texts = [translation if code == target != "en" else message for code in languages]
                yield Row(getattr(entry, "linenum", None) or number, texts, document=number)
