"""Plain text: one monolingual file, or two files aligned line by line."""

from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from thyda.corpus.naming import parse_language_suffix
from thyda.corpus.reading import columns
from thyda.corpus.reading.rows import NULL_PROBLEM_COLUMN, add_line_numbers
from thyda.corpus.reading.streams import File, read_line_batches
from thyda.corpus.sources import Source
from thyda.errors import ThydaError
from thyda.text.tables import SAMPLE_ROWS


def read_text(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Read monolingual lines. Blank lines separate documents."""
    document = 0
    previous_has_text = False
    for frame in add_line_numbers(read_line_batches(file, source.encoding)):
        has_text = frame["text"].str.contains(r"\S")
        ends_document = ~has_text & has_text.shift(1, fill_value=previous_has_text)
        documents = ends_document.cum_sum().cast(pl.Int64) + document
        document = documents[-1]
        previous_has_text = has_text[-1]
        yield (
            frame.rename({"text": languages[0]})
            .with_columns(NULL_PROBLEM_COLUMN, document=documents)
            .filter(has_text)
        )


def read_aligned(files: Sequence[File], source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    batches = _zip_line_batches(files, source.encoding)
    head = next(batches, None)
    if head is None:
        return
    if columns.is_header(head.row(0)[1:], languages):
        names = list(head.row(0)[1:])
        head = head[1:]
    else:
        names = [parse_language_suffix(file.name, languages) or "" for file in files]
    sample = [head[side].head(SAMPLE_ROWS).to_list() for side in "01"]
    indices = columns.select_columns(" and ".join(map(str, files)), names, sample, languages, source.columns)
    for frame in chain([head], batches):
        sides = (pl.col(str(side)).alias(code) for side, code in zip(indices, languages, strict=True))
        has_text = pl.col("0").str.contains(r"\S") | pl.col("1").str.contains(r"\S")
        yield frame.filter(has_text).select("line", *sides, NULL_PROBLEM_COLUMN)


def _zip_line_batches(files: Sequence[File], encoding: str | None) -> Iterator[pl.DataFrame]:
    streams = [read_line_batches(file, encoding) for file in files]
    empty = pl.Series(dtype=pl.String)
    left = right = empty
    first_line = 1
    while True:
        left = left if len(left) else next(streams[0], empty)
        right = right if len(right) else next(streams[1], empty)
        size = min(len(left), len(right))
        if not size:
            break
        line_numbers = pl.int_range(first_line, first_line + size, eager=True)
        yield pl.DataFrame({"line": line_numbers, "0": left[:size], "1": right[:size]})
        left = left[size:]
        right = right[size:]
        first_line += size
    if len(left) or len(right):
        check_equal_length(files, encoding)


def check_equal_length(files: Sequence[File], encoding: str | None) -> None:
    """Raise ThydaError if the line counts differ, other than by trailing blank lines."""
    line_counts, last_text_lines = zip(*(_count_lines(file, encoding) for file in files), strict=True)
    if line_counts[0] != line_counts[1] and last_text_lines[0] != last_text_lines[1]:
        raise ThydaError(
            f"{files[0]} has {line_counts[0]:,} lines but {files[1]} has {line_counts[1]:,}, "
            "so they are not aligned; if they are translations, `thyda align` can pair their sentences"
        )


def _count_lines(file: File, encoding: str | None) -> tuple[int, int]:
    """Return the line count and the number of the last non-blank line."""
    line_count = last_text_line = 0
    for lines in read_line_batches(file, encoding):
        text_indices = lines.str.contains(r"\S").arg_true()
        last_text_line = line_count + text_indices[-1] + 1 if len(text_indices) else last_text_line
        line_count += len(lines)
    return line_count, last_text_line
