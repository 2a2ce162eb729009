"""Assigning languages to the columns, keys or files of a corpus."""

import re
import unicodedata
from collections.abc import Sequence

from thyda.corpus.naming import is_language
from thyda.errors import ThydaError
from thyda.progress import log_info
from thyda.settings import format_suggestion
from thyda.text.language_id import run_cld2
from thyda.text.languages import PROFILES

# The user's choice of a column for each language, by name or by 1-based index.
ColumnSelection = Sequence[int | str] | None

_MIN_ROWS_FOR_WARNING = 20
_MAX_COLUMN_NAME_LENGTH = 50
_MIN_LANGUAGE_PERCENT = 70
_ROLE_NAMES = (("source", "src", "original", "frumtexti"), ("target", "tgt", "trg", "translation", "þýðing"))
_TEXT_NAMES = ("text", "texti", "sentence", "sentences", "content", "segment")
_NON_LETTERS = re.compile(r"[\W\d_]+")


def is_header(cells: Sequence[str], languages: Sequence[str], selection: ColumnSelection = None) -> bool:
    if selected_names := {name.lower() for name in selection or () if isinstance(name, str)}:
        return selected_names <= {cell.strip().lower() for cell in cells}
    return bool(_find_named_columns(cells, languages))


def select_columns(
    origin: object,
    names: Sequence[str],
    sample: Sequence[Sequence[str]],
    languages: Sequence[str],
    selection: ColumnSelection,
) -> list[int]:
    """Return each language's column index: from `selection`, else from `names`, else from `sample`.

    `sample` is a list of columns. `names` are empty strings if there is no header.
    """
    if selection:
        return [_get_column_index(origin, column, names) for column in selection]
    indices = _find_named_columns(names, languages) or _find_text_columns(sample, languages)
    if not indices and len(names) == len(languages):
        indices = list(range(len(names)))
    if not indices:
        listing = f" ({', '.join(names)})" if any(names) else ""
        example = ",".join(str(index + 1) for index in range(len(languages)))
        raise ThydaError(
            f"{origin}: cannot identify {' and '.join(languages)} among {len(names)} columns{listing}; "
            f"specify them, such as --columns {example} (in a recipe, columns = [{example}])"
        )
    is_swapped = _detect_swapped_columns(origin, [sample[index] for index in indices], languages)
    return indices[::-1] if is_swapped else indices


def identify_sample_language(texts: Sequence[str], expected: Sequence[str]) -> str | None:
    """Return the dominant language of `texts`, or None if CLD2 is not confident."""
    words = _NON_LETTERS.sub(" ", unicodedata.normalize("NFC", " ".join(text[:300] for text in texts)))
    result = run_cld2(words, expected)
    code, percent = result.languages[0]
    return code if result.is_reliable and percent >= _MIN_LANGUAGE_PERCENT else None


def _get_column_index(origin: object, column: int | str, names: Sequence[str]) -> int:
    if isinstance(column, int):
        if column > len(names):
            raise ThydaError(f"{origin} has no column {column}, only {len(names)}")
        return column - 1
    keys = [name.strip().lower() for name in names]
    if column.lower() not in keys:
        hint = format_suggestion(column, keys) if any(keys) else "no header has that name, so give its number"
        raise ThydaError(f"{origin} has no column '{column}'; {hint}")
    return keys.index(column.lower())


def _find_named_columns(names: Sequence[str], languages: Sequence[str]) -> list[int] | None:
    """Match the names against the languages, else against roles such as `source` and `target`."""
    by_language = [
        [index for index, name in enumerate(names) if _is_language_name(name, code)] for code in languages
    ]
    roles = _ROLE_NAMES if len(languages) == 2 else [_TEXT_NAMES]
    keys = [" ".join(_tokenize_name(name)) for name in names]
    by_role = [[index for index, key in enumerate(keys) if key in role] for role in roles]
    return _select_unique(by_language) or _select_unique(by_role)


def _find_text_columns(sample: Sequence[Sequence[str]], languages: Sequence[str]) -> list[int] | None:
    """Exclude numeric columns, then identify the languages if the rest are ambiguous."""
    indices = [index for index, column in enumerate(sample) if _is_text_column(column)]
    if len(indices) == len(languages):
        return indices
    detected = {index: identify_sample_language(sample[index], languages) for index in indices}
    return _select_unique([[index for index in indices if detected[index] == code] for code in languages])


def _select_unique(candidates: Sequence[list[int]]) -> list[int] | None:
    """Return each language's only candidate, or None unless all are unambiguous and distinct."""
    indices = [matches[0] for matches in candidates if len(matches) == 1]
    return indices if len(set(indices)) == len(candidates) else None


def _tokenize_name(name: str) -> list[str]:
    """Split a column name into words, dropping generic ones such as `text`."""
    words = _NON_LETTERS.sub(" ", unicodedata.normalize("NFC", name).lower()).split()
    return [word for word in words if word not in _TEXT_NAMES] or words


def _is_language_name(name: str, code: str) -> bool:
    if len(name) >= _MAX_COLUMN_NAME_LENGTH:
        return False
    words = [word for word in _tokenize_name(name) if not any(word in role for role in _ROLE_NAMES)]
    has_subtag = re.fullmatch(r"\s*[A-Za-z]{2,3}[-_]([A-Za-z]{2}|[A-Z][a-z]{3})\s*", name)
    if has_subtag and not name.lower().endswith("_id"):
        words = words[:1]
    return bool(words) and all(is_language(word, code) for word in words)


def _is_text_column(column: Sequence[str]) -> bool:
    return 2 * sum(bool(_NON_LETTERS.sub("", cell[:40])) for cell in column) > len(column)


def _detect_swapped_columns(
    origin: object, sample: Sequence[Sequence[str]], languages: Sequence[str]
) -> bool:
    """Whether two columns are in reverse order. Logs that, and any column in an unexpected language."""
    if len(languages) != 2:
        return False
    detected = [identify_sample_language(column, languages) for column in sample]
    for code, actual, column in zip(languages, detected, sample, strict=True):
        # The profiled languages are the commands' defaults, which users may forget to override.
        if code in PROFILES and actual and actual not in languages and len(column) >= _MIN_ROWS_FOR_WARNING:
            log_info(f"{origin}: the text read as {code} looks like {actual}; check --langs, or `languages`")
    if detected != [languages[1], languages[0]]:
        return False
    log_info(f"{origin}: the text is {languages[1]} then {languages[0]}, so it is read in that order")
    return True
