"""Building the row batches that every reader yields."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

BATCH_ROWS = 50_000
BATCH_CHARACTERS = 8_000_000
NULL_PROBLEM_COLUMN = pl.lit(None, pl.String).alias("problem")


class Row(NamedTuple):
    line: int
    # A text for each language, or the raw text alone if there is a problem.
    texts: Sequence[str]
    problem: str | None = None
    document: int = 0


def add_line_numbers(batches: Iterable[pl.Series]) -> Iterator[pl.DataFrame]:
    """Convert batches of lines to frames of `line` and `text`."""
    first_line = 1
    for lines in batches:
        numbers = pl.int_range(first_line, first_line + len(lines), eager=True)
        yield pl.DataFrame({"line": numbers, "text": lines})
        first_line += len(lines)


def batch_rows(rows: Iterable[Row], languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    pending: list[Row] = []
    character_count = 0
    for row in rows:
        pending.append(row)
        character_count += len(row.texts[0])
        if len(pending) >= BATCH_ROWS or character_count >= BATCH_CHARACTERS:
            yield _build_frame(pending, languages)
            pending = []
            character_count = 0
    if pending:
        yield _build_frame(pending, languages)


def _build_frame(rows: list[Row], languages: Sequence[str]) -> pl.DataFrame:
    lines, texts, problems, documents = zip(*rows, strict=True)
    sides = [
        pl.Series(code, [row[side] if side < len(row) else "" for row in texts], pl.String)
        for side, code in enumerate(languages)
    ]
    return pl.DataFrame(
        [
            pl.Series("line", lines, pl.Int64),
            *sides,
            pl.Series("problem", problems, pl.String),
            pl.Series("document", documents, pl.Int64),
        ]
    )


def mark_invalid_rows(
    frame: pl.DataFrame, languages: Sequence[str], raw: pl.Expr, problem: pl.Expr
) -> pl.DataFrame:
    """Set the `problem` column. Where it is not null, replace the row's texts with `raw`."""
    frame = frame.with_columns(problem=problem)
    if frame["problem"].null_count() == len(frame):
        return frame
    is_valid = pl.col("problem").is_null()
    first, *others = languages
    return frame.with_columns(
        pl.when(is_valid).then(pl.col(first)).otherwise(raw).alias(first),
        *(pl.when(is_valid).then(pl.col(code)).otherwise(pl.lit("")).alias(code) for code in others),
    )
