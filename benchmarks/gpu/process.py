"""A worker process that can be suspended and resumed, together with its children."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

POLL_SECONDS = 0.01


def wait_until(condition: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def read_json_lines(path: Path) -> list[dict]:
    """The complete lines of a file that another process may be writing."""
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


class Worker:
    """Runs `workers.MODULE.main(**parameters)`, which suspends itself once it has started up."""

    def __init__(
        self,
        name: str,
        directory: Path,
        module: str,
        parameters: dict,
        environment: dict[str, str],
        python: Path | str,
    ) -> None:
        self.name, self.directory = name, directory
        self.log_path = directory / "log.txt"
        self.startup_seconds: float | None = None
        self.has_failed = False
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        self._start_time = time.monotonic()
        with self.log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    python,
                    "-m",
                    "workers.runtime",
                    module,
                    directory,
                    json.dumps(parameters, default=str),
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                process_group=0,
            )
        self._status = psutil.Process(self._process.pid).status

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def has_exited(self) -> bool:
        return self.exit_code is not None

    def is_suspended(self) -> bool:
        return not self.has_exited() and self._status() == psutil.STATUS_STOPPED

    def poll_startup(self) -> bool:
        """Whether start-up is complete."""
        if self.startup_seconds is None and self._is_ready():
            self.startup_seconds = time.monotonic() - self._start_time
        return self.startup_seconds is not None

    def _is_ready(self) -> bool:
        return self.is_suspended()

    def read_results(self) -> dict:
        """The latest value of everything that the worker has reported."""
        return {k: v for line in read_json_lines(self.directory / "results.jsonl") for k, v in line.items()}

    def suspend(self) -> None:
        self._send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._send_signal(signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)

    def _send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)
