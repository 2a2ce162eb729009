"""`python -m thyda`, with its peak memory reported."""

import importlib
import runpy
import sys
from pathlib import Path

from workers.runtime import monitor_memory, suspend_self


def main(directory: Path, device: str, command: list[str], updates: int, wait_for_model: bool) -> None:
    if wait_for_model:
        importlib.import_module("thyda.modeling.seq2seq")
        importlib.import_module("transformers.models.mbart.modeling_mbart")
        suspend_self()
    monitor_memory(directory, device)
    sys.argv = ["thyda", *command]
    runpy.run_module("thyda", run_name="__main__")
