"""The entry point of a worker process, and its side of the protocol with `process.Worker`."""

import importlib
import json
import os
import resource
import signal
import sys
import threading
import time
from pathlib import Path

UPDATES_PER_RECORD = 5
MEMORY_POLL_SECONDS = 0.5


def suspend_self() -> None:
    """Stop this process and its children until the benchmark gives them the machine."""
    os.killpg(os.getpid(), signal.SIGSTOP)  # a worker leads its process group


def report_results(directory: Path, **values: object) -> None:
    _append_json_line(directory / "results.jsonl", values)


def _append_json_line(path: Path, values: dict) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(values) + "\n")


def get_peak_memory_gb(device: str) -> float:
    if device == "cpu":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # Importing torch here would race with the main thread's import.
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda.max_memory_allocated() / 2**30 if cuda and cuda.is_initialized() else 0.0


def monitor_memory(directory: Path, device: str) -> None:
    """Report each new peak from a thread, since a run may be killed as soon as it has been timed."""

    def poll_memory() -> None:
        reported = 0.0
        while True:
            if (peak := get_peak_memory_gb(device)) > reported:
                report_results(directory, memory_gb=peak)
                reported = peak
            time.sleep(MEMORY_POLL_SECONDS)

    threading.Thread(target=poll_memory, daemon=True).start()


def disable_cudnn_attention() -> None:
    """cuDNN's attention builds a plan for every new shape, which would stall a peer on varying lengths."""
    import torch

    torch.backends.cuda.enable_cudnn_sdp(False)


class MetricsRecorder:
    """Writes a peer's progress as Thyda writes its own. The clock starts at construction."""

    def __init__(self, directory: Path, device: str) -> None:
        self._directory, self._device = directory, device
        self._path = directory / "metrics.jsonl"
        self._path.write_text("")
        self._updates = self._tokens = 0
        self._start_time = self._record_time = time.perf_counter()

    def count_update(self, target_tokens) -> None:
        import torch

        self._updates += 1
        self._tokens += target_tokens
        if self._updates % UPDATES_PER_RECORD:
            return
        if self._device == "cuda":
            torch.cuda.synchronize()
        now = time.perf_counter()
        report_results(self._directory, memory_gb=get_peak_memory_gb(self._device))
        rate = int(self._tokens) / (now - self._record_time)
        record = {"update": self._updates, "seconds": now - self._start_time, "tokens_per_second": rate}
        _append_json_line(self._path, record)
        self._tokens, self._record_time = 0, now


if __name__ == "__main__":
    module, directory, parameters = sys.argv[1:]
    importlib.import_module(f"workers.{module}").main(Path(directory), **json.loads(parameters))
