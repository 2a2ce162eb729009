"""The inputs that a model was trained on, and that inference may therefore give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

Provenance = Sequence[Mapping[str, Any]]
# The provenance step that records training on translation.
TRAINING_STEP = "translate"


@dataclass(frozen=True)
class Capabilities:
    """The field names are the keys of the manifest's `capabilities` table."""

    # Sorted names, such as `inline_tags`. They determine which special tokens the model supports.
    augmentations: tuple[str, ...] = ()
    # The maximum sequence length in training, or None if it is unknown.
    max_tokens: int | None = None
    # How many preceding sentences the model accepts as context.
    context_sentence_count: int = 0

    @classmethod
    def from_provenance(cls, provenance: Provenance) -> Self:
        """Derive the capabilities from the settings of the last training step."""
        steps = _filter_training_steps(provenance)
        settings = steps[-1].get("settings", {}) if steps else {}
        return cls(
            augmentations=tuple(sorted(name for name, rate in settings.get("augment", {}).items() if rate)),
            max_tokens=settings.get("max_tokens"),
            context_sentence_count=int(settings.get("context", 0)),
        )

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Parse the manifest's table. Raises TypeError or ValueError if it is invalid."""
        capabilities = cls(**values)
        if not isinstance(names := values.get("augmentations", []), list):
            raise ValueError(f"capabilities.augmentations must be a list, got {names!r}")
        for key in ("max_tokens", "context_sentence_count"):
            value = values.get(key, 0)
            if not (isinstance(value, int) and value >= 0) and (key, value) != ("max_tokens", None):
                raise ValueError(f"capabilities.{key} must be a non-negative integer, got {value!r}")
        return replace(capabilities, augmentations=tuple(sorted(names)))


def count_training_steps(provenance: Provenance) -> int:
    return len(_filter_training_steps(provenance))


def _filter_training_steps(provenance: Provenance) -> Provenance:
    return [step for step in provenance if step.get("step") == TRAINING_STEP]
