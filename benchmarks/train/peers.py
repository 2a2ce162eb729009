"""Train eole and Sockeye on one core, and measure validation chrF against training time."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import NamedTuple

import peer_configs
import psutil
from peer_configs import Settings, Shape
from peer_environments import install_peer

MODEL_SHAPE = Shape(encoder_layers=3, decoder_layers=3, width=256, feed_forward=1024, heads=4)


class CheckpointTime(NamedTuple):
    updates: int
    wall_seconds: float
    cpu_seconds: float


class CurvePoint(NamedTuple):
    updates: int
    wall_seconds: float
    cpu_seconds: float
    chrf: float


# Each toolkit's best tuning run, at just over 15 minutes of one AVX2 core.
EOLE_SETTINGS = Settings(
    shape=MODEL_SHAPE,
    learning_rate=1.5e-3,
    warmup=150,
    batch_tokens=1000,
    decay="cosine",
    dropout=0.0,
    updates=1400,
    checkpoints=5,
    positions="Rotary",
    init_std=0.04,
)
SOCKEYE_SETTINGS = Settings(
    shape=MODEL_SHAPE,
    learning_rate=1.5e-3,
    warmup=150,
    batch_tokens=800,
    decay="linear-decay",
    dropout=0.0,
    updates=1400,
    checkpoints=5,
    positions="fixed",
    init_std=0.0625,
)


def train_eole(
    corpus_directory: Path,
    output_directory: Path,
    core: int,
    settings: Settings = EOLE_SETTINGS,
    *,
    last_only: bool = False,
) -> list[CurvePoint]:
    """Create `output_directory`, train, and score every checkpoint, or with `last_only` the last."""
    program = [install_peer("eole"), "-m", "eole.bin.main"]
    output_directory.mkdir(parents=True)
    config = peer_configs.configure_eole(corpus_directory, output_directory, settings)
    (output_directory / "config.yaml").write_text(json.dumps(config, indent=2))
    command = [*program, "train", "-config", output_directory / "config.yaml"]
    times = _run_on_core(command, core, output_directory / "train.log", r"Saving .*step_(\d+)")

    def build_decode_command(updates: int, hypotheses_path: Path) -> list:
        checkpoint = output_directory / "model" / f"step_{updates}"
        options = peer_configs.configure_eole_decoding(
            corpus_directory, checkpoint, hypotheses_path, batch_size=64
        )
        return [*program, "predict", *peer_configs.format_flags(options, separator="_")]

    times = times[-1:] if last_only else times
    return _score_checkpoints(corpus_directory, output_directory, core, times, build_decode_command)


def train_sockeye(
    corpus_directory: Path,
    output_directory: Path,
    core: int,
    settings: Settings = SOCKEYE_SETTINGS,
    *,
    last_only: bool = False,
) -> list[CurvePoint]:
    """Create `output_directory`, train, and score every checkpoint, or with `last_only` the last."""
    python = install_peer("sockeye")
    output_directory.mkdir(parents=True)
    command = [python, "-m", "sockeye.train", "--use-cpu"]
    command += peer_configs.configure_sockeye(corpus_directory, output_directory, settings)
    times = _run_on_core(command, core, output_directory / "train.log", r"Checkpoint \[\d+\]\tUpdates=(\d+)")

    def build_decode_command(updates: int, hypotheses_path: Path) -> list:
        checkpoint_number = ceil(updates / settings.updates_per_checkpoint)
        flags = peer_configs.configure_sockeye_decoding(
            corpus_directory, output_directory / "model", checkpoint_number, hypotheses_path, batch_size=32
        )
        return [python, "-m", "sockeye.translate", "--use-cpu", *flags]

    times = times[-1:] if last_only else times
    return _score_checkpoints(corpus_directory, output_directory, core, times, build_decode_command)


def _run_on_core(
    command: list, core: int, log_path: Path, checkpoint_pattern: str = ""
) -> list[CheckpointTime]:
    """Return the times of the log lines that match `checkpoint_pattern`, whose group is the update count."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    times: dict[int, CheckpointTime] = {}
    start_time = time.perf_counter()
    with (
        log_path.open("w", encoding="utf-8", buffering=1) as log,
        subprocess.Popen(
            ["taskset", "--cpu-list", str(core), *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            encoding="utf-8",
        ) as process,
    ):
        assert process.stdout
        for line in process.stdout:
            wall_seconds = time.perf_counter() - start_time
            cpu_seconds = sum(psutil.Process(process.pid).cpu_times()[:4])
            log.write(f"{wall_seconds:.1f}\t{cpu_seconds:.1f}\t{line}")
            if checkpoint_pattern and (match := re.search(checkpoint_pattern, line)):
                updates = int(match[1])
                times.setdefault(updates, CheckpointTime(updates, wall_seconds, cpu_seconds))
    if process.returncode:
        raise RuntimeError(f"{command[2]} failed with exit code {process.returncode}; see {log_path}")
    if checkpoint_pattern and not times:
        raise RuntimeError(f"No line of {log_path} matches checkpoint_pattern={checkpoint_pattern!r}")
    return list(times.values())


def _score_checkpoints(
    corpus_directory: Path,
    output_directory: Path,
    core: int,
    times: list[CheckpointTime],
    build_decode_command: Callable[[int, Path], list],
) -> list[CurvePoint]:
    curve = []
    for checkpoint in times:
        hypotheses_path = output_directory / f"dev.{checkpoint.updates}.en"
        command = build_decode_command(checkpoint.updates, hypotheses_path)
        _run_on_core(command, core, hypotheses_path.with_suffix(".log"))
        curve.append(CurvePoint(*checkpoint, peer_configs.score_pieces(corpus_directory, hypotheses_path)))
    return curve
