"""The progress of a training run, as checkpoints store it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

# Each field's key in checkpoint format 1.
_CHECKPOINT_KEYS = {
    "update": "update",
    "data_position": "position",
    "elapsed_seconds": "seconds",
    "best_loss": "best_loss",
    "best_checkpoint": "best_file",
    "best_checkpoint_before_decay": "best_file_before_decay",
    "validations_since_best": "validations_since_best",
    "plateau_update": "plateau",
}


@dataclass
class TrainState:
    update: int = 0
    # A `DataPosition` as a plain tuple, which `torch.load(weights_only=True)` accepts.
    data_position: tuple[int, int] = (0, 0)
    elapsed_seconds: float = 0.0
    best_loss: float = math.inf
    best_checkpoint: str | None = None
    # A run whose `updates` is increased resumes from before the decay, and needs this file.
    best_checkpoint_before_decay: str | None = None
    validations_since_best: int = 0
    # The update at which early stopping was triggered.
    plateau_update: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return {_CHECKPOINT_KEYS[name]: value for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{name: stored[key] for name, key in _CHECKPOINT_KEYS.items()})
