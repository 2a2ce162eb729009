"""Translating monolingual text into synthetic pairs, one resumable shard at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from thyda.config.synthetic import BacktranslationConfig
from thyda.datasets.chunks import TextChunk
from thyda.datasets.permutation import derive_seed
from thyda.datasets.sampling import sample_chunks
from thyda.datasets.shards import DOCUMENT, HALLUCINATED, ShardedDataset, decode_row, encode_row
from thyda.devices import MachineConfig
from thyda.files import write_atomically
from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.partitions import ALL_SHARDS, WorkerPartition
from thyda.progress import track_progress
from thyda.synthetic.engine_selection import GeneratorLoader
from thyda.synthetic.filtering import Pair, detect_hallucinated_words, filter_by_score, select_most_similar
from thyda.synthetic.selection import select_by_feature_decay
from thyda.text.codec import Direction
from thyda.text.similarity import Embedder
from thyda.text.special_tokens import STRIP_INLINE_TOKENS


class _SyntheticPair(NamedTuple):
    # Indices within the shard.
    passage_index: int
    sentence_index: int
    pair: Pair


@dataclass(frozen=True)
class Backtranslator:
    load_generator: GeneratorLoader
    text: ShardedDataset
    direction: Direction
    settings: BacktranslationConfig
    # The directory of generated shards. Existing ones are reused.
    scratch: Path
    seed: int = 1
    # For `select = "hard words"`.
    difficulty: Mapping[str, float] | None = None
    # From `build_embedder`. With it, `keep` ranks pairs by similarity.
    embed: Embedder | None = None

    @property
    def columns(self) -> list[str]:
        optional = {DOCUMENT: self.settings.passage > 1, HALLUCINATED: self.settings.truncate_loss}
        return [*self.direction, *(column for column, is_enabled in optional.items() if is_enabled)]

    def generate_shards(self, label: str = "", partition: WorkerPartition = ALL_SHARDS) -> None:
        """Write the shards of `partition` to `scratch`. A non-empty `label` shows a progress bar."""
        chunks, selected_fraction = self._sample_candidates()
        shard_indices = [index for index in range(len(chunks)) if partition.owns_shard(index)]
        sizes = {index: round(len(chunks[index].positions) * selected_fraction) for index in shard_indices}
        completed_count = sum(size for index, size in sizes.items() if self._get_shard_path(index).exists())
        is_sampling = self.settings.method == "sampling"
        generator = None
        with track_progress(label, sum(sizes.values()), completed_count, bool(label), "sentences") as advance:
            for index in shard_indices:
                if self._get_shard_path(index).exists():
                    continue
                # CTranslate2 seeds its RNG when a thread starts, so each sampled shard needs a new engine.
                if generator is None or is_sampling:
                    generator = self.load_generator(derive_seed(self.seed, index) if is_sampling else None)
                passages = chunks[index].read_passages(self.direction.source)
                if selected_fraction < 1:
                    passages = select_by_feature_decay(passages, selected_fraction, self.difficulty)
                rows = self._build_rows(generator, self._translate_and_filter(generator, passages), index)
                with write_atomically(self._get_shard_path(index)) as temporary:
                    temporary.write_bytes(b"".join(map(encode_row, rows)))
                advance(sizes[index])

    def iterate_rows(self, label: str = "") -> Iterator[list[str]]:
        """Yield a row of `columns` for each sentence, except overlong sources and filtered pairs."""
        self.generate_shards(label)
        for index in range(len(self._sample_candidates()[0])):
            with self._get_shard_path(index).open("rb") as shard:
                yield from map(decode_row, shard)

    def _get_shard_path(self, index: int) -> Path:
        return self.scratch / f"{index:06}.tsv"

    def _sample_candidates(self) -> tuple[list[TextChunk], float]:
        """The candidate chunks, and the fraction of their sentences to select."""
        settings = self.settings
        if settings.select == "random" or not settings.sentences:
            return sample_chunks(self.text, settings, self.seed), 1
        scaled = {name: getattr(settings, name) * settings.candidates for name in ("sentences", "shard_rows")}
        chunks = sample_chunks(
            self.text, settings.model_copy(update=scaled), self.seed, settings.select == "variety"
        )
        return chunks, min(1, settings.sentences / max(1, sum(len(chunk.positions) for chunk in chunks)))

    def _translate_and_filter(
        self, generator: SequenceGenerator, passages: Sequence[list[str]]
    ) -> list[_SyntheticPair]:
        settings = self.settings
        direction = self.direction
        sentences = list(chain(*passages))
        passage_indices = [index for index, passage in enumerate(passages) for _ in passage]
        sources = generator.encode_sources(sentences, direction)
        max_source_tokens = generator.get_max_source_tokens(direction)
        valid_indices = [index for index, source in enumerate(sources) if len(source) <= max_source_tokens]
        search = DecodingOptions(settings.beam, sample=settings.method == "sampling")
        outputs = generator.generate([sources[index] for index in valid_indices], direction, search)
        candidates = []
        for index, output in zip(valid_indices, outputs, strict=True):
            pair = (
                sentences[index],
                " ".join(generator.sequence_encoder.decode(output).translate(STRIP_INLINE_TOKENS).split()),
            )
            if _is_plausible(pair, settings):
                candidates.append(_SyntheticPair(passage_indices[index], index, pair))
        if settings.keep == 1:
            return candidates
        pairs = [candidate.pair for candidate in candidates]
        if self.embed:
            kept_indices = select_most_similar(self.embed, pairs, settings.keep)
        else:
            kept_indices = filter_by_score(generator, pairs, direction, settings.keep)
        return [candidate for index, candidate in enumerate(candidates) if index in kept_indices]

    def _build_rows(
        self, generator: SequenceGenerator, pairs: Sequence[_SyntheticPair], shard_index: int
    ) -> list[list[str]]:
        rows = [list(item.pair) for item in pairs]
        if DOCUMENT in self.columns:
            for index, (row, item) in enumerate(zip(rows, pairs, strict=True)):
                # A dropped sentence ends a document, so that the next is not given a false context.
                row.append(f"{shard_index}.{item.passage_index}.{item.sentence_index - index}")
        if HALLUCINATED in self.columns:
            hallucinated = detect_hallucinated_words(generator, [item.pair for item in pairs], self.direction)
            for row, words in zip(rows, hallucinated, strict=True):
                row.append(" ".join(map(str, words)))
        return rows


def build_embedder(settings: BacktranslationConfig, machine: MachineConfig) -> Embedder | None:
    """The encoder is loaded on first use, so a job that only merges finished shards never loads it."""
    if not settings.ranks_by_encoder:
        return None
    from thyda.training.sentence_encoder import SentenceEncoder

    load_encoder = cache(SentenceEncoder)
    return lambda sentences: load_encoder(settings.encoder, machine).embed_sentences(sentences)


def _is_plausible(pair: Pair, settings: BacktranslationConfig) -> bool:
    shorter, longer = sorted(map(len, pair))
    if not shorter or (settings.length_ratio and longer > settings.length_ratio * shorter):
        return False
    if not settings.max_copied:
        return True
    source_words, target_words = (set(text.split()) for text in pair)
    return len(source_words & target_words) <= settings.max_copied * len(target_words)
