"""Reading a chunk of monolingual text, in its own order or shuffled by passage."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from operator import itemgetter

from thyda.datasets.permutation import permute_indices
from thyda.datasets.shards import DOCUMENT, ShardedDataset


@dataclass(frozen=True)
class TextChunk:
    """A range of sentences of `text`. With a `seed`, the passages are shuffled first."""

    text: ShardedDataset
    positions: range
    seed: int | None
    passage_length: int

    def read(self, language: str) -> list[str]:
        return [sentence for (sentence,) in self.text.read(self._get_row_indices(), language)]

    def read_passages(self, language: str) -> list[list[str]]:
        """The chunk's sentences, grouped where they are consecutive in a document."""
        rows = self._get_row_indices()
        keyed = (
            (sentence, (row // self.passage_length, document or row))
            for row, (sentence, document) in zip(rows, self.text.read(rows, language, DOCUMENT), strict=True)
        )
        return [[sentence for sentence, _ in group] for _, group in groupby(keyed, itemgetter(1))]

    def _get_row_indices(self) -> Sequence[int]:
        if self.seed is None:
            return self.positions
        length = self.passage_length
        (first_passage, skipped_count) = divmod(self.positions.start, self.passage_length)
        passages = permute_indices(
            range(first_passage, ceil(self.positions.stop / length)), len(self.text) // length, self.seed
        )
        rows = [passage * length + offset for passage in passages for offset in range(length)]
        return rows[skipped_count : skipped_count + len(self.positions)]
