"""Timing a training process from its metrics file, in the same way for every toolkit."""

import time
from itertools import pairwise
from statistics import median

from process import Worker, read_json_lines, wait_until
from train.peer_configs import Shape


def count_matrix_parameters(shape: Shape, vocabulary_size: int) -> int:
    attention, feed_forward = 4 * shape.width**2, 2 * shape.width * shape.feed_forward
    encoder = shape.encoder_layers * (attention + feed_forward)
    decoder = shape.decoder_layers * (2 * attention + feed_forward)
    return encoder + decoder + vocabulary_size * shape.width


class TrainingRun(Worker):
    """A peer's run. It suspends itself before its first update, and writes records in Thyda's format."""

    metrics_file = "metrics.jsonl"

    def __init__(self, name, directory, module, parameters, environment, python) -> None:
        super().__init__(name, directory, module, parameters, environment, python)
        self.updates = parameters["updates"]

    def read_records(self) -> list[dict]:
        records = read_json_lines(self.directory / self.metrics_file)
        return [record for record in records if "tokens_per_second" in record]

    def has_trained(self) -> bool:
        return any(record["update"] >= self.updates for record in self.read_records())

    def measure(self, timeout: float) -> dict | None:
        """Resume until the last update and suspend again, so that saving the model is not timed."""
        self.resume()
        wait_until(lambda: self.has_exited() or self.has_trained(), timeout)
        self.suspend()
        records = self.read_records()
        steady = records[self._find_last_warmup_record(records) :]
        if len(steady) < 2:
            return None
        seconds = steady[-1]["seconds"] - steady[0]["seconds"]
        update_seconds = seconds / (steady[-1]["update"] - steady[0]["update"])
        return {
            "updates": records[-1]["update"],
            # The median leaves out a checkpoint or a late recompilation; training_seconds includes them.
            "tokens_per_second": median(record["tokens_per_second"] for record in steady[1:]),
            "training_seconds": update_seconds * records[-1]["update"],
            "compilation_seconds": max(0, records[0]["seconds"] - update_seconds * records[0]["update"]),
            "startup_seconds": self.startup_seconds,
            **self.read_results(),
            "records": records,
        }

    def _find_last_warmup_record(self, records: list[dict]) -> int:
        return 0


class ThydaRun(TrainingRun):
    """Thyda's command, unmodified. It is suspended from outside at its first record, after compilation."""

    metrics_file = "model/training/translate/metrics.jsonl"

    def _is_ready(self) -> bool:
        if not self.read_records():
            return False
        self.suspend()
        self._suspension_start = time.monotonic()
        return True

    def measure(self, timeout: float) -> dict | None:
        self._suspension_seconds = time.monotonic() - self._suspension_start
        self._records_before_resume = len(self.read_records())
        return super().measure(timeout)

    def _find_last_warmup_record(self, records: list[dict]) -> int:
        # The record that includes the suspension is the next one, or a later one if logging lags.
        durations = [0, *(later["seconds"] - earlier["seconds"] for earlier, later in pairwise(records))]
        first = self._records_before_resume
        candidates = range(first, min(first + 2, len(records)))
        return next((index for index in candidates if durations[index] >= self._suspension_seconds), first)
