"""Converting corpora to training shards."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from thyda.corpus.reading import read_batches, validate_source
from thyda.corpus.sources import Source
from thyda.corpus.word_alignment import extract_word_translations
from thyda.datasets.shards import DOCUMENT, TERMS_FILE, ShardedDataset, write_shards
from thyda.errors import ThydaError
from thyda.files import write_json

TERM_SAMPLE_SIZE = 100_000


def write_pairs(
    directory: Path,
    languages: Sequence[str],
    pairs: Iterable[tuple[str, int, str, str]],
    running_text_corpora: Collection[str],
    corpora: Sequence[tuple[str, int]],
) -> ShardedDataset:
    """Write shards of (corpus, line, first, second), and the word translations that augmentation uses.

    In `running_text_corpora`, a document is a range of consecutive lines with none missing.
    """
    if running_text_corpora:
        corpus_indices = {
            name: corpus_index for corpus_index, name in enumerate(sorted(running_text_corpora))
        }
        rows = (
            (first, second, f"{corpus_indices[corpus]}.{line - index}" if corpus in corpus_indices else "")
            for index, (corpus, line, first, second) in enumerate(pairs)
        )
        shards = write_shards(directory, [*languages, DOCUMENT], rows, corpora)
    else:
        shards = write_shards(directory, languages, (pair[2:] for pair in pairs), corpora)
    sample = [(first, second) for first, second in shards.sample_evenly(TERM_SAMPLE_SIZE, *languages)]
    terms = extract_word_translations(sample) if sample else []
    write_json(directory / TERMS_FILE, [dict(zip(languages, term, strict=True)) for term in terms])
    return shards


def write_corpora(sources: Sequence[Source], languages: Sequence[str], directory: Path) -> ShardedDataset:
    """Write shards of clean corpora, unfiltered: pairs for two languages, or sentences for one."""
    for source in sources:
        validate_source(source, languages)
    corpora: list[tuple[str, int]] = []
    frames = _read_frames(sources, languages, corpora)
    if len(languages) == 2:
        pairs = (
            (sources[corpus_index].label, line, first, second)
            for corpus_index, frame in frames
            for line, first, second in frame.select("line", *languages).iter_rows()
        )
        return write_pairs(directory, languages, pairs, get_running_text_corpora(sources), corpora)
    rows = (
        (sentence, f"{corpus_index}.{document}")
        for corpus_index, frame in frames
        for sentence, document in frame.select(*languages, DOCUMENT).iter_rows()
    )
    return write_shards(directory, [*languages, DOCUMENT], rows, corpora)


def get_running_text_corpora(sources: Sequence[Source]) -> set[str]:
    return {source.label for source in sources if source.running_text}


def _read_frames(
    sources: Sequence[Source], languages: Sequence[str], corpora: list[tuple[str, int]]
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield (corpus index, frame). Appends each corpus's name and row count to `corpora` when it ends."""
    for corpus_index, source in enumerate(sources):
        row_count = 0
        for frame in read_batches(source, languages):
            for line, problem in frame.drop_nulls("problem").select("line", "problem").head(1).iter_rows():
                raise ThydaError(f"{source}, line {line}: {problem}; run it through thyda clean first")
            row_count += len(frame)
            yield corpus_index, frame
        corpora.append((source.label, row_count))
