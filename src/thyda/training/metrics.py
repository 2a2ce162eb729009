"""Training metrics: a JSON Lines file, and TensorBoard events if TensorBoard is installed."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

METRICS_FILE = "metrics.jsonl"


def read_metrics(directory: Path) -> list[dict[str, Any]]:
    lines = (directory / METRICS_FILE).read_text(encoding="utf-8").splitlines(keepends=True)
    # A killed process can leave a truncated last line.
    return [json.loads(line) for line in lines if line.endswith("\n")]


class MetricsLog:
    def __init__(self, directory: Path, resume_update: int) -> None:
        """Records after `resume_update` are deleted, because those updates will be repeated."""
        directory.mkdir(parents=True, exist_ok=True)
        self._path = directory / METRICS_FILE
        records = read_metrics(directory) if self._path.exists() else []
        kept = [json.dumps(record) + "\n" for record in records if record["update"] <= resume_update]
        self._path.write_text("".join(kept), encoding="utf-8")
        self._summary_writer = None
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self._summary_writer = SummaryWriter(str(directory), purge_step=resume_update + 1)

    def write(self, update: int, **values: float) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"update": update, **values}) + "\n")
        if self._summary_writer:
            for name, value in values.items():
                self._summary_writer.add_scalar(name, value, update)
            self._summary_writer.flush()
