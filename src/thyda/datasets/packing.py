"""Batches of one shape, with several sentence pairs in each row.

One shape means one compilation and one CUDA graph, and rows that mix lengths need almost no padding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from random import Random

from thyda.datasets.batching import (
    Batch,
    BatchDataset,
    DataPosition,
    PoolLoader,
    UpdateBatches,
    build_pools,
    collate_rows,
)
from thyda.datasets.permutation import derive_seed
from thyda.datasets.streams import Example

# Fused attention kernels need a row length that is a multiple of this.
ROW_ALIGNMENT = 16
POOL_EXAMPLES = 6000
SAMPLE_EXAMPLES = 3000


def get_row_length(max_tokens: int) -> int:
    return -(-max_tokens // ROW_ALIGNMENT) * ROW_ALIGNMENT


def pack_examples(examples: Sequence[Example], row_length: int) -> list[list[Example]]:
    """Rows whose sources, and whose targets, total at most `row_length` tokens.

    Each row takes the longest example that fits, by preference one that is longer on the emptier side.
    """
    # By the longer side's length, then by whether that side is the source.
    buckets: list[tuple[list[Example], list[Example]]] = [([], []) for _ in range(row_length + 1)]
    for example in examples:
        source_length = len(example.source)
        target_length = len(example.target) - 1
        buckets[max(source_length, target_length)][source_length > target_length].append(example)
    # Bit n of each is set while bucket n has such an example.
    occupied = [sum(bool(pair[side]) << n for n, pair in enumerate(buckets)) for side in (0, 1)]
    rows: list[list[Example]] = []
    while any(occupied):
        row: list[Example] = []
        free_tokens = [row_length, row_length]
        while True:
            side = int(free_tokens[1] > free_tokens[0])
            length_mask = (2 << min(free_tokens)) - 1
            if not occupied[side] & length_mask:
                side = 1 - side
            if (length := (occupied[side] & length_mask).bit_length() - 1) < 0:
                break
            row.append(buckets[length][side].pop())
            if not buckets[length][side]:
                occupied[side] ^= 1 << length
            free_tokens = [free_tokens[0] - len(row[-1].target) + 1, free_tokens[1] - len(row[-1].source)]
        rows.append(row)
    return rows


@dataclass(frozen=True)
class PackedBatchDataset(BatchDataset):
    """Every pool has the same number of batches, so a rank can skip the pools of the others."""

    @property
    def row_length(self) -> int:
        return get_row_length(self.settings.max_tokens)

    @property
    def rows_per_batch(self) -> int:
        return max(1, self.settings.batch_tokens // self.row_length)

    @cached_property
    def examples_per_batch(self) -> float:
        rows = pack_examples(self.draw_examples(0, SAMPLE_EXAMPLES), self.row_length)
        return SAMPLE_EXAMPLES / len(rows) * self.rows_per_batch

    @property
    def batches_per_pool(self) -> int:
        return max(1, round(POOL_EXAMPLES / self.examples_per_batch))

    @property
    def batches_per_update(self) -> int:
        sentences = self.settings.update_sentences
        return max(1, round(sentences / self.examples_per_batch)) if sentences else self.settings.accumulate

    @property
    def pool_size(self) -> int:
        return round(self.batches_per_pool * self.examples_per_batch)

    def __getitem__(self, pool: int) -> list[Batch]:
        rng = Random(derive_seed(self.seed, "pool", pool))
        examples = self.draw_examples(pool * self.pool_size, (pool + 1) * self.pool_size)
        rng.shuffle(examples)
        rows = pack_examples(examples, self.row_length)
        # The row count varies by about 1%: random rows are dropped, or empty ones added.
        rows += [[] for _ in range(self.batches_per_pool * self.rows_per_batch - len(rows))]
        rng.shuffle(rows)
        size = self.rows_per_batch
        return [
            collate_rows(rows[index * size : (index + 1) * size], self.sequence_encoder, self.row_length)
            for index in range(self.batches_per_pool)
        ]

    def iterate_updates(
        self, start: DataPosition, rank: int = 0, world_size: int = 1, load_pools: PoolLoader = build_pools
    ) -> Iterator[tuple[UpdateBatches, DataPosition]]:
        """An update takes one batch from each of several consecutive pools. A rank builds only its own."""
        stride = self.batches_per_update
        slices = UpdateBatches.assign_slices(stride, rank, world_size)
        offsets = sorted({batch_slice.batch for batch_slice in slices})
        indices = (first_pool + offset for first_pool in count(start.pool, stride) for offset in offsets)
        pools = load_pools(self, indices)
        for first_pool in count(start.pool, stride):
            local_pools = {offset: next(pools) for offset in offsets}
            for index in range(start.batch if first_pool == start.pool else 0, self.batches_per_pool):
                batches = {offset: pool[index] for offset, pool in local_pools.items()}
                yield UpdateBatches.from_slices(slices, batches), DataPosition(first_pool, index + 1)
