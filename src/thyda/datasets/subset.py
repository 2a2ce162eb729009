"""A view of some row ranges of a sharded dataset."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from thyda.datasets.shards import ShardedDataset


class DatasetSubset(ShardedDataset):
    """The rows in `spans`, indexed from 0."""

    def __init__(self, shards: ShardedDataset, spans: Sequence[range]) -> None:
        super().__init__(*shards.directories)
        self.spans = spans
        self._span_offsets = [0, *accumulate(map(len, spans))]

    def __len__(self) -> int:
        return self._span_offsets[-1]

    def read(self, rows: Sequence[int], *columns: str) -> list[tuple[str, ...]]:
        spans = (bisect_right(self._span_offsets, row) - 1 for row in rows)
        parent_rows = [
            self.spans[span][row - self._span_offsets[span]] for row, span in zip(rows, spans, strict=True)
        ]
        return super().read(parent_rows, *columns)

    def iterate_rows(self, *columns: str) -> Iterator[tuple[str, ...]]:
        return self.sample_evenly(len(self), *columns)
