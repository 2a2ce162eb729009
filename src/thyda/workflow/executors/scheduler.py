"""Submitting each stage once its inputs exist, and retrying failed jobs."""

import pickle
import signal
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from thyda.devices import MachineConfig
from thyda.errors import ThydaError
from thyda.files import write_atomically
from thyda.partitions import WorkerPartition
from thyda.progress import log_info
from thyda.workflow.cache import StageCache
from thyda.workflow.executors.executor import ClusterJob, Executor
from thyda.workflow.executors.profile import ClusterProfile, Resources
from thyda.workflow.stage import Stage, StageKind
from thyda.workflow.status import write_run_manifest
from thyda.workflow.task import Task

JOBS_DIRECTORY = "jobs"
SHARDED_KINDS: tuple[StageKind, ...] = ("clean", "backtranslate", "score")
LOG_TAIL_LINES = 20
# While nothing changes, the poll interval grows up to this multiple of the executor's.
MAX_POLL_BACKOFF = 30


def create_executor(profile: ClusterProfile, workdir: Path) -> Executor:
    (workdir / JOBS_DIRECTORY).mkdir(parents=True, exist_ok=True)
    if profile.executor == "local":
        from thyda.workflow.executors.local import LocalExecutor

        return LocalExecutor(workdir / JOBS_DIRECTORY)
    from thyda.workflow.executors.slurm import SlurmExecutor

    return SlurmExecutor(workdir / JOBS_DIRECTORY, profile)


class Scheduler:
    def __init__(
        self,
        stages: Mapping[str, Stage],
        cache: StageCache,
        workdir: Path,
        profile: ClusterProfile,
        machine: MachineConfig,
    ) -> None:
        self._stages = stages
        self._cache = cache
        self._workdir = workdir
        self._profile = profile
        self._machine = machine
        self._executor = create_executor(profile, workdir)
        self._attempt_counts: Counter[ClusterJob] = Counter()
        self._failures: dict[ClusterJob, str] = {}

    def run(self) -> None:
        """Ctrl-C and SIGTERM cancel the jobs. After any other exit, Slurm jobs keep running."""
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self._poll_until_done()
        except KeyboardInterrupt:
            log_info("Cancelling the jobs; the same command resumes from their checkpoints.")
            self._executor.cancel_jobs()
            raise
        finally:
            signal.signal(signal.SIGTERM, previous_handler)

    def _poll_until_done(self) -> None:
        previous_active: set[ClusterJob] | None = None
        last_change_time = time.monotonic()
        while True:
            # The queue is read first, so that a job that is no longer in it has written all its files.
            active = self._executor.get_active_jobs()
            if active != previous_active:
                self._cache.invalidate_pending()
                remaining = {
                    label: stage for label, stage in self._stages.items() if self._cache.get_run_reason(stage)
                }
                write_run_manifest(self._workdir, self._stages, self._cache)
                for label, stage in remaining.items():
                    if self._cache.is_ready(stage):
                        active |= self._submit_stage(label, stage, active)
                if not active:
                    break
                previous_active = active
                last_change_time = time.monotonic()
            interval = self._executor.poll_interval_seconds
            time.sleep(
                min(max(interval, (time.monotonic() - last_change_time) / 20), interval * MAX_POLL_BACKOFF)
            )
        if self._failures:
            raise ThydaError("\n\n".join(self._failures.values()))

    def _submit_stage(self, label: str, stage: Stage, active: set[ClusterJob]) -> set[ClusterJob]:
        """Submit what the stage needs now. Returns the jobs submitted."""
        resources = self._profile.get_resources(stage.kind)
        task = self._cache.create_task(stage, self._configure_machine(resources))
        name = f"{stage.name}-{task.directory.name}"
        worker_count = resources.jobs if stage.kind in SHARDED_KINDS and resources.jobs > 1 else 0
        array_jobs = [ClusterJob(name, WorkerPartition(index, worker_count)) for index in range(worker_count)]
        running = {job for job in active if job.stage == name}
        # Jobs from a profile with another array size must end first, as they work on the same shards.
        if not running <= set(array_jobs):
            return set()
        needed = [job for job in array_jobs if not task.is_done(job.partition)]
        if not needed and not running:
            needed = [ClusterJob(name, None)]
            # With the shards translated, joining them needs no GPU.
            if array_jobs and stage.kind != "clean":
                resources = self._profile.get_resources("default")
                task = self._cache.create_task(stage, self._configure_machine(resources))
        jobs = [job for job in needed if job not in running and self._should_submit(label, job)]
        if jobs:
            if not any(self._attempt_counts[job] for job in jobs):
                log_info(f"{label}: {len(jobs)} job{'s' * (len(jobs) > 1)}")
            self._attempt_counts.update(jobs)
            self._executor.submit_jobs(
                jobs, self._write_task_file(name, task), resources, stage.kind == "train"
            )
        return set(jobs)

    def _configure_machine(self, resources: Resources) -> MachineConfig:
        # A job that is allocated GPUs must fail if it cannot use them, not fall back to its few CPUs.
        device = "cuda" if resources.gpus and self._machine.device == "auto" else self._machine.device
        return self._machine.model_copy(update={"threads": resources.cpus, "device": device})

    def _should_submit(self, label: str, job: ClusterJob) -> bool:
        if not self._attempt_counts[job] or job in self._failures:
            return job not in self._failures
        description = (
            f"{label}, partition {job.partition.worker_index + 1} of {job.partition.worker_count},"
            if job.partition
            else label
        )
        if self._attempt_counts[job] <= self._profile.retries:
            log_info(f"{description} exited unfinished; retrying")
            return True
        log_path = self._workdir / JOBS_DIRECTORY / job.log_name
        lines = (
            log_path.read_text(encoding="utf-8", errors="replace").splitlines() if log_path.exists() else []
        )
        self._failures[job] = "\n".join(
            [
                f"{description} failed {self._attempt_counts[job]} times. The end of {log_path}:",
                *lines[-LOG_TAIL_LINES:],
            ]
        )
        log_info(f"{description} has failed; stages that do not depend on it continue")
        return False

    def _write_task_file(self, name: str, task: Task) -> Path:
        path = self._workdir / JOBS_DIRECTORY / f"{name}.task"
        with write_atomically(path) as temporary:
            temporary.write_bytes(pickle.dumps(task))
        return path
