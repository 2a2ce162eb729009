"""Building batches with little padding from example streams.

Examples are sampled one pool at a time. A pool depends only on the seed and its index, so a position in the
data is two integers, and neither resuming nor the number of loader processes changes the batches.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thyda.config.training import TrainSettings
from thyda.datasets.permutation import derive_seed, permute_indices
from thyda.datasets.streams import Example, Stream
from thyda.errors import ThydaError
from thyda.text.codec import SequenceEncoder
from thyda.text.special_tokens import PAD

MIN_POOL_SIZE = 500
MAX_POOL_SIZE = 20_000
# Targets within this ratio of each other are batched together, in order of source length.
LENGTH_BUCKET_RATIO = 1.1
IGNORE_INDEX = -100


class Batch(NamedTuple):
    source: NDArray[np.int32]  # [rows, source length]
    decoder_input: NDArray[np.int32]  # [rows, target length]
    labels: NDArray[np.int32]  # [rows, target length], IGNORE_INDEX where nothing is predicted
    # Which sentence of its row each token belongs to, counting from 1; 0 for padding.
    source_segments: NDArray[np.int32]  # [rows, source length]
    target_segments: NDArray[np.int32]  # [rows, target length]

    @property
    def row_count(self) -> int:
        return len(self.source)

    @property
    def target_tokens(self) -> int:
        return int((self.labels != IGNORE_INDEX).sum())

    @property
    def padded_tokens(self) -> int:
        return max(self.source.size, self.labels.size)

    def split(self, part_count: int) -> list["Batch"]:
        part_count = min(part_count, self.row_count)
        return [Batch(*(array[offset::part_count] for array in self)) for offset in range(part_count)]


class BatchSlice(NamedTuple):
    """The `part`th of `part_count` parts of an update's `batch`th batch."""

    batch: int
    part: int
    part_count: int


class UpdateBatches(NamedTuple):
    """One rank's slices of an update."""

    batches: list[Batch]
    # Their indices among the slices of all ranks, which seed dropout.
    indices: list[int]

    @staticmethod
    def assign_slices(batch_count: int, rank: int, world_size: int) -> list[BatchSlice]:
        """Batches are split into the fewest parts that give every rank the same number of slices."""
        part_count = world_size // math.gcd(world_size, batch_count)
        return [
            BatchSlice(*divmod(index, part_count), part_count)
            for index in range(rank, batch_count * part_count, world_size)
        ]

    @classmethod
    def from_slices(cls, slices: Sequence[BatchSlice], batches: Mapping[int, Batch]) -> "UpdateBatches":
        def get_slice(batch_slice: BatchSlice) -> Batch:
            parts = batches[batch_slice.batch].split(batch_slice.part_count)
            if batch_slice.part < len(parts):
                return parts[batch_slice.part]
            # A rank without rows must still take part in the gradient all-reduce.
            return parts[0]._replace(labels=np.full_like(parts[0].labels, IGNORE_INDEX))

        return cls(
            list(map(get_slice, slices)), [item.batch * item.part_count + item.part for item in slices]
        )


class DataPosition(NamedTuple):
    pool: int = 0
    batch: int = 0


def bucket_by_length(
    examples: Sequence[Example], sequence_encoder: SequenceEncoder, batch_tokens: int
) -> list[Batch]:
    """Group by length, so that rows times the longer side stays within `batch_tokens`."""

    def get_sort_key(example: Example) -> tuple[int, int, int]:
        bucket = int(math.log(len(example.target), LENGTH_BUCKET_RATIO))
        # Odd buckets are in reverse order, so that a batch that spans two has similar source lengths.
        return bucket, len(example.source) * (-1 if bucket % 2 else 1), len(example.target)

    groups: list[list[Example]] = []
    max_length = 0
    for example in sorted(examples, key=get_sort_key):
        length = max(len(example.source), len(example.target) - 1)
        max_length = max(max_length, length)
        if groups and (len(groups[-1]) + 1) * max_length <= batch_tokens:
            groups[-1].append(example)
        else:
            groups.append([example])
            max_length = length
    return [collate_examples(group, sequence_encoder) for group in groups]


def collate_examples(examples: Sequence[Example], sequence_encoder: SequenceEncoder) -> Batch:
    return collate_rows([[example] for example in examples], sequence_encoder)


def collate_rows(
    rows: Sequence[Sequence[Example]], sequence_encoder: SequenceEncoder, row_length: int | None = None
) -> Batch:
    """Concatenate each row's examples. Rows are padded to `row_length`, or to the longest."""
    pad_id = sequence_encoder.vocabulary.token_to_id[PAD]
    prefix_length = sequence_encoder.decoder_prefix_length

    def get_labels(example: Example) -> list[int]:
        labels = [IGNORE_INDEX] * (prefix_length - 1) + example.target[prefix_length:]
        for index in example.ignored_indices:
            labels[prefix_length - 1 + index] = IGNORE_INDEX
        return labels

    def join_rows(get_ids: Callable[[Example], list[int]], padding: int) -> NDArray[np.int32]:
        return pad_rows([list(chain.from_iterable(map(get_ids, row))) for row in rows], padding, row_length)

    def build_segment_ids(ids: NDArray[np.int32], get_length: Callable[[Example], int]) -> NDArray[np.int32]:
        segments = np.zeros_like(ids)
        lengths = [get_length(example) for row in rows for example in row]
        is_real = np.arange(ids.shape[1]) < np.array([sum(map(get_length, row)) for row in rows])[:, None]
        segments[is_real] = np.repeat([n for row in rows for n in range(1, len(row) + 1)], lengths)
        return segments

    source = join_rows(lambda example: example.source, pad_id)
    labels = join_rows(get_labels, IGNORE_INDEX)
    return Batch(
        source,
        join_rows(lambda example: example.target[:-1], pad_id),
        labels,
        build_segment_ids(source, lambda example: len(example.source)),
        build_segment_ids(labels, lambda example: len(example.target) - 1),
    )


def pad_rows(rows: list[list[int]], padding: int, length: int | None = None) -> NDArray[np.int32]:
    lengths = np.array([len(row) for row in rows])
    array = np.full((len(rows), length or lengths.max()), padding, np.int32)
    array[np.arange(array.shape[1]) < lengths[:, None]] = np.fromiter(chain.from_iterable(rows), np.int32)
    return array


def filter_by_length(examples: Sequence[Example], max_tokens: int) -> list[Example]:
    return [example for example in examples if max(len(example.source), len(example.target)) <= max_tokens]


# Yields the dataset's pools at the given indices, in order.
PoolLoader = Callable[["BatchDataset", Iterator[int]], Iterator[list[Batch]]]


def build_pools(dataset: "BatchDataset", indices: Iterator[int]) -> Iterator[list[Batch]]:
    return (dataset[index] for index in indices)


@dataclass(frozen=True)
class BatchDataset:
    """The infinite training data, indexed by pool."""

    streams: Sequence[Stream]
    sequence_encoder: SequenceEncoder
    settings: TrainSettings
    seed: int

    @property
    def pool_size(self) -> int:
        # Copies of a sentence in one pool would sort into one batch, so a pool is at most one epoch.
        total = sum(stream.weight for stream in self.streams)
        epoch = min(len(stream.shards) * total / stream.weight for stream in self.streams)
        return int(min(max(epoch, MIN_POOL_SIZE), MAX_POOL_SIZE))

    def __getitem__(self, pool: int) -> list[Batch]:
        examples = self.draw_examples(pool * self.pool_size, (pool + 1) * self.pool_size)
        rng = Random(derive_seed(self.seed, "pool", pool))
        rng.shuffle(examples)
        batches = bucket_by_length(examples, self.sequence_encoder, self.settings.batch_tokens)
        rng.shuffle(batches)
        return batches

    def iterate_updates(
        self, start: DataPosition, rank: int = 0, world_size: int = 1, load_pools: PoolLoader = build_pools
    ) -> Iterator[tuple[UpdateBatches, DataPosition]]:
        """Yield this rank's slices of each update from `start` on, with the position after the update."""
        settings = self.settings
        update: list[Batch] = []
        for pool, batches in enumerate(load_pools(self, count(start.pool)), start.pool):
            for index in range(start.batch if pool == start.pool else 0, len(batches)):
                update.append(batches[index])
                if settings.update_sentences:
                    is_complete = sum(batch.row_count for batch in update) >= settings.update_sentences
                else:
                    is_complete = len(update) == settings.accumulate
                if is_complete:
                    slices = UpdateBatches.assign_slices(len(update), rank, world_size)
                    yield (
                        UpdateBatches.from_slices(slices, dict(enumerate(update))),
                        DataPosition(pool, index + 1),
                    )
                    update = []

    def draw_examples(self, start: int, stop: int) -> list[Example]:
        """Examples `start` to `stop` of the mixed streams, except those longer than max_tokens."""
        examples: list[Example] = []
        spans = zip(self.streams, self._count_drawn(start), self._count_drawn(stop), strict=True)
        for stream_index, (stream, draw_start, draw_stop) in enumerate(spans):
            examples += self._encode_examples(stream_index, stream, range(draw_start, draw_stop))
        kept = filter_by_length(examples, self.settings.max_tokens)
        if len(kept) < len(examples) / 2:
            raise ThydaError(
                f"most examples are longer than max_tokens = {self.settings.max_tokens}; increase it"
            )
        return kept

    def count_epochs_before(self, pool: int) -> float:
        """The number of epochs completed by the most repeated stream."""
        drawn = zip(self.streams, self._count_drawn(pool * self.pool_size), strict=True)
        return max(row_count / len(stream.shards) for stream, row_count in drawn)

    def _count_drawn(self, example_count: int) -> list[int]:
        """How many of the first `example_count` examples each stream supplies."""
        total = sum(stream.weight for stream in self.streams)
        return [round(example_count * stream.weight / total) for stream in self.streams]

    def _encode_examples(self, stream_index: int, stream: Stream, draws: range) -> Iterator[Example]:
        size = len(stream.shards)
        for epoch in range(draws.start // size, math.ceil(draws.stop / size)):
            positions = range(max(draws.start - epoch * size, 0), min(draws.stop - epoch * size, size))
            epoch_seed = derive_seed(self.seed, stream_index, epoch)
            rows = permute_indices(positions, size, epoch_seed)
            for row, texts in zip(rows, stream.read(rows), strict=True):
                yield stream.encode(
                    texts, self.sequence_encoder, self.settings, Random(epoch_seed << 40 | row)
                )
