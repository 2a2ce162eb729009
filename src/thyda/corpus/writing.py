"""Writing corpora in formats that round-trip through the readers."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import batched, chain, islice
from pathlib import Path
from typing import IO, Any

from thyda.corpus.naming import get_format_suffix
from thyda.corpus.reading.streams import open_zstd
from thyda.corpus.reading.tables import FORMULA_PATTERNS, detect_corpus_layout
from thyda.errors import ThydaError
from thyda.files import write_atomically
from thyda.text.tables import SAMPLE_ROWS

Rows = Iterable[Sequence[str]]
ROWS_PER_WRITE = 20_000

_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    # An empty name and a zero mtime make the output reproducible.
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb", preset=2),  # noqa: SIM115
    ".zst": lambda file: open_zstd(file, "wb"),
}
_READ_ONLY_SUFFIXES = (".po", ".mo", ".xlf", ".xliff", ".xml", ".json", ".zip", ".xlsx", ".xls", ".ods")


def check_writable(path: Path) -> None:
    """Raise ThydaError if the suffix of `path` names a format that cannot be written."""
    if get_format_suffix(path.name) in _READ_ONLY_SUFFIXES:
        raise ThydaError(f"cannot write {path}; end its name in .tsv, .txt, .csv, .jsonl, .tmx or .parquet")


def write_rows(path: Path, languages: Sequence[str], rows: Rows) -> None:
    """Atomically write `rows`, with one text per language. The suffixes select format and compression."""
    check_writable(path)
    writers: dict[str, Callable[[IO[bytes], Sequence[str], Rows], None]]
    writers = {
        ".tsv": _write_tsv,
        ".csv": _write_csv,
        ".jsonl": _write_jsonl,
        ".tmx": _write_tmx,
        ".parquet": _write_parquet,
    }
    suffix = get_format_suffix(path.name)
    writer = writers.get(suffix, _write_lines if len(languages) == 1 else _write_tsv)
    if suffix in FORMULA_PATTERNS:
        is_formula = re.compile(FORMULA_PATTERNS[suffix]).match
        rows = ([f"'{cell}" if is_formula(cell) else cell for cell in row] for row in rows)
    with open_output(path) as file:
        try:
            writer(file, languages, rows)
        except _UnwritableError as error:
            raise ThydaError(f"{path}: {error}; write .jsonl or .parquet instead") from None


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for an atomic write, compressed according to its suffix."""
    compressor = _COMPRESSORS.get(path.suffix.lower(), nullcontext)
    with write_atomically(path) as temporary, temporary.open("wb") as raw_file, compressor(raw_file) as file:
        yield file


class _UnwritableError(Exception):
    """The output format cannot represent a text."""


def _write_tsv(file: IO[bytes], languages: Sequence[str], rows: Rows) -> None:
    remaining = iter(rows)
    head = list(islice(remaining, SAMPLE_ROWS))
    rows = chain(head, remaining)
    # If the reader would detect a header or quoting in the data, write a real one to disambiguate.
    layout = detect_corpus_layout(["\t".join(row) for row in head], languages)
    if layout.is_quoted:
        _write_quoted(file, languages, rows, "\t")
    else:
        _write_lines(file, languages, chain([languages], rows) if layout.header_line else rows)


def _write_lines(file: IO[bytes], languages: Sequence[str], rows: Rows) -> None:
    for chunk in batched(rows, ROWS_PER_WRITE):
        text = "\n".join(map("\t".join, chunk)) + "\n"
        has_extra_tabs = len(languages) > 1 and text.count("\t") != len(chunk) * (len(languages) - 1)
        if has_extra_tabs or text.count("\n") != len(chunk) or "\r\n" in text:
            invalid_cell = next(
                (cell for row in chunk for cell in row if set(cell) & set("\t\n\r")), chunk[0]
            )
            raise _UnwritableError(f"a line cannot contain the tab or line break in {invalid_cell[:80]!r}")
        file.write(text.encode())


def _write_csv(file: IO[bytes], languages: Sequence[str], rows: Rows) -> None:
    _write_quoted(file, languages, rows, ",")


def _write_quoted(file: IO[bytes], languages: Sequence[str], rows: Rows, separator: str) -> None:
    for chunk in batched(chain([languages], rows), ROWS_PER_WRITE):
        text = io.StringIO()
        csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(chunk)
        file.write(text.getvalue().encode())


def _write_jsonl(file: IO[bytes], languages: Sequence[str], rows: Rows) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for chunk in batched(rows, ROWS_PER_WRITE):
        file.write("".join(encode(dict(zip(languages, row, strict=True))) + "\n" for row in chunk).encode())


def _write_parquet(file: IO[bytes], languages: Sequence[str], rows: Rows) -> None:
    import polars as pl
    from polars.io.plugins import register_io_source

    schema = dict.fromkeys(languages, pl.String)

    def iter_frames(*_: object) -> Iterator[pl.DataFrame]:
        return (pl.DataFrame(list(chunk), schema, orient="row") for chunk in batched(rows, ROWS_PER_WRITE))

    register_io_source(iter_frames, schema=schema).sink_parquet(file)


def _write_tmx(file: IO[bytes], languages: Sequence[str], rows: Rows) -> None:
    from lxml import etree

    header = {
        "creationtool": "Thyda",
        "creationtoolversion": "1",
        "segtype": "sentence",
        "o-tmf": "Thyda",
        "adminlang": "en",
        "srclang": languages[0],
        "datatype": "plaintext",
    }
    with etree.xmlfile(file, encoding="utf-8") as xml:
        xml.write_declaration()
        with xml.element("tmx", version="1.4"):
            xml.write(etree.Element("header", header))
            with xml.element("body"):
                for row in rows:
                    unit = etree.Element("tu")
                    for code, text in zip(languages, row, strict=True):
                        variant = etree.SubElement(unit, "tuv")
                        variant.set("{http://www.w3.org/XML/1998/namespace}lang", code)
                        try:
                            etree.SubElement(variant, "seg").text = text
                        except ValueError:
                            raise _UnwritableError(
                                f"XML cannot represent a character in {text[:80]!r}"
                            ) from None
                    xml.write("\n", unit)
