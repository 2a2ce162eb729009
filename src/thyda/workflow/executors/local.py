"""Jobs as processes on this machine's cores and GPUs."""

import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from thyda.errors import ThydaError
from thyda.partitions import count_available_cores
from thyda.workflow.executors import worker
from thyda.workflow.executors.executor import ClusterJob
from thyda.workflow.executors.hardware import get_visible_gpus
from thyda.workflow.executors.profile import Resources


@dataclass
class _JobState:
    task_file: Path
    resources: Resources
    world_size: int
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)
    gpus: list[str] = field(default_factory=list)

    @property
    def core_count(self) -> int:
        return min(self.resources.cpus * self.world_size, count_available_cores())


class LocalExecutor:
    poll_interval_seconds = 0.1

    def __init__(self, log_directory: Path) -> None:
        self._log_directory = log_directory
        self._jobs: dict[ClusterJob, _JobState] = {}

    def submit_jobs(
        self, jobs: Sequence[ClusterJob], task_file: Path, resources: Resources, distributed: bool
    ) -> None:
        if resources.gpus and resources.gpus > len(get_visible_gpus()):
            raise ThydaError(
                f"the profile has gpus = {resources.gpus}, but this machine has {len(get_visible_gpus())}"
            )
        for job in jobs:
            self._jobs[job] = _JobState(
                task_file, resources, resources.processes_per_node if distributed else 1
            )

    def get_active_jobs(self) -> set[ClusterJob]:
        for job, state in list(self._jobs.items()):
            exit_codes = [process.poll() for process in state.processes]
            if exit_codes and None not in exit_codes:
                del self._jobs[job]
            elif any(code not in (None, 0, worker.STOPPED_EXIT_CODE) for code in exit_codes):
                # The other ranks would wait for the one that failed.
                for process in state.processes:
                    process.kill()
        for job, state in self._jobs.items():
            if not state.processes:
                self._try_start_job(job, state)
        return set(self._jobs)

    def cancel_jobs(self) -> None:
        processes = [process for state in self._jobs.values() for process in state.processes]
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
        self._jobs.clear()

    def _try_start_job(self, job: ClusterJob, state: _JobState) -> None:
        running = [other for other in self._jobs.values() if other.processes]
        used_gpus = {gpu for other in running for gpu in other.gpus}
        gpus = [gpu for gpu in get_visible_gpus() if gpu not in used_gpus] if state.resources.gpus else []
        if (
            sum(other.core_count for other in running) + state.core_count > count_available_cores()
            or len(gpus) < state.resources.gpus
        ):
            return
        state.gpus = gpus[: state.resources.gpus]
        with socket.create_server(("127.0.0.1", 0)) as listener:
            rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": listener.getsockname()[1]}
        for rank in range(state.world_size):
            rank_variables = {
                "RANK": rank,
                "LOCAL_RANK": rank,
                "WORLD_SIZE": state.world_size,
                "LOCAL_WORLD_SIZE": state.world_size,
            }
            variables = {**rendezvous, **rank_variables, "CUDA_VISIBLE_DEVICES": ",".join(state.gpus)}
            environment = worker.build_environment(state.resources.cpus) | {
                name: str(value) for name, value in variables.items()
            }
            with (self._log_directory / job.log_name).open("ab") as log:
                command = worker.build_command(state.task_file, job.partition)
                # In a session of its own, so that Ctrl-C reaches it once, through `cancel_jobs`.
                process = subprocess.Popen(
                    command, stdout=log, stderr=log, env=environment, start_new_session=True
                )
            state.processes.append(process)
