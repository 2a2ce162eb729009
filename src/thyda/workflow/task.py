"""Running one stage, in this process or in a job, and publishing it with one rename."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thyda.devices import MachineConfig
from thyda.files import compute_sha256, flush_to_disk, lock_directory, write_json
from thyda.partitions import WorkerPartition
from thyda.progress import report_progress_to
from thyda.workflow.stage import LOGS_DIRECTORY, SCRATCH_DIRECTORY, StageContext

FORMAT = 1
RECORD_FILE = "stage.json"
PROGRESS_DIRECTORY = "progress"


@dataclass(frozen=True)
class Task:
    """Everything that a worker needs to run a stage, without the recipe or the cache."""

    name: str
    function: Callable[..., None]
    arguments: Mapping[str, Any]
    description: Mapping[str, Any]
    directory: Path
    machine: MachineConfig

    @property
    def partial_directory(self) -> Path:
        """Unlike the staging directory of `atomic_directory`, it survives a failure, for resuming."""
        return self.directory.with_suffix(".partial")

    def is_done(self, partition: WorkerPartition | None = None) -> bool:
        return self.directory.exists() or (partition is not None and self._get_done_path(partition).exists())

    def run(self, partition: WorkerPartition | None = None) -> None:
        """Process `partition`'s shards or, without one, finish the stage. Blocks while it is locked."""
        if int(os.environ.get("RANK", 0)):
            self.function(StageContext(self.name, self.partial_directory, self.machine), **self.arguments)
            return
        with lock_stage(self.directory, partition, wait=True):
            if not self.is_done(partition):
                self._execute_stage(partition)

    def _execute_stage(self, partition: WorkerPartition | None) -> None:
        self.partial_directory.mkdir(parents=True, exist_ok=True)
        for leftover in () if partition else self.partial_directory.iterdir():
            if leftover.name not in (SCRATCH_DIRECTORY, LOGS_DIRECTORY):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        start_time = time.monotonic()
        with report_progress_to(
            self.partial_directory / SCRATCH_DIRECTORY / PROGRESS_DIRECTORY / f"{partition or 'whole'}.json"
        ):
            self.function(
                StageContext(self.name, self.partial_directory, self.machine, partition), **self.arguments
            )
        if partition:
            write_json(self._get_done_path(partition), {})
            return
        outputs = [entry for entry in self.partial_directory.iterdir() if entry.name != SCRATCH_DIRECTORY]
        for path in (path for entry in outputs for path in (entry, *entry.rglob("*")) if path.is_file()):
            flush_to_disk(path)
        record = {
            "format": FORMAT,
            "description": self.description,
            "outputs": {entry.name: compute_sha256(entry) for entry in outputs},
            "seconds": round(time.monotonic() - start_time, 1),
        }
        write_json(self.partial_directory / RECORD_FILE, record)
        self.partial_directory.rename(self.directory)
        shutil.rmtree(self.directory / SCRATCH_DIRECTORY, ignore_errors=True)

    def _get_done_path(self, partition: WorkerPartition) -> Path:
        return self.partial_directory / SCRATCH_DIRECTORY / PROGRESS_DIRECTORY / f"{partition}.done"


@contextmanager
def lock_stage(
    directory: Path, partition: WorkerPartition | None = None, wait: bool = False
) -> Iterator[None]:
    """Lock one `partition` of a stage or, without one, the whole stage."""
    # Outside the stage's directory, which is renamed while the locks are held.
    locks = directory.parents[2] / "locks" / f"{directory.parent.name}-{directory.stem}"
    with ExitStack() as stack:
        for lock in [locks / str(partition)] if partition else [locks, *locks.glob("[0-9]*")]:
            stack.enter_context(lock_directory(lock, wait))
        yield
