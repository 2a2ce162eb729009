"""Delimited text: detecting its separator, quoting and header, and parsing its records."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

# The number of leading rows from which a table's layout and languages are detected.
SAMPLE_ROWS = 500
MAX_TITLE_ROWS = 10
MAX_RECORD_LINES = 200
MAX_FIELD_CHARACTERS = 100_000_000

HeaderPredicate = Callable[[Sequence[str]], bool]

_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')


class TableRecord(NamedTuple):
    # The 1-based number of the record's first line.
    line: int
    raw: str
    cells: list[str]


@dataclass(frozen=True)
class TableLayout:
    separator: str
    is_quoted: bool
    column_count: int
    # Without a header, the names are empty strings and `header_line` is 0.
    column_names: Sequence[str]
    header_line: int
    # The sampled cells, column by column.
    sample: Sequence[Sequence[str]]
    # The fraction of sampled records that have `column_count` cells, or 0 for a single column.
    consistency: float

    @property
    def has_multicolumn_header(self) -> bool:
        return self.header_line > 0 and self.column_count > 1


def detect_layout(
    lines: Sequence[str],
    is_header: HeaderPredicate,
    separators: Sequence[str],
    *,
    min_columns: int = 2,
    min_consistency: float = 0,
    is_quoted: bool | None = None,
) -> TableLayout:
    """Detect a table's layout from its first `lines`.

    A tab wins if half of the lines have one. Otherwise the best of `separators` wins if it yields a header
    or reaches `min_consistency`. `is_quoted` applies to tabs only, and is detected if it is None.
    """
    if is_quoted is None:
        is_quoted = _has_quoted_cells(lines)
    tab_layout = _infer_layout(lines, "\t", is_quoted, is_header, min_columns)
    tab_line_count = sum("\t" in line for line in lines)
    if tab_layout.consistency == 1 or 2 * tab_line_count >= sum(bool(line.strip()) for line in lines):
        return tab_layout
    # The csv module supports quoting only with single-character separators.
    layouts = (
        _infer_layout(lines, separator, len(separator) == 1, is_header, min_columns)
        for separator in separators
    )
    best = max(layouts, key=lambda layout: (layout.has_multicolumn_header, layout.consistency))
    return best if best.has_multicolumn_header or best.consistency >= min_consistency else tab_layout


def _infer_layout(
    lines: Sequence[str], separator: str, is_quoted: bool, is_header: HeaderPredicate, min_columns: int
) -> TableLayout:
    records = list(parse_records(lines, separator, is_quoted))
    header_index = _find_header(records, is_header)
    names: list[str] = []
    header_line = 0
    if header_index is not None:
        header_line, _, names = records[header_index]
        records = records[header_index + 1 :]
    while names and not names[-1].strip():
        names.pop()
    widths = Counter(len(record.cells) for record in records if len(record.cells) >= min_columns)
    column_count = len(names) or min(widths, key=lambda width: (-widths[width], width), default=1)
    complete_rows = [record.cells for record in records if len(record.cells) >= column_count]
    return TableLayout(
        separator=separator,
        is_quoted=is_quoted,
        column_count=column_count,
        column_names=names or [""] * column_count,
        header_line=header_line,
        sample=[[cells[index] for cells in complete_rows] for index in range(column_count)],
        consistency=widths[column_count] / len(records) if records and column_count > 1 else 0,
    )


def _find_header(records: Sequence[TableRecord], is_header: HeaderPredicate) -> int | None:
    """Return the header's index. Only titles and `#` comments may precede it."""
    for index, (_, _, cells) in enumerate(records[:MAX_TITLE_ROWS]):
        if is_header(cells):
            return index
        if sum(bool(cell.strip()) for cell in cells) > 1 and not cells[0].startswith("#"):
            break
    return None


def _has_quoted_cells(lines: Sequence[str]) -> bool:
    """Whether a TSV is quoted as spreadsheets do it. In any other TSV, quotes are literal text."""
    text = "\n".join(lines)
    unquoted_text = _QUOTED_TSV_CELL.sub("", text)
    if '"' in unquoted_text:
        return False
    cells = _QUOTED_TSV_CELL.findall(text)
    return any('""' in cell for cell in cells) or (len(cells) > 4 and not unquoted_text.strip())


def parse_records(
    lines: Iterable[str], separator: str, is_quoted: bool, column_count: int | None = None
) -> Iterator[TableRecord]:
    """Yield the non-blank records. A malformed quote is literal text, and consumes no later line.

    If `column_count` is given, a record may span several lines only if it has that many cells.
    """
    remaining = iter(lines)
    lookahead: deque[str] = deque()
    line_number = 1

    def iter_record_lines(first_line: str) -> Iterator[str]:
        yield first_line + "\n"
        for index in range(MAX_RECORD_LINES):
            if index == len(lookahead):
                lookahead.extend(islice(remaining, 1))
            if index < len(lookahead):
                yield lookahead[index] + "\n"

    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    while (raw := lookahead.popleft() if lookahead else next(remaining, None)) is not None:
        cells = raw.split(separator)
        line_count = 1
        if is_quoted and f"{separator} " in raw:
            cells = [cell.lstrip(" ") for cell in cells]
        if is_quoted and '"' in raw:
            reader = csv.reader(
                iter_record_lines(raw), delimiter=separator, strict=True, skipinitialspace=True
            )
            try:
                parsed_cells = next(reader)
            except csv.Error:
                parsed_cells = []
            if parsed_cells and (reader.line_num == 1 or column_count in (None, len(parsed_cells))):
                cells = parsed_cells
                line_count = reader.line_num
                raw = "\n".join([raw, *(lookahead.popleft() for _ in range(line_count - 1))])
        if "".join(cells).strip():
            yield TableRecord(line_number, raw, cells)
        line_number += line_count
