"""The process that a job runs: `python -m thyda.workflow.executors.worker TASK_FILE [INDEX COUNT]`."""

import os
import pickle
import sys
from pathlib import Path

from thyda.errors import ThydaError
from thyda.partitions import WorkerPartition

# The exit status of a worker that was interrupted and has saved a checkpoint.
STOPPED_EXIT_CODE = 75


def build_command(task_file: Path, partition: WorkerPartition | None) -> list[str]:
    return [
        sys.executable,
        "-m",
        "thyda.workflow.executors.worker",
        str(task_file),
        *map(str, partition or ()),
    ]


def build_environment(cpus: int) -> dict[str, str]:
    return {**os.environ, "OMP_NUM_THREADS": str(cpus), "POLARS_MAX_THREADS": str(cpus)}


def main() -> None:
    task_file, *partition = sys.argv[1:]
    try:
        pickle.loads(Path(task_file).read_bytes()).run(
            WorkerPartition(*map(int, partition)) if partition else None
        )
    except ThydaError as error:
        sys.exit(f"thyda: {error}")
    except KeyboardInterrupt:
        sys.exit(STOPPED_EXIT_CODE)


if __name__ == "__main__":
    main()
