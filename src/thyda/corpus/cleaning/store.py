"""Cleaning's output directory: `kept/*.parquet`, `rejected.jsonl` and the reports."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from thyda.corpus.cleaning.report import FORMAT_VERSION
from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, write_atomically

KEPT_DIRECTORY = "kept"
PENDING_DIRECTORY = "pending"
PREPROCESSED_DIRECTORY = "examined"
REJECTED_FILE = "rejected.jsonl"
REPORT_FILES = ("report.json", "report.html")


def reset_directory(directory: Path) -> None:
    """Remove an earlier attempt's output only, starting with `report.json`, the completion marker."""
    for name in (*REPORT_FILES, REJECTED_FILE):
        (directory / name).unlink(missing_ok=True)
    for name in (KEPT_DIRECTORY, PENDING_DIRECTORY):
        for part in list_parts(directory / name):
            part.unlink()
    (directory / KEPT_DIRECTORY).mkdir(parents=True, exist_ok=True)


def list_parts(directory: Path) -> list[Path]:
    return sorted(directory.glob("[0-9]" * 8 + ".parquet"))


def write_part(directory: Path, index: int, rows: pl.DataFrame) -> None:
    directory.mkdir(exist_ok=True)
    with (directory / f"{index:08}.parquet").open("wb") as file:
        # One row group, or the file's bytes would depend on the number of cores.
        rows.rechunk().write_parquet(file, compression="lz4", statistics=False, row_group_size=len(rows) or 1)


def read_part(part: Path, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(part, columns=columns, glob=False, hive_partitioning=False)


def write_preprocessed(directory: Path, batch_name: str, rows: pl.DataFrame, changes: pl.DataFrame) -> None:
    for name, table in (("changes", changes), ("rows", rows)):
        with write_atomically(directory / f"{batch_name}.{name}") as temporary, temporary.open("wb") as file:
            table.write_parquet(file, compression="lz4", statistics=False)


def is_preprocessed(directory: Path, batch_name: str) -> bool:
    return (directory / f"{batch_name}.rows").exists()


def read_preprocessed(directory: Path, batch_name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    return read_part(directory / f"{batch_name}.rows"), read_part(directory / f"{batch_name}.changes")


def read_kept_tables(directory: Path) -> Iterator[pl.DataFrame]:
    """Yield tables in input order, with `corpus, line, first, second` or `corpus, document, first`."""
    if not (directory / "report.json").is_file():
        raise ThydaError(f"{directory} has no report.json, so cleaning did not finish; run it again")
    check_format_version(directory, read_json(directory / "report.json").get("format"), FORMAT_VERSION)
    return map(read_part, list_parts(directory / KEPT_DIRECTORY))
