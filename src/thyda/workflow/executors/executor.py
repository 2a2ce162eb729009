"""The interface of a job executor."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from thyda.partitions import WorkerPartition
from thyda.workflow.executors.profile import Resources


class ClusterJob(NamedTuple):
    # The stage's name and key.
    stage: str
    # None for the job that processes the remaining shards and publishes the stage.
    partition: WorkerPartition | None

    @property
    def log_name(self) -> str:
        return f"{self.stage}-{self.partition or 'whole'}.log"


class Executor(Protocol):
    poll_interval_seconds: float

    def submit_jobs(
        self, jobs: Sequence[ClusterJob], task_file: Path, resources: Resources, distributed: bool
    ) -> None:
        """All `jobs` belong to one stage."""

    def get_active_jobs(self) -> set[ClusterJob]:
        """The working directory's pending and running jobs, whichever process submitted them."""

    def cancel_jobs(self) -> None: ...
