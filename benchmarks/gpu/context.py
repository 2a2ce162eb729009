"""What the parts share: the workers, the results and the printed report."""

import json
import os
import resource
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from plans import Plan
from process import Worker, wait_until
from training_run import ThydaRun, TrainingRun

HERE = Path(__file__).resolve().parent
# The workers start up at once, and a thread for every core in each of them would only contend.
GPU_WORKER_THREADS = 4
LOG_TAIL_LINES = 12


class Context:
    def __init__(self, arguments: Namespace, plan: Plan, peer_interpreters: dict[str, Path]) -> None:
        self.peer_interpreters = peer_interpreters
        self.arguments, self.plan, self.device = arguments, plan, arguments.device
        self.runs_directory = arguments.work.resolve() / "runs"
        self.results: dict = {"failures": {}}
        # Called on each poll during start-up, to resume the workers that wait for another one's output.
        self.startup_hooks: list[Callable[[], None]] = []
        self._workers: list[Worker] = []
        self._start_time = time.monotonic()

    def __enter__(self) -> Self:
        self.arguments.output.mkdir(parents=True, exist_ok=True)
        # An empty cache, so that compilation takes as long as on a first run.
        shutil.rmtree(self.runs_directory / "compiler-cache", ignore_errors=True)
        # Data loaders hold a file descriptor for each prefetched tensor.
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        self._peak_worker = self.start_worker("matrix peak", "matrix_peak", {})
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.kill()
        self._save_results()

    def start_worker[W: Worker](
        self, name: str, module: str, parameters: dict, kind: type[W] = Worker, python: Path | None = None
    ) -> W:
        paths = [HERE, HERE.parent]
        # Another interpreter has its own packages.
        paths += [] if python else [os.environ.get("PYTHONPATH"), self.arguments.site.resolve()]
        environment = {
            "TORCHINDUCTOR_CACHE_DIR": str(self.runs_directory / "compiler-cache"),
            **({"OMP_NUM_THREADS": str(GPU_WORKER_THREADS)} if self.device == "cuda" else {}),
            **os.environ,
            "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
            "PYTHONUNBUFFERED": "1",
            "HF_HUB_OFFLINE": "1",
        }
        if self.device == "cpu":
            environment["CUDA_VISIBLE_DEVICES"] = ""
        parameters = {"device": self.device, **parameters}
        worker = kind(
            name, self.get_directory(name), module, parameters, environment, python or sys.executable
        )
        self._workers.append(worker)
        return worker

    def get_directory(self, name: str) -> Path:
        return self.runs_directory / name.lower().replace(",", "").replace(" ", "-")

    def start_thyda(
        self, name: str, command: Sequence, corpus: Path, settings: dict, wait_for_model: bool = False
    ) -> ThydaRun:
        settings = {
            "train.accumulate": 1,
            "train.max_tokens": 128,
            "train.dropout_after_epochs": 0,
            # As for the peers, the only validation is the last, and no timer starts a checkpoint.
            "train.validate_every": settings["train.updates"],
            "train.validate_sentences": 0,
            "machine.checkpoint_seconds": 86_400,
            "machine.device": self.device,
            **settings,
        }
        assignments = [*(f"{key}={value}" for key, value in settings.items()), *self.arguments.set]
        command = [*command, corpus / "train-shards", "--dev", corpus / "dev-shards", "--from", "is"]
        command += ["-o", self.get_directory(name) / "model", *(f"--set={each}" for each in assignments)]
        parameters = {
            "command": command,
            "updates": settings["train.updates"],
            "wait_for_model": wait_for_model,
        }
        return self.start_worker(name, "thyda_command", parameters, ThydaRun)

    def wait_for_startup(self) -> None:
        pending = list(self._workers)

        def poll_workers() -> bool:
            for hook in self.startup_hooks:
                hook()
            for worker in list(pending):
                if worker.poll_startup() or worker.has_failed or worker.has_exited():
                    pending.remove(worker)
                    if worker.exit_code:
                        self.report_failure(worker, "failed in start-up")
            if self._peak_worker.has_failed:
                sys.exit(f"--device {self.device} is not usable; --device cpu --toy runs without a GPU")
            return not pending

        wait_until(poll_workers, self.arguments.startup_timeout)
        for worker in pending:
            self.report_failure(worker, f"exceeded --startup-timeout {self.arguments.startup_timeout:g}")
        self.report("start-up", {w.name: w.startup_seconds for w in self._workers}, "complete")

    def run_to_completion(self, *workers: Worker) -> None:
        """Resume `workers` together, and wait for them to exit."""
        running = [worker for worker in workers if not worker.has_failed]
        for worker in running:
            worker.resume()
        wait_until(lambda: all(worker.has_exited() for worker in running), self.arguments.timeout)
        for worker in running:
            if worker.exit_code != 0:
                self.report_failure(worker, "did not finish")

    def measure_matrix_peak(self) -> None:
        self.run_to_completion(self._peak_worker)
        if not self._peak_worker.has_failed:
            peak = self._peak_worker.read_results()
            summary = f"{peak['flops'] / 1e12:,.2f} TFLOP/s in {peak['dtype']} on {peak['device']}"
            self.report("matrix peak", peak, f"{summary}, torch {peak['torch']}")

    def measure_training(self, run: TrainingRun, matrix_parameters: int) -> dict | None:
        if run.has_failed:
            return None
        result = run.measure(self.arguments.timeout)
        if not run.has_trained() or not result:
            # The records so far still give a throughput.
            self.report_failure(run, f"did not give timings for {run.updates} updates")
        if not result:
            return None
        summary = f"{result['tokens_per_second']:9,.0f} tokens/s {result.get('memory_gb', 0):5.1f} GB"
        if peak := self.results.get("matrix peak"):
            result["peak_share"] = 6 * matrix_parameters * result["tokens_per_second"] / peak["flops"]
            summary += f" {result['peak_share']:5.1%} of peak"
        summary += (
            f"; training {result['training_seconds']:.1f} s"
            f", compilation {result['compilation_seconds']:.1f} s, start-up {result['startup_seconds']:.0f} s"
        )
        self.report(run.name, result, summary)
        return result

    def report(self, name: str, result: object, summary: str) -> None:
        print(f"[{time.monotonic() - self._start_time:3.0f} s] {name:40} {summary}", flush=True)
        self.results[name] = result
        self._save_results()

    def report_failure(self, worker: Worker, reason: str) -> None:
        reason += f" (exit code {worker.exit_code})" if worker.has_exited() else " (timeout)"
        worker.has_failed = True
        worker.kill()
        self.results["failures"][worker.name] = reason
        tail = worker.log_path.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        print(
            f"FAILED: {worker.name} {reason}", *(f"    {line[:200]}" for line in tail), sep="\n", flush=True
        )
        self._save_results()

    def _save_results(self) -> None:
        output = self.arguments.output
        (output / "results.json").write_text(json.dumps(self.results, indent=1))
        logs = (f"==> {w.name} <==\n".encode() + w.log_path.read_bytes() for w in self._workers)
        (output / "logs.txt").write_bytes(b"\n".join(logs))
