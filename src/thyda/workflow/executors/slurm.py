"""Jobs on Slurm, through submitit.

A job's name encodes its working directory, stage and partition, so the queue is the only state.
"""

import getpass
import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit

from thyda.errors import ThydaError
from thyda.partitions import WorkerPartition
from thyda.progress import log_info
from thyda.workflow.executors import worker
from thyda.workflow.executors.executor import ClusterJob
from thyda.workflow.executors.profile import ClusterProfile, Resources

MAX_REQUEUES = 1000
# A busy controller may not respond for a while.
MAX_QUERY_ATTEMPTS = 10
RETRY_DELAY_SECONDS = 15


def _check_directive_values(*values: object) -> None:
    """An #SBATCH directive is a shell comment, so whatever follows a line break in it would be executed."""
    for value in map(str, values):
        if "\n" in value or "\r" in value:
            raise ThydaError(f"a Slurm path or option cannot contain a line break, got {value!r}")


class _Launcher:
    """The callable that submitit runs. The worker is a child process, so it can checkpoint on SIGTERM."""

    def __init__(self, task_file: Path, cpus: int, distributed: bool) -> None:
        self.task_file = task_file
        self.cpus = cpus
        self.distributed = distributed

    def __call__(self, partition: WorkerPartition | None) -> None:
        if self.distributed:
            submitit.helpers.TorchDistributedEnvironment().export(
                set_cuda_visible_devices=False, overwrite=True
            )
        self._child = subprocess.Popen(
            worker.build_command(self.task_file, partition), env=worker.build_environment(self.cpus)
        )
        if self._child.wait() not in (0, worker.STOPPED_EXIT_CODE):
            raise SystemExit(1)

    def checkpoint(self, partition: WorkerPartition | None) -> Any:
        """Called in a signal handler, at the warning before the time limit."""
        self._child.terminate()
        # The interrupted `wait` holds Popen's own lock.
        os.waitpid(self._child.pid, 0)
        return submitit.helpers.DelayedSubmission(
            _Launcher(self.task_file, self.cpus, self.distributed), partition
        )


class SlurmExecutor:
    poll_interval_seconds = 1.0

    def __init__(self, log_directory: Path, profile: ClusterProfile) -> None:
        if not shutil.which("sbatch"):
            raise ThydaError("sbatch is not on this machine; run this on the cluster's login node")
        self._log_directory = log_directory
        self._profile = profile
        self._prefix = f"thyda-{hashlib.sha256(bytes(log_directory.resolve())).hexdigest()[:10]}"

    def submit_jobs(
        self, jobs: Sequence[ClusterJob], task_file: Path, resources: Resources, distributed: bool
    ) -> None:
        first = jobs[0]
        if len(jobs) > 1 and first.partition and len(jobs) < first.partition.worker_count:
            for job in jobs:
                self.submit_jobs([job], task_file, resources, distributed)
            return
        executor = submitit.SlurmExecutor(self._log_directory / first.stage, max_num_timeout=MAX_REQUEUES)
        # In an array, each job's index replaces the A.
        suffix = f"Aof{len(jobs)}" if len(jobs) > 1 else first.partition or "whole"
        options = {
            "job_name": f"{self._prefix}_{first.stage}_{suffix}",
            "partition": resources.partition,
            "time": resources.minutes,
            "nodes": resources.nodes,
            "ntasks_per_node": resources.processes_per_node if distributed else 1,
            "cpus_per_task": resources.cpus,
            "gpus_per_node": resources.gpus or None,
            "mem": resources.memory_gb and f"{resources.memory_gb}G",
            "array_parallelism": len(jobs),
            "signal_delay_s": self._profile.warning_seconds,
            "setup": self._profile.setup,
            "stderr_to_stdout": True,
            # The other ranks would wait for one that has failed.
            "srun_args": ["--kill-on-bad-exit=1"],
            "additional_parameters": {"requeue": True, **resources.sbatch},
        }
        directive_values = (executor.folder, options["job_name"], resources.partition)
        _check_directive_values(*directive_values, *resources.sbatch, *resources.sbatch.values())
        executor.update_parameters(**{name: value for name, value in options.items() if value is not None})
        launcher = _Launcher(task_file.resolve(), resources.cpus, distributed)
        try:
            if len(jobs) > 1:
                submitted = executor.map_array(launcher, [job.partition for job in jobs])
            else:
                submitted = [executor.submit(launcher, first.partition)]
        except submitit.core.utils.FailedJobError as error:
            raise ThydaError(f"Slurm rejected {first.stage}: {error}") from None
        for job, submission in zip(jobs, submitted, strict=True):
            (self._log_directory / job.log_name).unlink(missing_ok=True)
            (self._log_directory / job.log_name).symlink_to(submission.paths.stdout)

    def get_active_jobs(self) -> set[ClusterJob]:
        return set(self._query_queue().values())

    def cancel_jobs(self) -> None:
        if job_ids := list(self._query_queue()):
            subprocess.run(["scancel", *job_ids], check=False)

    def _query_queue(self) -> dict[str, ClusterJob]:
        command = [
            "squeue",
            "--noheader",
            "--array",
            "--all",
            f"--user={getpass.getuser()}",
            "--format=%i %K %j",
        ]
        for _ in range(MAX_QUERY_ATTEMPTS):
            if not (result := subprocess.run(command, capture_output=True, text=True)).returncode:
                break
            log_info(f"squeue failed: {result.stderr.strip()}")
            time.sleep(RETRY_DELAY_SECONDS)
        else:
            raise ThydaError(
                f"squeue failed {MAX_QUERY_ATTEMPTS} times. "
                "The jobs keep running, and the same command reattaches to them"
            )
        pattern = rf"^(\S+) (\S+) {self._prefix}_(\S+)_(?:whole|(A|\d+)of(\d+))$"
        return {
            job_id: ClusterJob(
                stage,
                WorkerPartition(int(array_index if worker_index == "A" else worker_index), int(worker_count))
                if worker_count
                else None,
            )
            for job_id, array_index, stage, worker_index, worker_count in re.findall(
                pattern, result.stdout, re.MULTILINE
            )
        }
