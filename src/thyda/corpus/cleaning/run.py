"""The cleaning pipeline, batch by batch: normalize, filter, deduplicate, then score adequacy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType

import polars as pl

from thyda.corpus.cleaning import adequacy, store
from thyda.corpus.cleaning.deduplication import Deduplicator, mark_rejected_rows
from thyda.corpus.cleaning.filters import FilterChain
from thyda.corpus.cleaning.normalizers import NormalizerChain
from thyda.corpus.cleaning.report import CleanReport, CorpusReport, update_rule_stats
from thyda.corpus.cleaning.rows import TEXT_COLUMNS, Side
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.reading import read_batches
from thyda.corpus.sources import Source
from thyda.errors import ThydaError
from thyda.files import write_atomically
from thyda.partitions import WorkerPartition
from thyda.progress import track_progress
from thyda.text.sentences import CANDIDATE_BOUNDARY, split_sentences
from thyda.text.similarity import Embedder

# Polars spreads each batch over the cores as well, so more batches at once would only cost memory.
_MAX_CONCURRENT_BATCHES = 8


def clean(
    sources: Sequence[Source],
    languages: Sequence[str],
    directory: Path,
    settings: CleanSettings,
    held_out: Mapping[str, Iterable[str]] = MappingProxyType({}),
    embed: Embedder | None = None,
) -> CleanReport:
    """Clean pairs (two languages) or monolingual text (one) into `directory`, which `kept_rows` reads.

    `held_out` gives, by language, the development and test sentences whose overlap is removed.
    `embed` computes the embeddings of `settings.adequacy.encoder`, which this layer cannot load.
    """
    if bool(embed) != bool(settings.get_encoder(languages)):
        raise ThydaError(
            "embed is required exactly when pairs are cleaned with adequacy.encoder set, "
            f"got embed={embed!r} and adequacy.encoder={settings.adequacy.encoder}"
        )
    pipeline = _CleaningPipeline(sources, languages, settings)
    scores_adequacy = len(languages) == 2 and settings.adequacy.enabled
    model = adequacy.load_model(settings.adequacy, languages) if scores_adequacy else None
    pipeline.add_held_out(held_out)
    store.reset_directory(directory)
    batches = pipeline.apply_rules(directory / store.PREPROCESSED_DIRECTORY)
    if scores_adequacy:
        batches = pipeline.apply_adequacy_filter(batches, directory / store.PENDING_DIRECTORY, model, embed)
    with (
        write_atomically(directory / store.REJECTED_FILE) as temporary,
        temporary.open("wb") as rejected_file,
    ):
        for index, rows in enumerate(batches):
            kept, rejected = pipeline.split_batch(rows)
            store.write_part(directory / store.KEPT_DIRECTORY, index, kept)
            rejected.write_ndjson(rejected_file)
    pipeline.report.save(directory)
    return pipeline.report


def kept_rows(directory: Path) -> Iterator[tuple[str, ...]]:
    """Yield the kept rows in input order: (corpus, first, second) or (corpus, document number, sentence)."""
    for table in store.read_kept_tables(directory):
        columns = table.drop("line", strict=False)
        yield from zip(*(column.cast(pl.String).to_list() for column in columns), strict=True)


def read_kept_lines(directory: Path) -> Iterator[tuple[str, int, str, str]]:
    """Yield the kept pairs in input order: (corpus, line, first, second)."""
    for table in store.read_kept_tables(directory):
        yield from zip(*(column.to_list() for column in table), strict=True)


def preprocess_partition(
    sources: Sequence[Source],
    languages: Sequence[str],
    directory: Path,
    settings: CleanSettings,
    held_out: Mapping[str, Iterable[str]],
    partition: WorkerPartition,
) -> None:
    """Normalize and filter the batches of `partition`, and store the results for `clean` to reuse."""
    pipeline = _CleaningPipeline(sources, languages, settings)
    pipeline.add_held_out(held_out)
    pipeline.store_preprocessed(directory / store.PREPROCESSED_DIRECTORY, partition)


class _CleaningPipeline:
    """One run. A batch has `corpus` (an index), `line`, `reason`, and each side both raw and normalized."""

    def __init__(self, sources: Sequence[Source], languages: Sequence[str], settings: CleanSettings) -> None:
        for rule in (*settings.replace, *settings.reject):
            # A recipe's rules are also applied to monolingual text, where any one language may be absent.
            if len(languages) == 2 and rule.language not in (None, *languages):
                raise ThydaError(f"rule '{rule.name}' is for {rule.language}, not {' or '.join(languages)}")
        self._sources = sources
        self._languages = languages
        self._settings = settings
        self._sides = Side.from_codes(languages)
        self._raw_columns = {
            f"{side.column}_as_read": code for side, code in zip(self._sides, languages, strict=True)
        }
        self._normalizer_chain = NormalizerChain(settings, self._sides)
        self._filter_chain = FilterChain(settings, self._sides)
        self._deduplicator = Deduplicator(settings, self._sides)
        corpora = [CorpusReport(source.label) for source in sources]
        self.report = CleanReport(list(languages), corpora, settings.model_dump(mode="json"))

    def add_held_out(self, sentences: Mapping[str, Iterable[str]]) -> None:
        for side, code in zip(self._sides, self._languages, strict=True):
            if texts := list(sentences.get(code, ())):
                # A line of several sentences may occur in a corpus whole or split.
                multi_sentence = pl.Series(texts).filter(pl.Series(texts).str.contains(CANDIDATE_BOUNDARY))
                texts += [sentence for text in multi_sentence for sentence in split_sentences(text, code)]
                column = pl.Series(side.column, texts).str.normalize("NFC")
                rows = column.to_frame().with_columns(**{side.other_column or "other": pl.lit("")})
                normalized, _ = self._normalizer_chain(rows.with_row_index("row"))
                self._deduplicator.add_held_out(side, normalized)

    def store_preprocessed(self, directory: Path, partition: WorkerPartition) -> None:
        def process_batch(batch: tuple[str, pl.DataFrame]) -> int:
            name, rows = batch
            if not store.is_preprocessed(directory, name):
                store.write_preprocessed(directory, name, *self._preprocess_batch(rows))
            return len(rows)

        owned_batches = (
            batch for index, batch in enumerate(self._read_batches()) if partition.owns_shard(index)
        )
        with track_progress("Cleaning", None, unit="rows") as advance:
            for row_count in _map_parallel(process_batch, owned_batches):
                advance(row_count)

    def _read_batches(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield each batch with a name that identifies its corpus and row range."""
        for corpus, source in enumerate(self._sources):
            offset = 0
            for index, rows in enumerate(read_batches(source, self._languages)):
                renamed = rows.rename(dict(zip(self._languages, TEXT_COLUMNS, strict=False)))
                yield f"{corpus}-{index}-{offset}-{len(rows)}", renamed.with_columns(corpus=corpus)
                offset += len(rows)

    def apply_rules(self, directory: Path) -> Iterator[pl.DataFrame]:
        def process_batch(batch: tuple[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
            name, rows = batch
            if store.is_preprocessed(directory, name):
                return store.read_preprocessed(directory, name)
            return self._preprocess_batch(rows)

        with track_progress("Cleaning", None, unit="rows") as advance:
            for rows, changes in _map_parallel(process_batch, self._read_batches()):
                update_rule_stats(self.report.corpora[rows["corpus"][0]].repaired, changes)
                yield self._deduplicator.reject_duplicates(rows)
                advance(len(rows))

    def _preprocess_batch(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        texts = [side.text.fill_null("") for side in self._sides]
        rows = rows.with_row_index("row").with_columns(
            *texts,
            *(text.alias(name) for text, name in zip(texts, self._raw_columns, strict=True)),
            reason=pl.when(pl.col("problem").is_not_null()).then(pl.lit("unreadable")),
        )
        rows, changes = self._normalizer_chain(rows.rechunk())
        changes = changes.filter(rows["problem"].is_null()[changes["row"]])
        changes = changes.unique(["rule", "row"], keep="first", maintain_order=True)
        changes = changes.select("rule", rows["line"][changes["row"]], "before", "after")
        return self._deduplicator.add_hashes(self._filter_chain(rows)), changes

    def apply_adequacy_filter(
        self,
        batches: Iterable[pl.DataFrame],
        pending_directory: Path,
        model: adequacy.ScoringModel | None,
        embed: Embedder | None,
    ) -> Iterator[pl.DataFrame]:
        """Spill all batches to `pending_directory` first, since calibration needs the whole corpus."""
        for index, rows in enumerate(batches):
            store.write_part(pending_directory, index, rows)
        parts = store.list_parts(pending_directory)

        def iter_kept_pairs() -> Iterator[pl.DataFrame]:
            for part in parts:
                rows = store.read_part(part, [*TEXT_COLUMNS, "reason"])
                yield rows.filter(pl.col("reason").is_null()).drop("reason")

        adequacy_filter = None
        try:
            adequacy_filter = adequacy.calibrate_filter(
                iter_kept_pairs, self._settings.adequacy, model, embed
            )
            self.report.notes.append(
                f"Adequacy rejects {adequacy_filter.mismatch_recall:.0%} of deliberately mismatched pairs."
            )
        except adequacy.CalibrationError as error:
            self.report.notes.append(f"Adequacy was not scored: {error}.")

        def filter_part(part: Path) -> pl.DataFrame:
            rows = store.read_part(part)
            part.unlink()
            return mark_rejected_rows(rows, adequacy_filter(rows), "adequacy") if adequacy_filter else rows

        def filter_part_in_chunks(part: Path, advance: Callable[[float], None]) -> pl.DataFrame:
            assert adequacy_filter
            rows = store.read_part(part)
            part.unlink()
            masks = []
            for chunk in rows.iter_slices(adequacy.ENCODER_STEP_ROWS):
                masks.append(adequacy_filter(chunk))
                advance(len(chunk) / len(rows))
            return mark_rejected_rows(rows, pl.concat(masks), "adequacy")

        with track_progress("Scoring adequacy", len(parts)) as advance:
            if embed and adequacy_filter:
                yield from (filter_part_in_chunks(part, advance) for part in parts)
            else:
                # A translation model already uses every core.
                for rows in map(filter_part, parts) if model else _map_parallel(filter_part, parts):
                    yield rows
                    advance(1)
        with suppress(OSError):
            pending_directory.rmdir()

    def split_batch(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Add a batch to the report, and return the stored columns of its kept and its rejected rows."""
        corpus = self.report.corpora[rows["corpus"][0]]
        rows = rows.with_columns(corpus=pl.lit(corpus.name))
        kept = rows.filter(pl.col("reason").is_null())
        rejected = rows.filter(pl.col("reason").is_not_null())
        corpus.rows += len(rows)
        corpus.kept += len(kept)
        update_rule_stats(corpus.rejected, rejected.select("reason", "line", *self._raw_columns))
        kept_columns = ("line", *TEXT_COLUMNS) if len(self._sides) == 2 else ("document", TEXT_COLUMNS[0])
        rejected = rejected.select("corpus", "line", "reason", "problem", *self._raw_columns).rename(
            self._raw_columns
        )
        return kept.select("corpus", *kept_columns), rejected


def _map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Map `function` over `items` on threads, preserving order and bounding the items in memory."""
    worker_count = min(pl.thread_pool_size(), _MAX_CONCURRENT_BATCHES)
    with ThreadPoolExecutor(worker_count) as pool:
        futures: deque[Future[Result]] = deque()
        for item in items:
            futures.append(pool.submit(function, item))
            if len(futures) > worker_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
