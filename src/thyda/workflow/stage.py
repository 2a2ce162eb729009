"""A stage: a function, and the arguments that make its key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel

from thyda.devices import MachineConfig
from thyda.partitions import WorkerPartition

SCRATCH_DIRECTORY = "scratch"
LOGS_DIRECTORY = "logs"
# The table of a cluster profile that holds a stage's resources.
StageKind = Literal["default", "clean", "backtranslate", "score", "train"]


@dataclass(frozen=True)
class StageContext:
    """A running stage's environment. None of it may affect the output."""

    name: str
    directory: Path
    machine: MachineConfig
    # If set, the stage only writes those shards to `scratch`, and produces no output.
    partition: WorkerPartition | None = None

    @property
    def scratch(self) -> Path:
        """Survives a kill, and is deleted once the stage is published."""
        return self.directory / SCRATCH_DIRECTORY

    @property
    def logs(self) -> Path:
        return self.directory / LOGS_DIRECTORY


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    function: Callable[..., None]
    version: int
    kind: StageKind
    arguments: Mapping[str, Any]
    estimator: Callable[..., Any]

    @cached_property
    def estimate(self) -> Any:
        return self.estimator(**self.arguments)

    def __truediv__(self, entry: str) -> "StageOutput":
        return StageOutput(self, entry)


@dataclass(frozen=True)
class StageOutput:
    """A file or directory that a stage writes. A later stage's function receives its path."""

    stage: Stage
    entry: str


@dataclass(frozen=True)
class UnkeyedOutput(StageOutput):
    """An input that is left out of the key, because another argument already identifies its contents."""


@runtime_checkable
class Labelled(Protocol):
    """Settings whose `name` defaults to a label derived from a path. The key has the label, but no paths."""

    @property
    def label(self) -> str: ...


def to_json_value(value: Any, describe_file: Callable[[StageOutput | Path], Any]) -> Any:
    """Convert a stage's arguments to plain data, with each file replaced by `describe_file(file)`."""
    if isinstance(value, StageOutput | Path):
        return describe_file(value)
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        items = {key: item for key, item in value if item is not None or not fields[key].exclude_if}
        if isinstance(value, Labelled):
            items["name"] = value.label
        return to_json_value(items, describe_file)
    if isinstance(value, Mapping):
        return {
            str(key): to_json_value(item, describe_file)
            for key, item in value.items()
            if not isinstance(item, UnkeyedOutput)
        }
    if isinstance(value, list | tuple):
        return [to_json_value(item, describe_file) for item in value]
    # A default of 0 and a stated 0.0 are the same setting.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def define_stage(
    version: int, estimator: Callable[..., Any], kind: StageKind = "default"
) -> Callable[[Callable[..., None]], Callable[..., Stage]]:
    """Turn `function(context, **arguments)` into `function(name, **arguments)`, which returns a Stage.

    Raise `version` whenever the same arguments would give a different output. Argument names are part of the
    key. `estimator(**arguments)` returns the cost, and receives a StageOutput where the function gets a path.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., Stage]:
        def create_stage(name: str, /, **arguments: Any) -> Stage:
            return Stage(name, function, version, kind, arguments, estimator)

        # Jobs receive the function by pickle, which looks it up by this name.
        function.__qualname__ += ".function"
        vars(create_stage)["function"] = function
        return create_stage

    return decorate
