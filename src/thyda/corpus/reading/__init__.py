"""Reading a corpus in any supported format as batches of rows."""

from collections.abc import Iterator, Sequence

import polars as pl

from thyda.corpus.reading import containers, formats, plain
from thyda.corpus.reading.rows import mark_invalid_rows
from thyda.corpus.reading.streams import UNDECODABLE_SENTINEL, File
from thyda.corpus.sources import Source, fetch_source
from thyda.errors import ThydaError
from thyda.text.sentences import CANDIDATE_BOUNDARY, split_sentences


def read_batches(source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Stream a corpus as frames of `line`, a column per language, `problem` and, if monolingual, `document`.

    An invalid row has a `problem` and its raw text in the first language's column. Blank lines are skipped.
    """
    source = resolve_local_source(source, languages)
    next_document = 0
    for files in containers.iter_file_groups(source, languages):
        first_document = next_document
        for frame in _read_files(files, source, languages):
            if frame.is_empty():
                continue
            frame = _normalize_nfc(_mark_undecodable_rows(frame, languages), languages)
            if len(languages) == 2:
                yield frame.select("line", *languages, "problem")
                continue
            document = frame.get_column("document", default=frame["line"] - 1) + first_document
            next_document = document[-1] + 1
            frame = frame.select("line", *languages, "problem", document=document)
            yield _split_sentence_rows(frame, languages[0]) if source.split else frame


def read_pairs(source: Source, languages: Sequence[str]) -> list[tuple[str, str]]:
    """Return every pair of a validation or test set. An invalid row or an empty side is an error."""
    if len(languages) != 2:
        raise ThydaError(f"{source}: reading pairs requires two languages, got {len(languages)}")
    pairs: list[tuple[str, str]] = []
    # Read everything first: unequal line counts are detected last, but are the more informative error.
    for frame in list(read_batches(source, languages)):
        for line, raw, _, problem in frame.drop_nulls("problem").head(1).iter_rows():
            raise ThydaError(f"{source}, line {line}: {problem}: {raw[:80]!r}")
        for code in languages:
            for line in frame.filter(~pl.col(code).str.contains(r"\S"))["line"].head(1):
                raise ThydaError(f"{source}, line {line}: the {code} side is empty")
        pairs += frame.select(languages).rows()
    if not pairs:
        raise _make_empty_error(source, languages)
    return pairs


def validate_source(source: Source, languages: Sequence[str]) -> None:
    """Raise ThydaError if the corpus is missing, empty, unreadable or misaligned."""
    source = resolve_local_source(source, languages)
    for files in containers.iter_file_groups(source, languages):
        if len(files) == 2:
            plain.check_equal_length(files, source.encoding)
    first_invalid = None
    for frame in read_batches(source.model_copy(update={"split": False}), languages):
        if frame["problem"].null_count():
            return
        first_invalid = first_invalid or frame.row(0, named=True)
    if first_invalid:
        raise ThydaError(
            f"{source} has no readable row; line {first_invalid['line']}: {first_invalid['problem']}"
        )
    raise _make_empty_error(source, languages)


def _make_empty_error(source: Source, languages: Sequence[str]) -> ThydaError:
    return ThydaError(f"{source} is empty: it contains no {' and '.join(languages)} text")


def resolve_local_source(source: Source, languages: Sequence[str]) -> Source:
    """Validate `source` against `languages`, and return it with local paths."""
    if len(languages) not in (1, 2) or len(set(languages)) < len(languages):
        raise ThydaError(f"expected one language or two different ones, got {' '.join(languages) or 'none'}")
    if source.columns and not len(source.columns) == len(set(source.columns)) == len(languages):
        raise ThydaError(
            f"{source}: columns must name a different column for each of {' and '.join(languages)}, "
            f"got {list(source.columns)}"
        )
    source = fetch_source(source, languages)
    if len(source.paths) > len(languages):
        raise ThydaError(
            f"{source} are two aligned files, which require two languages, got only {languages[0]}"
        )
    return source


def _read_files(files: Sequence[File], source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    if len(files) == 2:
        return plain.read_aligned(files, source, languages)
    return formats.read_file(files[0], source, languages)


def _mark_undecodable_rows(frame: pl.DataFrame, languages: Sequence[str]) -> pl.DataFrame:
    is_undecodable = pl.any_horizontal(pl.col(languages).str.contains(UNDECODABLE_SENTINEL, literal=True))
    if not frame.select(is_undecodable.any()).item():
        return frame
    is_valid = pl.col("problem").is_null()
    raw = pl.when(is_valid).then(pl.concat_str(languages, separator="\t")).otherwise(pl.col(languages[0]))
    frame = frame.with_columns(raw_text=raw.str.replace_all(UNDECODABLE_SENTINEL, ""))
    problem = pl.when(is_undecodable).then(pl.lit("invalid bytes")).otherwise(pl.col("problem"))
    return mark_invalid_rows(frame, languages, pl.col("raw_text"), problem)


def _normalize_nfc(frame: pl.DataFrame, languages: Sequence[str]) -> pl.DataFrame:
    """Normalize only the rows that contain a combining accent, because normalization is slow."""
    for code in languages:
        # In UTF-8 every combining accent starts with one of two bytes, which is faster to search for.
        encoded = frame[code].cast(pl.Binary).bin
        indices = (encoded.contains(b"\xcc") | encoded.contains(b"\xcd")).arg_true()
        if len(indices):
            composed = frame[code].gather(indices).str.normalize("NFC")
            frame = frame.with_columns(frame[code].clone().scatter(indices, composed))
    return frame


def _split_sentence_rows(frame: pl.DataFrame, code: str) -> pl.DataFrame:
    """Expand each row to one row per sentence. An embedded line break, as in JSON, ends a paragraph."""
    may_split = pl.col(code).str.contains(f"{CANDIDATE_BOUNDARY}|\n") & pl.col("problem").is_null()
    frame = frame.with_row_index("position").with_columns(may_split=may_split)
    paragraphs = frame.filter("may_split")
    if len(paragraphs):
        sentences = [split_sentences(text.replace("\n", "\n\n"), code) or [""] for text in paragraphs[code]]
        indices = [index for index, group in enumerate(sentences) for _ in group]
        texts = pl.Series(code, [sentence for group in sentences for sentence in group])
        parts = [frame.filter(~pl.col("may_split")), paragraphs[indices].with_columns(texts)]
        frame = pl.concat(parts).sort("position", maintain_order=True)
    return frame.drop("position", "may_split")
