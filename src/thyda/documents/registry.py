"""The supported document formats, by name and by file suffix."""

from collections.abc import Collection
from importlib import import_module
from typing import NamedTuple

from thyda.documents.base import Document
from thyda.errors import ThydaError
from thyda.text.languages import PROFILES


class _Format(NamedTuple):
    # In `thyda.documents.formats`. It is imported on first use, to keep startup fast.
    module_name: str
    class_name: str
    suffixes: tuple[str, ...]


_FORMATS = {
    "text": _Format("text", "PlainTextDocument", (".txt",)),
    "html": _Format("html", "HtmlDocument", (".html", ".htm", ".xhtml")),
    "md": _Format("markdown", "MarkdownDocument", (".md", ".markdown")),
    "docx": _Format("docx", "DocxDocument", (".docx",)),
    "srt": _Format("subtitles", "SubtitleDocument", (".srt",)),
    "vtt": _Format("subtitles", "SubtitleDocument", (".vtt",)),
    "po": _Format("po", "PoDocument", (".po", ".pot")),
    "xliff": _Format("xliff", "XliffDocument", (".xlf", ".xliff")),
}
# The format name for each suffix.
SUFFIXES = {suffix: name for name, entry in _FORMATS.items() for suffix in entry.suffixes}
# Plain text is also recognized by these, by a language code as in `news.en`, and by the lack of a suffix.
_PLAIN_TEXT_SUFFIXES = (".text", ".src", ".tgt", ".ref", ".hyp")


def get_document_class(format: str) -> type[Document]:
    """`format` is a format name or a file suffix."""
    name = format.lower().lstrip(".")
    if not (entry := _FORMATS.get(SUFFIXES.get(f".{name}", name))):
        raise ThydaError(f"unknown format '{format}'; choose from {', '.join(_FORMATS)}")
    module = import_module(f"thyda.documents.formats.{entry.module_name}")
    document_class: type[Document] = getattr(module, entry.class_name)
    return document_class


def detect_format(file_name: str, languages: Collection[str] = ()) -> str:
    """The format name for the suffix of `file_name`. Codes in `languages` also mean plain text."""
    _, dot, extension = file_name.lower().rpartition(".")
    suffix = dot + extension
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    codes = {code for profile in PROFILES.values() for code in (profile.code, profile.three_letter_code)}
    if not dot or suffix in _PLAIN_TEXT_SUFFIXES or extension in (*codes, *languages):
        return "text"
    # Translating an unknown format as prose would corrupt its syntax.
    raise ThydaError(
        f"{suffix} files are not supported; the supported suffixes are {' '.join(SUFFIXES)}. "
        "If the file is in one of those formats, rename it or specify the format, as in --format text"
    )
