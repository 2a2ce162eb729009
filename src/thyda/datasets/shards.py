"""Prepared text with random access by row index, in constant memory, using only the standard library.

A directory holds `shards.json` and shards of tab-separated rows, each with the byte offsets of its rows.
"""

import hashlib
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, count, groupby, islice
from pathlib import Path

from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, write_json

FORMAT = 1
INDEX_FILE = "shards.json"
TERMS_FILE = "terms.json"
# Rows of one document are consecutive. HALLUCINATED lists word indices in a translation.
DOCUMENT, HALLUCINATED = OPTIONAL_COLUMNS = "document", "unsupported"
ROWS_PER_SHARD = 1_000_000
OFFSET = struct.Struct("<Q")
SPAN = struct.Struct("<QQ")

Row = Sequence[str]


def encode_row(row: Row) -> bytes:
    return ("\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in row) + "\n").encode()


def decode_row(line: bytes) -> list[str]:
    return line[:-1].decode().split("\t")


def write_shards(
    directory: Path, columns: Sequence[str], rows: Iterable[Row], corpora: Sequence[tuple[str, int]] = ()
) -> "ShardedDataset":
    """`columns` are language codes, then any of the optional ones, which read as empty where they are absent.

    `corpora` has the name and row count of each corpus. It is read after `rows` is exhausted.
    """
    directory.mkdir(parents=True, exist_ok=True)
    checksum = hashlib.sha256()
    sizes = []
    remaining = iter(rows)
    for shard_index in count():
        if (first_row := next(remaining, None)) is None:
            break
        text_path, offsets_path = _get_shard_paths(directory, shard_index)
        with text_path.open("wb") as text, offsets_path.open("wb") as offsets:
            end = 0
            offsets.write(OFFSET.pack(end))
            for line in map(encode_row, chain([first_row], islice(remaining, ROWS_PER_SHARD - 1))):
                end += text.write(line)
                offsets.write(OFFSET.pack(end))
                checksum.update(line)
            sizes.append(offsets.tell() // OFFSET.size - 1)
    index = {"format": FORMAT, "columns": list(columns), "rows": sizes, "sha256": checksum.hexdigest()}
    write_json(directory / INDEX_FILE, {**index, "corpora": list(corpora) or [("all", sum(sizes))]})
    return ShardedDataset(directory)


def _select_cells(line: bytes, indices: Sequence[int]) -> tuple[str, ...]:
    cells = [*decode_row(line), ""]
    return tuple(cells[index] for index in indices)


def is_prepared(path: Path) -> bool:
    return (path / INDEX_FILE).is_file()


def _get_shard_paths(directory: Path, shard_index: int) -> tuple[Path, Path]:
    return directory / f"{shard_index:05}.tsv", directory / f"{shard_index:05}.offsets"


class ShardedDataset:
    """One or more shard directories, read as one table."""

    def __init__(self, *directories: Path) -> None:
        self.directories = directories
        self._shards: list[tuple[Path, int, list[str]]] = []
        self.checksums: list[str] = []
        sizes = []
        corpora = []
        for directory in directories:
            index = read_json(directory / INDEX_FILE)
            check_format_version(directory, index.get("format"), FORMAT)
            self._shards += [
                (directory, shard_index, index["columns"]) for shard_index in range(len(index["rows"]))
            ]
            self.checksums.append(index["sha256"])
            sizes += index["rows"]
            corpora += index["corpora"]
        ends = accumulate(row_count for _, row_count in corpora)
        self.corpora = [
            (name, range(end - row_count, end)) for (name, row_count), end in zip(corpora, ends, strict=True)
        ]
        self._starts = [0, *accumulate(sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def languages(self) -> list[str]:
        """The languages that every shard has."""
        shard_columns = [columns for _, _, columns in self._shards]
        shared = (
            column
            for first in shard_columns[:1]
            for column in first
            if all(column in other for other in shard_columns)
        )
        return [column for column in shared if column not in OPTIONAL_COLUMNS]

    def iterate_rows(self, *columns: str) -> Iterator[tuple[str, ...]]:
        for shard, (directory, shard_index, _) in enumerate(self._shards):
            indices = self._get_column_indices(shard, columns)
            with _get_shard_paths(directory, shard_index)[0].open("rb") as text:
                yield from (_select_cells(line, indices) for line in text)

    def read(self, rows: Sequence[int], *columns: str) -> list[tuple[str, ...]]:
        """Return `rows` in the given order. The files are read sequentially."""
        cells_by_row = {}
        for shard, shard_rows in groupby(sorted(set(rows)), lambda row: bisect_right(self._starts, row) - 1):
            indices = self._get_column_indices(shard, columns)
            text_path, offsets_path = _get_shard_paths(*self._shards[shard][:2])
            with text_path.open("rb") as text, offsets_path.open("rb") as offsets:
                for row in shard_rows:
                    offsets.seek((row - self._starts[shard]) * OFFSET.size)
                    start, end = SPAN.unpack(offsets.read(SPAN.size))
                    text.seek(start)
                    cells_by_row[row] = _select_cells(text.read(end - start), indices)
        return [cells_by_row[row] for row in rows]

    def read_neighbours(self, rows: Sequence[int], column: str, offsets: range) -> list[list[str]]:
        """For each row, the texts at `offsets` from it that are in the same document."""
        documents = [document for (document,) in self.read(rows, DOCUMENT)]
        neighbours = [
            [row + offset for offset in offsets if not offset or (document and 0 <= row + offset < len(self))]
            for row, document in zip(rows, documents, strict=True)
        ]
        results = iter(self.read(list(chain(*neighbours)), column, DOCUMENT))
        return [
            [
                text
                for text, neighbour_document in islice(results, len(row_neighbours))
                if neighbour_document == document
            ]
            for row_neighbours, document in zip(neighbours, documents, strict=True)
        ]

    def sample_evenly(self, max_rows: int, *columns: str) -> Iterator[tuple[str, ...]]:
        """At most `max_rows` rows, evenly spaced, so that every corpus is represented."""
        row_count = min(max_rows, len(self))
        for start in range(0, row_count, 50_000):
            indices = range(start, min(start + 50_000, row_count))
            yield from self.read([index * len(self) // row_count for index in indices], *columns)

    def read_terms(self, source: str, target: str) -> dict[str, str]:
        """The most likely translations of single words, if the shards were prepared with them."""
        paths = [directory / TERMS_FILE for directory in self.directories]
        return {term[source]: term[target] for path in paths if path.exists() for term in read_json(path)}

    def _get_column_indices(self, shard: int, requested: Sequence[str]) -> list[int]:
        directory, _, columns = self._shards[shard]
        if missing := [column for column in requested if column not in (*columns, *OPTIONAL_COLUMNS)]:
            raise ThydaError(f"{directory} has the columns {', '.join(columns)}, not {missing[0]}")
        return [columns.index(column) if column in columns else -1 for column in requested]
