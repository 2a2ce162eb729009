"""The progress of a run, read from the files in its working directory."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, write_json
from thyda.workflow.cache import StageCache
from thyda.workflow.stage import SCRATCH_DIRECTORY, Stage
from thyda.workflow.task import PROGRESS_DIRECTORY, RECORD_FILE

FORMAT = 1
RUN_MANIFEST_FILE = "run.json"
# A job that has not reported for this long is not counted in a stage's speed.
HEARTBEAT_TIMEOUT_SECONDS = 300


class StageStatus(NamedTuple):
    label: str
    # "done", "running", "stopped or silent", "ready" or "waiting".
    state: str
    # The duration if the stage is done, and otherwise the remaining time.
    seconds: float | None = None
    # Of a job array.
    partitions_done: int = 0
    partition_count: int = 0
    done: float = 0
    total: float | None = None
    unit: str = ""
    per_second: float = 0


def write_run_manifest(workdir: Path, stages: Mapping[str, Stage], cache: StageCache) -> None:
    """Record the stages of the latest run, with the directory of each one whose inputs exist."""
    directories = {
        label: cache.get_directory(stage).relative_to(workdir).as_posix() if cache.is_ready(stage) else None
        for label, stage in stages.items()
    }
    write_json(workdir / RUN_MANIFEST_FILE, {"format": FORMAT, "stages": directories})


def read_run_manifest(workdir: Path) -> dict[str, Path | None]:
    """The directory of each stage of the latest run by label, or None if its inputs did not exist."""
    if not (path := workdir / RUN_MANIFEST_FILE).exists():
        raise ThydaError(f"no recipe has run in {workdir}")
    manifest = read_json(path)
    check_format_version(path, manifest.get("format"), FORMAT)
    return {label: workdir / name if name else None for label, name in manifest["stages"].items()}


def get_stage_statuses(workdir: Path) -> list[StageStatus]:
    return [
        _read_stage_status(label, directory) if directory else StageStatus(label, "waiting")
        for label, directory in read_run_manifest(workdir).items()
    ]


def _read_stage_status(label: str, directory: Path) -> StageStatus:
    if directory.exists():
        return StageStatus(label, "done", read_json(directory / RECORD_FILE)["seconds"])
    progress_directory = directory.with_suffix(".partial") / SCRATCH_DIRECTORY / PROGRESS_DIRECTORY
    try:
        reports = {path.stem: read_json(path) for path in progress_directory.glob("[!.]*.json")}
    except FileNotFoundError:  # It was published just now.
        return _read_stage_status(label, directory)
    if not reports:
        return StageStatus(label, "ready")
    finished = {path.stem for path in progress_directory.glob("*.done")}
    partition_count = max((int(name.partition("of")[2]) for name in reports if name != "whole"), default=0)
    counted = [reports["whole"]] if "whole" in reports else list(reports.values())
    live = [
        report
        for name, report in reports.items()
        if name not in finished
        and time.time() - report["time"] < HEARTBEAT_TIMEOUT_SECONDS
        and not report["ended"]
    ]
    done = sum(report["done"] for report in counted)
    speed = sum(report["per_second"] for report in live)
    # Partitions that have not started are assumed to be as large as those that have.
    scale = partition_count / len(counted) if partition_count and "whole" not in reports else 1
    total = scale * sum(report["total"] or 0 for report in counted) or None
    remaining_seconds = (total - done) / speed if total and speed else None
    state = "running" if live or (finished and "whole" not in reports) else "stopped or silent"
    return StageStatus(
        label,
        state,
        remaining_seconds,
        len(finished),
        partition_count,
        done,
        total,
        counted[0]["unit"],
        speed,
    )
