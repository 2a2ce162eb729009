"""Terminology: reading a glossary."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.languages import PROFILES, get_language
from thyda.text.lines import read_lines
from thyda.text.tables import SAMPLE_ROWS, detect_layout, parse_records
from thyda.translation.term_matching import TermMatcher

__all__ = ["Glossary", "TermMatcher"]

_SEPARATORS = (";", ",", "=", "|")
_COMMENT = re.compile(r'\s*"?(#|sep=)')
# Handwritten rows such as `"cloud" = "ský"` have padding, which CSV forbids after a closing quote.
_PADDING_AFTER_QUOTE = re.compile(rf'(?<=") +(?=[\t{"".join(_SEPARATORS)}]|$)')


@dataclass(frozen=True)
class Glossary:
    rows: list[list[str]]
    # The language code of each column. If None, each row is a source term and its translation.
    columns: list[str] | None = None

    @classmethod
    def from_mapping(cls, terms: Mapping[str, str]) -> Self:
        return cls([list(term) for term in terms.items()])

    @classmethod
    def read(cls, path: Path, languages: Collection[str]) -> Self:
        """Read a delimited file. A first row that names one of `languages` and another is a header."""
        # Comments become blank lines, which preserves the line numbers.
        lines = [
            "" if _COMMENT.match(line) else _PADDING_AFTER_QUOTE.sub("", line)
            for line in "\n".join(read_lines(path)).splitlines()
        ]
        known_codes = {*languages, *PROFILES}
        first_index = next((index for index, line in enumerate(lines) if line.strip()), 0)
        layout = detect_layout(
            lines[: first_index + SAMPLE_ROWS],
            lambda cells: _is_header(path, cells, known_codes),
            _SEPARATORS,
            is_quoted=True,
        )
        columns = list(map(_parse_language_code, layout.column_names)) if layout.header_line else None
        rows = []
        for line, raw, cells in parse_records(lines, layout.separator, layout.is_quoted):
            if line <= layout.header_line:
                continue
            row = [" ".join(cell.split()) for cell in cells]
            if len(row) < 2 and (not columns or any(separator in raw for separator in ("\t", *_SEPARATORS))):
                raise ThydaError(
                    f"{path}, line {line}: expected a term and its translation, got {raw[:80]!r}"
                )
            if any(row[len(columns) if columns else 2 :]) and _has_unquoted_comma(raw, layout.separator):
                raise ThydaError(
                    f"{path}, line {line}: a term that contains a comma must be in quotes, got {raw[:80]!r}"
                )
            # Without a header, further columns are comments, as in OmegaT. Unfinished rows are skipped.
            row = row if columns else row[:2]
            if sum(map(bool, row)) >= 2:
                rows.append(row)
        if not rows:
            raise ThydaError(f"{path} contains no terms")
        return cls(rows, columns)

    def create_matcher(self, direction: Direction) -> TermMatcher:
        if self.columns and not set(direction) <= set(self.columns):
            raise ThydaError(
                f"the glossary's header must name both {' and '.join(direction)}, "
                f"got {', '.join(filter(None, self.columns))}"
            )
        source, target = map(self.columns.index, direction) if self.columns else (0, 1)
        pairs = ((row[source], row[target]) for row in self.rows if len(row) > max(source, target))
        return TermMatcher([pair for pair in pairs if all(pair)], direction.source)


def _has_unquoted_comma(raw: str, separator: str) -> bool:
    """Whether only one of the first two commas has a space after it, as in `salt, coarse,gróft salt`."""
    cells = raw.split(",")[1:3]
    return separator == "," and '"' not in raw and len({cell.startswith(" ") for cell in cells}) > 1


def _parse_language_code(cell: str) -> str:
    """Return the code of the language that `cell` names, or an empty string."""
    try:
        return get_language(" ".join(cell.split())).code
    except ThydaError:
        return ""


def _is_header(path: Path, cells: Sequence[str], known_codes: Collection[str]) -> bool:
    if [cell.strip().lower() for cell in cells[:2]] in (["source", "target"], ["term", "translation"]):
        raise ThydaError(
            f"{path}: name the glossary's columns by their languages, such as en and is, "
            f"not {cells[0]!r} and {cells[1]!r}"
        )
    # Short words such as "cat" and "og" also parse as language codes.
    codes = [code for code in map(_parse_language_code, cells) if code in known_codes or len(code) == 2]
    return len(codes) > 1 and any(code in known_codes for code in codes)
