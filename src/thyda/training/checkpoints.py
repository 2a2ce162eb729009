"""Checkpoint files. Writes are atomic, so a killed process or a full disk leaves the previous one intact."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from thyda.errors import ThydaError
from thyda.files import check_format_version, write_atomically
from thyda.settings import list_differences

FORMAT = 1
LATEST_FILE = "latest.pt"
BEFORE_DECAY_FILE = "before-decay.pt"
# The top-level keys of format 1.
RUN_CONFIG_KEY = "run"
TRAIN_STATE_KEY = "standing"
TRAIN_STEP_KEY = "stepper"
IS_DECAYING_KEY = "decaying"
# Limits the host memory held by copies of the weights that are queued for writing.
MAX_PENDING_WRITES = 2


class CheckpointManager:
    def __init__(self, directory: Path, in_background: bool = False) -> None:
        """With `in_background`, `save` copies the tensors to the host and a thread writes them in order."""
        self.directory = directory
        self._writer = ThreadPoolExecutor(1) if in_background else None
        self._pending: list[Future[None]] = []

    def save(self, file_names: Sequence[str], run_config: dict[str, Any], **contents: Any) -> None:
        """`run_config` is everything that determines the result: settings, data, initial weights and seed."""
        if self._writer:
            self.wait_for_writes(MAX_PENDING_WRITES)
            contents = _copy_to_host(contents, {})
        for file_name in file_names:
            self._submit(
                self._write,
                self.directory / file_name,
                {"format": FORMAT, RUN_CONFIG_KEY: run_config, **contents},
            )

    @property
    def is_writing(self) -> bool:
        return not all(future.done() for future in self._pending)

    def wait_for_writes(self, max_pending: int = 0) -> None:
        """Block until at most `max_pending` writes remain. Re-raises the error of a failed write."""
        while len(self._pending) > max_pending:
            self._pending.pop(0).result()

    def _submit(self, function: Callable[..., None], *arguments: Any) -> None:
        if not self._writer:
            function(*arguments)
            return
        previous = self._pending[-1:]

        def run_after_previous() -> None:
            # After a failed write, no file that the last good checkpoint refers to may change.
            for future in previous:
                future.result()
            function(*arguments)

        self._pending.append(self._writer.submit(run_after_previous))

    @staticmethod
    def _write(path: Path, contents: dict[str, Any]) -> None:
        try:
            with write_atomically(path) as temporary, temporary.open("wb") as file:
                torch.save(contents, file)
        except (OSError, RuntimeError) as error:
            reason = error.__context__ if isinstance(error.__context__, OSError) else error
            raise ThydaError(f"cannot write {path} ({reason}); earlier checkpoints are intact") from None

    def load(self, file_name: str) -> dict[str, Any]:
        path = self.directory / file_name
        try:
            contents: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # Unpickling a damaged file can raise anything.
            raise ThydaError(
                f"cannot read {path} ({type(error).__name__}); delete it to restart training"
            ) from None
        check_format_version(path, contents.get("format"), FORMAT)
        return contents

    def load_latest(self) -> dict[str, Any] | None:
        return self.load(LATEST_FILE) if (self.directory / LATEST_FILE).exists() else None

    def choose_resume_point(
        self, latest: dict[str, Any], run_config: dict[str, Any]
    ) -> dict[str, Any] | None:
        """The checkpoint to resume from. The only setting that may differ is a larger `updates`."""
        saved = latest[RUN_CONFIG_KEY]["train"]
        current = run_config["train"]
        is_extended = current["updates"] > saved["updates"] and current["schedule"] != "linear"
        expected = (
            {**run_config, "train": {**current, "updates": saved["updates"]}} if is_extended else run_config
        )
        if differences := list_differences(latest[RUN_CONFIG_KEY], expected):
            raise ThydaError(
                f"{self.directory} holds a run with different settings: {'; '.join(differences)}. "
                "Restore them to resume, or train into another directory"
            )
        if is_extended and latest[IS_DECAYING_KEY]:
            latest.clear()
            return self.load(BEFORE_DECAY_FILE) if (self.directory / BEFORE_DECAY_FILE).exists() else None
        return latest

    def prune_best_weights(self, *file_names: str | None) -> None:
        """Delete every best-weights file except `file_names`."""

        def delete_unreferenced() -> None:
            for path in self.directory.glob("best-*.pt"):
                if path.name not in file_names:
                    path.unlink()

        self._submit(delete_unreferenced)


def _copy_to_host(value: Any, copies: dict[int, torch.Tensor]) -> Any:
    """Recursively copy tensors to the CPU. `copies` memoizes them, so that tied weights stay tied."""
    if isinstance(value, torch.Tensor):
        if value.data_ptr() not in copies:
            copies[value.data_ptr()] = value.to("cpu", copy=True)
        return copies[value.data_ptr()]
    if isinstance(value, dict):
        return {key: _copy_to_host(item, copies) for key, item in value.items()}
    return [_copy_to_host(item, copies) for item in value] if isinstance(value, list) else value
