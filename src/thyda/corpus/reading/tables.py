"""Reading TSV and CSV corpora."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import polars as pl

from thyda.corpus.naming import get_format_suffix
from thyda.corpus.reading import columns
from thyda.corpus.reading.rows import Row, add_line_numbers, batch_rows, mark_invalid_rows
from thyda.corpus.reading.streams import File, read_line_batches
from thyda.corpus.sources import Source
from thyda.errors import ThydaError
from thyda.text.tables import SAMPLE_ROWS, TableLayout, detect_layout, parse_records

# By suffix: the start of a cell that is written after an apostrophe, so that no spreadsheet evaluates it.
# Training tools read TSV too, so there a dialogue dash or a sign is escaped only before a function call,
# a DDE link or arithmetic.
FORMULA_PATTERNS = {
    ".csv": r"'*[=+\-@\t\r]",
    ".tsv": r"""'*"?(?:=|[+\-@](?:[^(|]*[(|]|[ 0-9A-Z.,$:+\-*/^&%]*[0-9]"?\n*$))""",
}
TOO_FEW_COLUMNS = "too few columns"
TOO_MANY_COLUMNS = "too many columns"

_SEPARATORS = (" ||| ", ";", ",", "|")
# Prose has commas too, but not the same number on nearly every line.
_MIN_CONSISTENCY = 0.75


def read_table(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    batches = read_line_batches(file, source.encoding)
    head = next(batches, None)
    if head is None or not head.str.contains(r"\S").any():
        return
    first_text_index = head.str.contains(r"\S").arg_true()[0]
    sample_lines = head.head(first_text_index + SAMPLE_ROWS).to_list()
    is_csv = get_format_suffix(file.name) == ".csv"
    is_quoted = {"tsv": False, "csv": True}.get(source.format or "", is_csv or None)
    layout = detect_corpus_layout(sample_lines, languages, source.columns, is_quoted)
    if layout.column_count < len(languages):
        raise ThydaError(
            f"{file} is not a table of {' and '.join(languages)}: its lines have no tab or other common "
            "separator; give two aligned files, or one language for monolingual text"
        )
    indices = columns.select_columns(file, layout.column_names, layout.sample, languages, source.columns)
    # A single explicit column cannot be misaligned, so the cells after it are ignored.
    is_ragged = len(languages) == 1 and bool(source.columns)
    batches = chain([head], batches)
    if layout.is_quoted:
        rows = _parse_quoted_rows(chain.from_iterable(batches), layout, indices, is_ragged)
        frames = batch_rows(rows, languages)
    else:
        frames = (
            _split_columns(frame, layout, indices, is_ragged, languages)
            for frame in add_line_numbers(batches)
        )
    formula = FORMULA_PATTERNS.get(get_format_suffix(file.name))
    for frame in frames:
        yield frame.with_columns(pl.col(languages).str.replace(f"^'({formula})", "$1")) if formula else frame


def detect_corpus_layout(
    lines: Sequence[str],
    languages: Sequence[str],
    selection: columns.ColumnSelection = None,
    is_quoted: bool | None = None,
) -> TableLayout:
    """Detect the layout of a corpus in `languages`, without splitting monolingual prose at its commas."""
    is_header = partial(columns.is_header, languages=languages, selection=selection)
    detect = partial(
        detect_layout, lines, is_header, _SEPARATORS, min_columns=len(languages), is_quoted=is_quoted
    )
    layout = detect(min_consistency=_MIN_CONSISTENCY)
    if len(languages) == 1 and not selection and layout.separator != "\t":
        is_spaced = all(line.count(layout.separator) == line.count(f"{layout.separator} ") for line in lines)
        if is_spaced or not is_quoted:
            return detect(min_consistency=math.inf)  # Only a header is evidence of a table.
    return layout


def _split_columns(
    frame: pl.DataFrame, layout: TableLayout, indices: list[int], is_ragged: bool, languages: Sequence[str]
) -> pl.DataFrame:
    column_count = indices[0] + 1 if is_ragged else layout.column_count
    text = pl.col("text")
    cells = pl.col("cells").struct
    has_text = text.str.contains(rf"[^\s{layout.separator.strip()}]")
    frame = frame.filter(has_text, pl.col("line") > layout.header_line)
    frame = frame.with_columns(cells=text.str.splitn(layout.separator, column_count + 1))
    frame = frame.with_columns(
        cells[index].alias(code) for index, code in zip(indices, languages, strict=True)
    )
    problem = (
        pl.when(cells[column_count - 1].is_null())
        .then(pl.lit(TOO_FEW_COLUMNS))
        .when(cells[column_count].str.contains(r"\S") & (not is_ragged))
        .then(pl.lit(TOO_MANY_COLUMNS))
    )
    return mark_invalid_rows(frame, languages, text, problem).select("line", *languages, "problem")


def _parse_quoted_rows(
    lines: Iterable[str], layout: TableLayout, indices: list[int], is_ragged: bool
) -> Iterator[Row]:
    column_count = indices[0] + 1 if is_ragged else layout.column_count
    for line, raw, cells in parse_records(lines, layout.separator, layout.is_quoted, column_count):
        if line <= layout.header_line:
            continue
        if len(cells) < column_count:
            yield Row(line, [raw], TOO_FEW_COLUMNS)
        elif not is_ragged and "".join(cells[column_count:]).strip():
            yield Row(line, [raw], TOO_MANY_COLUMNS)
        else:
            yield Row(line, [cells[index] for index in indices])
