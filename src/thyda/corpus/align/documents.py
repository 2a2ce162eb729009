"""Reading translated documents and segmenting each side into sentences."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from thyda.corpus.naming import parse_language_suffix, strip_language_suffix, strip_text_suffixes
from thyda.corpus.reading import columns, containers, read_batches, records
from thyda.corpus.reading.formats import detect_format
from thyda.corpus.reading.streams import UNDECODABLE_SENTINEL, File, read_full_text
from thyda.corpus.sources import Source
from thyda.errors import ThydaError
from thyda.progress import log_info
from thyda.text.sentences import split_sentences

# Running text, or its sentences.
Text = str | list[str]

_BLANK_LINE = re.compile(r"\n\s*\n")
_SENTENCE_END = re.compile(r"[.!?:…]\W{0,3}$")


@dataclass(frozen=True)
class DocumentSide:
    sentences: list[str]
    ends_paragraph: list[bool]


@dataclass(frozen=True)
class Document:
    id: str
    first: DocumentSide
    second: DocumentSide


@dataclass(frozen=True)
class RawDocument:
    id: str
    texts: Sequence[Text] = ()
    # The location and the reason, if the document is unreadable.
    error: str | None = None

    @property
    def character_count(self) -> int:
        return sum(len(text) if isinstance(text, str) else sum(map(len, text)) for text in self.texts)


def count_characters(source: Source, languages: Sequence[str]) -> int:
    """Count characters in a fast first pass, which also reports unreadable documents early."""
    character_count = 0
    for raw in read_raw_documents(source, languages):
        if raw.error:
            log_info(f"{raw.error}; skipping this document")
        character_count += raw.character_count
    if not character_count:
        raise ThydaError(f"{source} contains no document in {' and '.join(languages)}")
    return character_count


def split_document(raw: RawDocument, languages: Sequence[str], split: bool) -> Document:
    first, second = (
        _segment_side(text, code, split) for text, code in zip(raw.texts, languages, strict=True)
    )
    return Document(raw.id, first, second)


def _segment_side(text: Text, language: str, split: bool) -> DocumentSide:
    if isinstance(text, str) and split:
        paragraphs = [
            split_sentences(_normalize_text(paragraph), language) for paragraph in _split_paragraphs(text)
        ]
    elif isinstance(text, str):
        blocks = ([_normalize_text(line) for line in block.split("\n")] for block in _BLANK_LINE.split(text))
        paragraphs = [list(filter(None, block)) for block in blocks]
    else:
        # Blank items are kept so that sentence indices match the input.
        paragraphs = [[_normalize_text(sentence) for sentence in text]]
    return DocumentSide(
        [sentence for sentences in paragraphs for sentence in sentences],
        [remaining == 1 for sentences in paragraphs for remaining in range(len(sentences), 0, -1)],
    )


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _split_paragraphs(text: str) -> list[str]:
    """Split at every line break, or at blank lines if the text is hard-wrapped."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    # Count the mid-sentence line breaks that precede a lower-case word.
    wrap_count = sum(
        not _SENTENCE_END.search(line[-4:]) and next_line[0].islower() for line, next_line in pairwise(lines)
    )
    is_wrapped = wrap_count > len(lines) / 4 and max(map(len, lines)) <= 120
    return _BLANK_LINE.split(text) if is_wrapped else lines


def read_raw_documents(source: Source, languages: Sequence[str]) -> Iterator[RawDocument]:
    if len(source.paths) == 2 and any(path.is_dir() for path in source.paths):
        groups: Iterator[Sequence[File]] = _pair_directory_files(source.paths, languages)
    elif all((source.paths[0] / code).is_dir() for code in languages):
        groups = _pair_directory_files([source.paths[0] / code for code in languages], languages)
    else:
        groups = containers.iter_file_groups(source, languages)
    for files in groups:
        if len(files) == 2:
            yield _read_file_pair(files, source, languages)
        elif detect_format(files[0], source) in ("json", "jsonl"):
            yield from _read_json_documents(files[0], source, languages)
        elif isinstance(files[0], Path):
            yield from _read_row_documents(source.model_copy(update={"paths": (files[0],)}), languages)
        else:
            raise ThydaError(f"{files[0]} has no counterpart in the other language")


def _pair_directory_files(directories: Sequence[Path], languages: Sequence[str]) -> Iterator[Sequence[File]]:
    if not all(directory.is_dir() for directory in directories):
        raise ThydaError(f"{directories[0]} and {directories[1]} must be two files or two directories")

    def get_stem(name: str) -> str:
        is_tagged = parse_language_suffix(name, languages)
        return strip_language_suffix(name) if is_tagged else strip_text_suffixes(name)

    sides = [
        [(get_stem(name), directory / name) for name in containers.list_files(directory)]
        for directory in directories
    ]
    yield from containers.pair_all_files(*sides)


def _read_file_pair(files: Sequence[File], source: Source, languages: Sequence[str]) -> RawDocument:
    for file in files:
        if (file_format := detect_format(file, source)) not in ("text", "tsv", "csv"):
            raise ThydaError(f"{file} is {file_format}; two files to align must each be plain text")
    texts = [read_full_text(file, source.encoding) for file in files]
    for file, text in zip(files, texts, strict=True):
        if UNDECODABLE_SENTINEL in text:
            line = text.count("\n", 0, text.index(UNDECODABLE_SENTINEL)) + 1
            raise ThydaError(f"{file}, line {line}: invalid bytes; fix them, or specify --encoding")
    names = [parse_language_suffix(file.name, languages) or "" for file in files]
    sample = [[text[start : start + 300] for start in range(0, min(len(text), 9000), 300)] for text in texts]
    indices = columns.select_columns(f"{files[0]} and {files[1]}", names, sample, languages, source.columns)
    return RawDocument(str(files[indices[0]]), [texts[index] for index in indices])


def _read_json_documents(file: File, source: Source, languages: Sequence[str]) -> Iterator[RawDocument]:
    all_records = records.read_json_records(file, source.encoding)
    head = list(islice(all_records, 20))
    keys = records.select_keys(file, head, source, languages) if head else []
    for line, raw, fields in chain(head, all_records):
        texts: list[Any] = [(fields or {}).get(key) for key in keys]
        items = chain.from_iterable(text if isinstance(text, list) else [text] for text in texts)
        if fields is None or UNDECODABLE_SENTINEL in raw:
            yield RawDocument(str(line), error=f"{file}, line {line}: invalid JSON or invalid bytes")
        elif not all(map(records.is_text, items)):
            reason = f"{' and '.join(keys)} must each be text or a list of sentences"
            yield RawDocument(str(line), error=f"{file}, line {line}: {reason}")
        else:
            yield RawDocument(str(fields.get("id", line)), texts)


def _read_row_documents(source: Source, languages: Sequence[str]) -> Iterator[RawDocument]:
    """Read a corpus whose rows are whole documents, such as a table of abstracts."""
    for frame in read_batches(source, languages):
        for line, first, second, problem in frame.iter_rows():
            if problem:
                yield RawDocument(str(line), error=f"{source}, line {line}: {problem}")
            else:
                yield RawDocument(str(line), [first, second])
