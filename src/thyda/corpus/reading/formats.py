"""Choosing a file's reader: from `Source.format`, else from its suffix, else from its content."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from thyda.corpus.naming import get_format_suffix
from thyda.corpus.reading import catalogs, markup, plain, records, tables
from thyda.corpus.reading.streams import File, open_bytes, read_prefix
from thyda.corpus.sources import Source
from thyda.errors import ThydaError

_READERS = {
    "tsv": tables.read_table,
    "csv": tables.read_table,
    "jsonl": records.read_json,
    "json": records.read_json,
    "parquet": records.read_parquet,
    "po": catalogs.read_po,
    "mo": catalogs.read_mo,
    **dict.fromkeys(("xml", "tmx", "xliff", "tei"), markup.read_xml),
}
_SUFFIX_ALIASES = {"tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "gmo": "mo"} | dict.fromkeys(
    ("xlf", "sdlxliff", "mxliff", "mqxliff"), "xliff"
)
_CONTENT_SIGNATURES = {
    "xml": re.compile(r"<(\?xml|!DOCTYPE tmx|tmx|xliff|TEI|dataset)\b"),
    "jsonl": re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:'),
}
_UNSUPPORTED_SUFFIX_HINTS = {
    **dict.fromkeys(("xlsx", "xls", "ods"), "save the sheet as CSV (UTF-8)"),
    **dict.fromkeys(("docx", "doc", "odt", "pdf", "rtf", "html", "htm"), "save it as plain text"),
    **dict.fromkeys(("tar", "tgz", "7z", "rar", "zip"), "extract it and pass its files or directory"),
}


def detect_format(file: File, source: Source) -> str:
    if source.format:
        return source.format
    suffix = get_format_suffix(file.name).lstrip(".")
    if suffix in _UNSUPPORTED_SUFFIX_HINTS:
        raise ThydaError(
            f"{file}: Thyda does not read .{suffix} files here; {_UNSUPPORTED_SUFFIX_HINTS[suffix]}"
        )
    if (suffix_format := _SUFFIX_ALIASES.get(suffix, suffix)) in _READERS:
        return suffix_format
    prefix = read_prefix(file, source.encoding, 1000).lstrip()
    if "\t" in prefix.partition("\n")[0]:
        return "text"
    return next((name for name, signature in _CONTENT_SIGNATURES.items() if signature.match(prefix)), "text")


def read_file(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    file_format = detect_format(file, source)
    with open_bytes(file) as stream:
        if not stream.read(1):
            return iter(())
    if file_format != "text":
        return _READERS[file_format](file, source, languages)
    if len(languages) == 1 and not source.columns:
        return plain.read_text(file, source, languages)
    return tables.read_table(file, source, languages)
