"""Reading formats with named fields: JSON Lines, JSON and Parquet."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from thyda.corpus.naming import COMPRESSION_SUFFIXES
from thyda.corpus.reading import columns
from thyda.corpus.reading.rows import BATCH_ROWS, Row, batch_rows, mark_invalid_rows
from thyda.corpus.reading.streams import File, open_bytes, read_full_text, read_line_batches
from thyda.corpus.sources import Source
from thyda.errors import ThydaError
from thyda.text.tables import SAMPLE_ROWS


class Record(NamedTuple):
    line: int
    raw: str
    # None if the line is not JSON.
    fields: dict[str, Any] | None


def read_json_records(file: File, encoding: str | None) -> Iterator[Record]:
    """Yield the lines of JSON Lines, or the items of one JSON value. Nested keys become `a.b`."""
    lines = (
        (number, line)
        for number, line in enumerate(chain.from_iterable(read_line_batches(file, encoding)), 1)
        if line.strip()
    )
    head = list(islice(lines, 2))
    if not head:
        return
    first_line = head[0][1].lstrip()
    is_array = first_line.startswith("[") and first_line[1:].lstrip().startswith(("{", "[", "]"))
    if is_array or first_line.rstrip() in ("[", "{") or (len(head) == 1 and first_line.startswith("{")):
        try:
            root = json.loads(read_full_text(file, encoding))
        except (ValueError, RecursionError) as error:
            raise ThydaError(f"{file} is neither JSON nor JSON Lines: {error}") from None
        for number, item in enumerate(_extract_items(root), 1):
            yield Record(number, json.dumps(item, ensure_ascii=False), _flatten_fields(item))
        return
    for number, line in chain(head, lines):
        try:
            yield Record(number, line, _flatten_fields(json.loads(line)))
        except (ValueError, RecursionError):
            yield Record(number, line, None)


def _extract_items(root: Any) -> list[Any]:
    """Return the items of an array, or of a wrapped one such as {"data": [...]}, else `[root]`."""
    if isinstance(root, list):
        return root
    arrays = [value for value in root.values() if isinstance(value, list) and value]
    return arrays[0] if len(arrays) == 1 and isinstance(arrays[0][0], dict) else [root]


def _flatten_fields(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(number): item for number, item in enumerate(value, 1)}
    if not isinstance(value, dict):
        return {"text": value}
    fields: dict[str, Any] = {}
    for key, item in value.items():
        if isinstance(item, dict):
            fields |= {f"{key}.{nested_key}".lower(): text for nested_key, text in item.items()}
        else:
            fields[key.strip().lower()] = item
    return fields


def select_keys(file: File, head: Sequence[Record], source: Source, languages: Sequence[str]) -> list[str]:
    objects = [record.fields for record in head if record.fields is not None]
    if not objects:
        raise ThydaError(f"{file}, line {head[0].line}: the line is not JSON: {head[0].raw[:80]!r}")
    names = list(dict.fromkeys(chain.from_iterable(objects)))
    sample = [[_to_sample_text(fields.get(name)) for fields in objects] for name in names]
    return [names[index] for index in columns.select_columns(file, names, sample, languages, source.columns)]


def _to_sample_text(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return " ".join(item for item in items[:10] if isinstance(item, str))


def is_text(value: Any) -> bool:
    """Whether `value` is a string without lone surrogates, which JSON escapes can produce."""
    if not isinstance(value, str):
        return False
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True


def read_json(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    records = read_json_records(file, source.encoding)
    head = list(islice(records, SAMPLE_ROWS))
    if head:
        keys = select_keys(file, head, source, languages)
        yield from batch_rows((_build_row(record, keys) for record in chain(head, records)), languages)


def _build_row(record: Record, keys: list[str]) -> Row:
    problem = "invalid JSON"
    if record.fields is not None:
        texts = [record.fields.get(key) for key in keys]
        if len(keys) == 1 and isinstance(texts[0], list) and all(map(is_text, texts[0])):
            texts = ["\n".join(texts[0])]
        texts = [str(text) if type(text) in (int, float) else text for text in texts]
        if all(map(is_text, texts)):
            return Row(record.line, list(map(str, texts)), document=record.line - 1)
        problem = "missing text" if None in texts else "not text"
    return Row(record.line, [record.raw.encode(errors="backslashreplace").decode()], problem, record.line - 1)


def read_parquet(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    try:
        if isinstance(file, Path) and file.suffix.lower() not in COMPRESSION_SUFFIXES:
            table = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        else:
            with open_bytes(file) as stream:
                table = pl.scan_parquet(stream.read())
        struct_columns = [
            name for name, dtype in table.collect_schema().items() if isinstance(dtype, pl.Struct)
        ]
        table = table.unnest(struct_columns, separator=".") if struct_columns else table
        head = table.head(SAMPLE_ROWS).collect()
        sample = [[_to_sample_text(value) for value in column.to_list()] for column in head]
        indices = columns.select_columns(file, head.columns, sample, languages, source.columns)
        texts = (
            pl.nth(index).cast(pl.String).alias(code) for index, code in zip(indices, languages, strict=True)
        )
        table = table.select(texts).with_row_index("line", 1).cast({"line": pl.Int64})
        raw = pl.concat_str(pl.col(languages).fill_null(""), separator="\t")
        problem = pl.when(pl.any_horizontal(pl.col(languages).is_null())).then(pl.lit("missing text"))
        for frame in table.collect_batches(chunk_size=BATCH_ROWS):
            yield mark_invalid_rows(frame, languages, raw, problem)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise ThydaError(f"{file} cannot be read as Parquet text: {reason}") from None
