"""Dividing work among workers. Shard boundaries do not depend on the number of workers."""

import os
from typing import NamedTuple


class WorkerPartition(NamedTuple):
    worker_index: int
    worker_count: int

    def __str__(self) -> str:
        return f"{self.worker_index}of{self.worker_count}"

    def owns_shard(self, shard: int) -> bool:
        return shard % self.worker_count == self.worker_index


ALL_SHARDS = WorkerPartition(0, 1)


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
