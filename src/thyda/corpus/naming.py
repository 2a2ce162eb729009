"""What a file name or a language tag says about a corpus: its compression, format and language."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

from thyda.text.languages import PROFILES, get_language

Format = Literal["text", "tsv", "csv", "jsonl", "json", "parquet", "xml", "tmx", "xliff", "tei", "po", "mo"]
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_LANGUAGE_ALIASES = {"enska": "en", "íslenska": "is", "islenska": "is", "ice": "is"}
_AUXILIARY_FILE = re.compile(
    r"(^|/)(\.[^./]|__MACOSX/)|(^|/)(readme|licen[cs]e|copying|thumbs\.db|desktop\.ini)(\.\w+)?$",
    re.IGNORECASE,
)


def is_auxiliary_file(name: str) -> bool:
    """Whether a directory entry or archive member is hidden, a licence or a README."""
    return bool(_AUXILIARY_FILE.search(name))


def strip_compression_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(COMPRESSION_SUFFIXES) else name


def get_format_suffix(name: str) -> str:
    """Return the lower-case suffix that names the format: `.tsv` for `a.TSV.gz`."""
    return PurePath(strip_compression_suffix(name)).suffix.lower()


def strip_text_suffixes(name: str) -> str:
    """Remove a compression suffix, then a generic text suffix such as `.txt`."""
    return re.sub(r"(?i)\.(txt|text|csv|md)$", "", strip_compression_suffix(name))


def strip_language_suffix(name: str) -> str:
    """Return `train` for both `train.en.txt` and `train_is`."""
    return re.sub(r"[-._ ]?[^-._ /]*$", "", strip_text_suffixes(name), count=1)


def is_language(tag: str | None, code: str) -> bool:
    """Whether `tag`, such as `is`, `is_IS`, `isl` or `Icelandic`, denotes the language `code`."""
    subtag = re.split("[-_@]", (tag or "").strip().lower())[0]
    language = get_language(code)
    names = (language.code, language.three_letter_code, language.name.lower())
    return bool(subtag) and _LANGUAGE_ALIASES.get(subtag, subtag) in names


def parse_language_suffix(name: str, languages: Sequence[str]) -> str | None:
    """Return the one of `languages` that ends a name such as `train.en-is.is.gz` or `train_en.txt`."""
    stem = strip_text_suffixes(name)
    *parts, suffix = re.split(r"[-._ /]", stem)
    if stem.endswith(f"-{suffix}") and any(is_language(parts[-1], code) for code in (*languages, *PROFILES)):
        return None  # `train.en-is` names a language pair.
    return next((code for code in languages if is_language(suffix, code)), None)
