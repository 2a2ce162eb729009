"""The stage cache: each stage's output, stored under the hash of its version, arguments and inputs."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thyda.devices import MachineConfig
from thyda.files import check_format_version, compute_sha256, read_json, write_json
from thyda.settings import list_differences
from thyda.workflow.stage import Stage, StageOutput, to_json_value
from thyda.workflow.task import FORMAT, RECORD_FILE, Task

STAGES_DIRECTORY = "stages"
DIGEST_PREFIX = "contents "


class PendingDependencyError(Exception):
    """A stage's key cannot be known before the stages that it reads have run."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage


class StageCache:
    def __init__(self, workdir: Path) -> None:
        self._stages = workdir / STAGES_DIRECTORY
        self._digests_path = workdir / "input-digests.json"
        self._digests = read_json(self._digests_path) if self._digests_path.exists() else {}
        self._descriptions: dict[Stage, dict[str, Any] | Stage] = {}

    def get_directory(self, stage: Stage) -> Path:
        key = hashlib.sha256(json.dumps(self._describe_stage(stage), sort_keys=True).encode()).hexdigest()
        return self._stages / stage.name / key[:16]

    def get_path(self, output: StageOutput) -> Path:
        return self.get_directory(output.stage) / output.entry

    def get_run_reason(self, stage: Stage) -> str | None:
        """None for a stage that is cached."""
        previous_records = sorted(
            self._stages.glob(f"{stage.name}/*[0-9a-f]/{RECORD_FILE}"), key=lambda path: path.stat().st_mtime
        )
        try:
            directory = self.get_directory(stage)
        except PendingDependencyError as pending:
            return (
                f"if {pending.stage.name} gives a new result"
                if previous_records
                else f"new, after {pending.stage.name}"
            )
        if directory.exists():
            return None
        if directory.with_suffix(".partial").exists():
            return "was interrupted, and will resume"
        if not previous_records:
            return "new"
        changes = list_differences(
            read_json(previous_records[-1])["description"], self._describe_stage(stage)
        )
        summaries = [change.partition(" (")[0] if DIGEST_PREFIX in change else change for change in changes]
        return "changed: " + ", ".join(dict.fromkeys(name.removeprefix("settings.") for name in summaries))

    def is_ready(self, stage: Stage) -> bool:
        """Whether all its inputs exist."""
        try:
            self._describe_stage(stage)
        except PendingDependencyError:
            return False
        return True

    def create_task(self, stage: Stage, machine: MachineConfig) -> Task:
        write_json(self._digests_path, self._digests)
        arguments = self._resolve_outputs(stage.arguments)
        return Task(
            stage.name,
            stage.function,
            arguments,
            self._describe_stage(stage),
            self.get_directory(stage),
            machine,
        )

    def invalidate_pending(self) -> None:
        """Forget which stages were pending, since their dependencies may have been published."""
        self._descriptions = {
            stage: description
            for stage, description in self._descriptions.items()
            if isinstance(description, dict)
        }

    def _describe_stage(self, stage: Stage) -> dict[str, Any]:
        if stage not in self._descriptions:
            try:
                self._descriptions[stage] = {
                    "version": stage.version,
                    **to_json_value(stage.arguments, self._get_content_key),
                }
            except PendingDependencyError as pending:
                self._descriptions[stage] = pending.stage
        description = self._descriptions[stage]
        if isinstance(description, Stage):
            raise PendingDependencyError(description)
        return description

    def _get_content_key(self, file: StageOutput | Path) -> str:
        return DIGEST_PREFIX + (
            self._get_output_digest(file) if isinstance(file, StageOutput) else self._get_input_digest(file)
        )

    def _get_output_digest(self, output: StageOutput) -> str:
        try:
            path = self.get_directory(output.stage) / RECORD_FILE
        except PendingDependencyError:
            raise PendingDependencyError(output.stage) from None
        if not path.exists():
            raise PendingDependencyError(output.stage)
        record = read_json(path)
        check_format_version(path, record.get("format"), FORMAT)
        return str(record["outputs"][output.entry])

    def _get_input_digest(self, path: Path) -> str:
        """Hashing gigabytes on every run is slow, so a digest is reused until the file's stat changes."""
        files = sorted(path.rglob("*")) if path.is_dir() else []
        stats = [
            (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, [path, *files])
        ]
        fingerprint = hashlib.sha256(repr(stats).encode()).hexdigest()
        name = str(path.resolve())
        if self._digests.get(name, [None])[0] != fingerprint:
            self._digests[name] = [fingerprint, compute_sha256(path)]
        return str(self._digests[name][1])

    def _resolve_outputs(self, value: Any) -> Any:
        if isinstance(value, StageOutput):
            return self.get_path(value)
        if isinstance(value, Mapping):
            return {key: self._resolve_outputs(item) for key, item in value.items()}
        return [self._resolve_outputs(item) for item in value] if isinstance(value, list) else value
