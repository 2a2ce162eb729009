"""Translating and scoring sentences on any engine: tokenization, length batching and decoding."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Self

from thyda.inference.dynamic_batching import DynamicBatcher
from thyda.inference.engine import DecodingOptions, Engine, Tokens
from thyda.inference.length_batching import batch_by_length
from thyda.model.manifest import Manifest
from thyda.text.codec import SPECIAL_TOKEN_COUNT, Direction, SequenceEncoder
from thyda.text.special_tokens import END
from thyda.text.vocabulary import Vocabulary

# For each sentence, the preceding sentences.
Contexts = Sequence[Sequence[str]]
# The maximum output length is MAX_LENGTH_FACTOR * the expected length + EXTRA_TOKENS.
MAX_LENGTH_FACTOR = 2
EXTRA_TOKENS = 10
MAX_SENTENCE_TOKENS = 200


@dataclass(frozen=True)
class SequenceGenerator:
    manifest: Manifest
    sequence_encoder: SequenceEncoder
    engine: Engine

    @classmethod
    def load(
        cls,
        model: Path,
        device: str = "auto",
        threads: int = 0,
        seed: int | None = None,
        close_event: Event | None = None,
    ) -> Self:
        from thyda.inference.ctranslate2_engine import CTranslate2Engine

        manifest = Manifest.load(model)
        sequence_encoder = manifest.create_sequence_encoder(Vocabulary.load(model))
        return cls(
            manifest,
            sequence_encoder,
            DynamicBatcher(CTranslate2Engine(model, device, threads, seed), close_event),
        )

    @property
    def _max_tokens(self) -> int:
        return self.manifest.positions - SPECIAL_TOKEN_COUNT

    def get_max_source_tokens(self, direction: Direction) -> int:
        """The maximum number of pieces that are translated as one sentence."""
        max_pieces = self.manifest.max_trained_tokens - SPECIAL_TOKEN_COUNT
        return min(MAX_SENTENCE_TOKENS, int(max_pieces / max(1, self._get_length_ratio(direction))))

    def translate(
        self, sentences: Sequence[str], direction: Direction, search: DecodingOptions, contexts: Contexts = ()
    ) -> list[str]:
        """Sources are truncated to the model's positions. `Translator` splits long text beforehand."""
        outputs = self.generate(self.encode_sources(sentences, direction, contexts), direction, search)
        return [self.sequence_encoder.decode(tokens).strip() for tokens in outputs]

    def encode_sources(
        self, sentences: Sequence[str], direction: Direction, contexts: Contexts = ()
    ) -> list[Tokens]:
        sequence_encoder = self.sequence_encoder
        max_pieces = self.manifest.max_trained_tokens - SPECIAL_TOKEN_COUNT
        sources = []
        for sentence, preceding in zip(sentences, contexts or [()] * len(sentences), strict=True):
            pieces = sequence_encoder.tokenize_source(sentence, direction.source)[: self._max_tokens]
            pieces += sequence_encoder.tokenize_context(preceding, direction.source, max_pieces - len(pieces))
            sources.append(sequence_encoder.build_encoder_input(pieces, direction))
        return sources

    def generate(
        self, sources: Sequence[Tokens], direction: Direction, search: DecodingOptions
    ) -> list[Tokens]:
        decoder_prefix = self.sequence_encoder.build_decoder_prefix(direction)
        length_factor = MAX_LENGTH_FACTOR * self._get_length_ratio(direction)

        def run_batch(batch: list[int]) -> list[Tokens]:
            # Any context comes after the first end token, and is not translated.
            lengths = (sources[index].index(END) + 1 for index in batch)
            max_lengths = [
                min(self._max_tokens, int(length_factor * length) + EXTRA_TOKENS) for length in lengths
            ]
            outputs = self.engine.generate(
                [sources[index] for index in batch], decoder_prefix, search, max(max_lengths)
            )
            return [output[:max_length] for output, max_length in zip(outputs, max_lengths, strict=True)]

        return self._run_in_batches([len(source) for source in sources], run_batch)

    def score_tokens(
        self, sources: Sequence[Tokens], targets: Sequence[Tokens], direction: Direction
    ) -> list[list[float]]:
        decoder_prefix = self.sequence_encoder.build_decoder_prefix(direction)

        def run_batch(batch: list[int]) -> list[list[float]]:
            truncated_targets = [targets[index][: self._max_tokens] for index in batch]
            return self.engine.score([sources[index] for index in batch], decoder_prefix, truncated_targets)

        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        return self._run_in_batches(lengths, run_batch)

    def score_pairs(self, pairs: Sequence[tuple[str, str]], direction: Direction) -> list[float]:
        sources = self.encode_sources([source for source, _ in pairs], direction)
        targets = [self.sequence_encoder.tokenize_target(target, direction.target) for _, target in pairs]
        return [fmean(scores) for scores in self.score_tokens(sources, targets, direction)]

    def score_words(
        self, sources: Sequence[Tokens], translations: Sequence[str], direction: Direction
    ) -> list[list[float]]:
        """The log-probability of each word of each translation."""
        words = [self.sequence_encoder.tokenize_target_words(text, direction.target) for text in translations]
        scores = self.score_tokens(sources, [list(chain(*sentence)) for sentence in words], direction)
        return [
            [sum(islice(tokens, len(word))) for word in sentence]
            for sentence, tokens in zip(words, map(iter, scores), strict=True)
        ]

    def _get_length_ratio(self, direction: Direction) -> float:
        return self.manifest.length_ratios.get(str(direction), 1.5)

    def _run_in_batches[Result](
        self, lengths: list[int], run_batch: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        batches = batch_by_length(lengths, self.engine.batch_tokens, self.engine.prefers_even_batches)
        if self.engine.worker_count == 1 or len(batches) < 2:
            results = [run_batch(batch) for batch in batches]
        else:
            with ThreadPoolExecutor(self.engine.worker_count) as pool:
                results = list(pool.map(run_batch, batches))
        by_index = {
            index: result
            for batch, batch_results in zip(batches, results, strict=True)
            for index, result in zip(batch, batch_results, strict=True)
        }
        return [by_index[index] for index in range(len(lengths))]
