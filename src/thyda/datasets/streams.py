"""The kinds of training example. Translation, backtranslation and denoising differ only here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from random import Random
from typing import Any, Literal, NamedTuple

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.sampling import check_weights, find_style, group_by_weight
from thyda.datasets.shards import HALLUCINATED, ShardedDataset
from thyda.errors import ThydaError
from thyda.text.codec import SPECIAL_TOKEN_COUNT, Direction, SequenceEncoder
from thyda.text.noise import SpanNoise, WordNoise
from thyda.text.special_tokens import END, get_style_tag

# The probability of omitting a pair's context, since a document's first sentence has none.
CONTEXT_DROPOUT = 0.2
# Denoising mixed with translation trains fluency and copying, so it has less noise than pretraining.
MIXED_NOISE = SpanNoise(mask=0.25, mean_span=2, sentences=1)


class Example(NamedTuple):
    source: list[int]
    # The decoder's start, the target's pieces and the end token.
    target: list[int]
    # The indices of the target pieces that are excluded from the loss.
    ignored_indices: Sequence[int] = ()


@dataclass(frozen=True)
class Stream:
    shards: ShardedDataset
    direction: Direction
    # The sampling weight, in sentences, relative to the other streams.
    weight: float

    def read(self, rows: Sequence[int]) -> Sequence[Sequence[str]]:
        raise NotImplementedError

    def encode(
        self, row: Sequence[str], sequence_encoder: SequenceEncoder, settings: TrainSettings, rng: Random
    ) -> Example:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Everything that determines the examples. A resumed run must have the same description."""
        return {"text": [checksum[:16] for checksum in self.shards.checksums], "share": self.weight}

    @property
    def name(self) -> str:
        return str(self.direction)

    def _build_example(
        self, sequence_encoder: SequenceEncoder, source: list[str], target: list[str], tagged: bool = False
    ) -> Example:
        to_ids = sequence_encoder.vocabulary.to_ids
        return Example(
            to_ids(sequence_encoder.build_encoder_input(source, self.direction, tagged)),
            to_ids([*sequence_encoder.build_decoder_prefix(self.direction), *target, END]),
        )


@dataclass(frozen=True)
class TranslationStream(Stream):
    terms: Mapping[str, str] = field(default_factory=dict)
    # The machine-translated side, if any.
    synthetic_side: Literal["source", "target"] | None = None
    tagged: bool = False
    noise: WordNoise | None = None
    context: int = 0
    style: str | None = None

    def read(self, rows: Sequence[int]) -> Sequence[Sequence[str]]:
        """Each row's source, target and hallucinated word indices, then the sources that precede it."""
        pairs = self.shards.read(rows, *self.direction, HALLUCINATED)
        if not self.context:
            return pairs
        preceding = self.shards.read_neighbours(rows, self.direction.source, range(-self.context, 0))
        return [(*row, *context) for row, context in zip(pairs, preceding, strict=True)]

    def encode(
        self, row: Sequence[str], sequence_encoder: SequenceEncoder, settings: TrainSettings, rng: Random
    ) -> Example:
        source, target, hallucinated, *preceding = row
        language, target_language = self.direction
        # Noise would drop inline tokens that stay in the target, so noised pairs are not augmented.
        if not self.noise:
            source, target = settings.augment.apply(source, target, language, self.terms, rng)
        pieces = sequence_encoder.tokenize_source(source, language, settings.subword_dropout, rng)
        if self.noise:
            pieces = self.noise.apply(pieces, rng)
        if self.style:
            pieces.append(get_style_tag(self.style))
        if preceding and rng.random() >= CONTEXT_DROPOUT:
            pieces += sequence_encoder.tokenize_context(
                preceding, language, settings.max_tokens - SPECIAL_TOKEN_COUNT - len(pieces)
            )
        if not hallucinated or self.synthetic_side != "target":
            return self._build_example(
                sequence_encoder,
                pieces,
                sequence_encoder.tokenize_target(target, target_language),
                self.tagged,
            )
        words = sequence_encoder.tokenize_target_words(target, target_language)
        ignored_words = set(map(int, hallucinated.split()))
        word_indices = (index for index, word in enumerate(words) for _ in word)
        ignored = [index for index, word_index in enumerate(word_indices) if word_index in ignored_words]
        return self._build_example(sequence_encoder, pieces, list(chain(*words)))._replace(
            ignored_indices=ignored
        )

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "tag": self.tagged, "noise": self.noise and self.noise.model_dump()}

    @property
    def name(self) -> str:
        kinds = {None: "authentic", "source": "synthetic", "target": "forward-translated"}
        return f"{kinds[self.synthetic_side]} {self.direction}"


@dataclass(frozen=True)
class DenoisingStream(Stream):
    """Consecutive sentences of one document, to be reconstructed from their noised form."""

    noise: SpanNoise

    def read(self, rows: Sequence[int]) -> Sequence[Sequence[str]]:
        return self.shards.read_neighbours(rows, self.direction.source, range(self.noise.sentences))

    def encode(
        self, row: Sequence[str], sequence_encoder: SequenceEncoder, settings: TrainSettings, rng: Random
    ) -> Example:
        sentences: list[list[str]] = []
        for text in row[: rng.randint(1, len(row))]:
            pieces = sequence_encoder.tokenize_target(text, self.direction.target)
            # Empty spans add masks, so the source needs room to grow.
            if sentences and sum(map(len, sentences)) + len(pieces) > 0.9 * settings.max_tokens:
                break
            sentences.append(pieces)
        target_pieces = [piece for sentence in sentences for piece in sentence]
        return self._build_example(sequence_encoder, self.noise.apply(sentences, rng), target_pieces)

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "noise": self.noise.model_dump()}

    @property
    def name(self) -> str:
        return f"denoising {self.direction.source}"


def build_translation_streams(
    directions: Sequence[Direction],
    authentic: ShardedDataset,
    synthetic: Mapping[str, ShardedDataset],
    mixing: MixingConfig,
    weights: Mapping[str, float] | None = None,
    context: int = 0,
    styles: Mapping[str, str] | None = None,
    monolingual: Mapping[str, ShardedDataset] | None = None,
) -> list[Stream]:
    """`synthetic` is keyed by the language of its original, human-written side."""
    if not len(authentic):
        raise ThydaError("there are no authentic pairs to train on")
    names = [name for name, _ in authentic.corpora]
    check_weights(weights or {}, names)
    check_weights(styles or {}, names, "style pattern")
    groups = group_by_weight(authentic, weights or {}, per_corpus=bool(styles))
    total = sum(len(group) * weight for group, weight in groups)
    streams: list[Stream] = []
    for direction in directions:
        terms = authentic.read_terms(*direction)
        create_stream = partial(TranslationStream, direction=direction, terms=terms, context=context)
        backward = synthetic.get(direction.target)
        forward = synthetic.get(direction.source)
        backward_weight = mixing.synthetic_fraction * (1 - mixing.self_training) if backward else 0
        forward_weight = mixing.synthetic_fraction * mixing.self_training if forward else 0
        authentic_weight = 1 - backward_weight - forward_weight
        streams += [
            create_stream(
                group,
                weight=authentic_weight * (len(group) * weight / total),
                style=find_style(group, styles or {}),
            )
            for group, weight in groups
        ]
        if backward and backward_weight:
            streams.append(
                create_stream(
                    backward,
                    weight=backward_weight,
                    synthetic_side="source",
                    tagged=mixing.tag,
                    noise=mixing.noise,
                )
            )
        if forward and forward_weight:
            streams.append(
                create_stream(forward, weight=forward_weight, synthetic_side="target", noise=mixing.noise)
            )
        if mixing.denoising:
            language = direction.target
            if not (text := (monolingual or {}).get(language)):
                raise ThydaError(f"denoising = {mixing.denoising} requires monolingual text in {language}")
            denoising_weight = mixing.denoising / (1 - mixing.denoising)
            streams.append(
                DenoisingStream(text, Direction(language, language), denoising_weight, MIXED_NOISE)
            )
    return streams


def build_denoising_streams(texts: Mapping[str, Sequence[ShardedDataset]], noise: SpanNoise) -> list[Stream]:
    """Languages have equal weight. A language's texts are weighted by size."""
    return [
        DenoisingStream(shards, Direction(language, language), len(shards) / sum(map(len, parts)), noise)
        for language, parts in texts.items()
        for shards in parts
        if len(shards)
    ]
