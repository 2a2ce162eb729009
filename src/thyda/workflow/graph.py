"""A deduplicated graph of stages, in topological order."""

import json
from typing import Any

from thyda.errors import ThydaError
from thyda.settings import format_suggestion
from thyda.workflow.stage import Stage, StageOutput, to_json_value


class StageGraph:
    def __init__(self) -> None:
        # By label: the stage's name and, if a variant gives it other arguments, the variant's.
        self.stages: dict[str, Stage] = {}
        self.dependencies: dict[str, list[str]] = {}
        self._labels: dict[Stage, str] = {}
        self._labels_by_signature: dict[str, str] = {}

    def add_stage(self, stage: Stage, variant: str = "") -> str:
        """Add `stage` after its dependencies. Returns its label."""
        if stage not in self._labels:
            dependencies = []

            def describe_file(value: Any) -> Any:
                if not isinstance(value, StageOutput):
                    return str(value)
                dependencies.append(self.add_stage(value.stage, variant))
                return [dependencies[-1], value.entry]

            signature = json.dumps([stage.name, to_json_value(stage.arguments, describe_file)])
            if signature not in self._labels_by_signature:
                label = f"{stage.name} ({variant})" if variant else stage.name
                self._labels_by_signature[signature] = label
                self.stages[label] = stage
                self.dependencies[label] = list(dict.fromkeys(dependencies))
            self._labels[stage] = self._labels_by_signature[signature]
        return self._labels[stage]

    def has_stage(self, stage: Stage) -> bool:
        return stage in self._labels

    def get_stages_until(self, last: str | None) -> dict[str, Stage]:
        """`last` and its transitive dependencies, or every stage."""
        if last is None:
            return self.stages
        if last not in self.stages:
            raise ThydaError(f"the recipe has no stage '{last}'; {format_suggestion(last, self.stages)}")
        required = {last}
        for label in reversed(self.stages):
            if label in required:
                required.update(self.dependencies[label])
        return {label: stage for label, stage in self.stages.items() if label in required}
