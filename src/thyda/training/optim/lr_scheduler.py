"""The learning rate at each update, and when training ends."""

import math
from dataclasses import dataclass

from thyda.config.training import TrainSettings


@dataclass(frozen=True)
class LRScheduler:
    settings: TrainSettings
    # The update at which early stopping was triggered.
    plateau_update: int | None = None

    @property
    def decay_start(self) -> int:
        """The last update at the peak learning rate, from which an extended run resumes."""
        planned = int(self.settings.updates * (1 - self.settings.decay) + 1e-9)
        return min(planned, self.plateau_update or planned)

    @property
    def decays_at_end(self) -> bool:
        return self.settings.schedule == "constant_then_decay"

    @property
    def last_update(self) -> int:
        if self.plateau_update is None:
            return self.settings.updates
        if self.decays_at_end and self.plateau_update <= self.decay_start:
            # Much of the improvement comes during the decay, so early stopping starts a short one.
            return min(self.settings.updates, self.plateau_update + math.ceil(self.plateau_update / 4))
        return self.plateau_update

    def get_learning_rate(self, update: int) -> float:
        """`update` counts from 1."""
        settings = self.settings
        warmup = max(settings.warmup, 1)
        if settings.schedule == "inverse_sqrt":
            decay_factor = math.sqrt(warmup / update)
        else:
            start = self.decay_start if self.decays_at_end else min(warmup, self.last_update)
            decay_factor = (self.last_update + 1 - update) / (self.last_update + 1 - start)
        return settings.peak_learning_rate * min(update / warmup, 1, decay_factor)
