"""An exponential moving average (EMA) of the weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor


class ExponentialMovingAverage:
    def __init__(self, weights: Sequence[Tensor], window: int) -> None:
        """The decay is 1 - 1 / `window`. The first `window` updates are averaged uniformly."""
        self._weights = weights
        self._window = window
        self.averages = [weight.detach().clone() for weight in weights]

    def update_averages(self, update: int) -> None:
        torch._foreach_lerp_(self.averages, list(self._weights), 1 / min(update, self._window))

    @contextmanager
    def use_averaged_weights(self) -> Iterator[None]:
        self._swap_weights()
        try:
            yield
        finally:
            self._swap_weights()

    def _swap_weights(self) -> None:
        for average, weight in zip(self.averages, self._weights, strict=True):
            average.data, weight.data = weight.data, average.data
