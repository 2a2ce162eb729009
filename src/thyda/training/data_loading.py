"""The trainer's input: regenerated data sources, and prefetching in DataLoader workers."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Protocol

from torch.utils.data import DataLoader

from thyda.datasets.batching import Batch, BatchDataset
from thyda.datasets.streams import Stream
from thyda.partitions import count_available_cores
from thyda.training.distributed import DistributedContext, get_local_world_size

MAX_LOADERS = 12


class DataSource(Protocol):
    """Training data that is regenerated from the current weights, as in online backtranslation."""

    @property
    def refresh_interval(self) -> int:
        """The number of updates between refreshes."""

    def describe(self) -> dict[str, Any]:
        """The settings that determine the data. A resumed run must have the same ones."""

    def build_streams(self, update: int, retained_updates: Collection[int]) -> Sequence[Stream]:
        """The streams of the refresh at `update`, a multiple of `refresh_interval`. Every rank calls it.

        A repeated call must return the same data, for `update` and for each of `retained_updates`.
        """


def get_loader_count(distributed: DistributedContext) -> int:
    machine = distributed.machine
    if machine.loaders is not None:
        return machine.loaders
    if distributed.device.type != "cuda":
        return 0
    core_count = machine.threads or count_available_cores() // get_local_world_size()
    return max(1, min(MAX_LOADERS, core_count - 2))


def prefetch_pools(dataset: BatchDataset, indices: Iterator[int], loader_count: int) -> Iterator[list[Batch]]:
    """A `PoolLoader` with `loader_count` worker processes. With 0, the calling process builds the pools."""
    return iter(DataLoader(dataset, None, sampler=indices, num_workers=loader_count, collate_fn=list))  # type: ignore[arg-type]
