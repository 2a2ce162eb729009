"""Learning-rate schedules."""

import pytest

from thyda.config.training import TrainSettings
from thyda.training.optim.lr_scheduler import LRScheduler


def test_each_schedule_gives_the_expected_learning_rates():
    def get_learning_rates(**settings):
        scheduler = LRScheduler(TrainSettings(updates=100, warmup=10, learning_rate=1, **settings))
        return [scheduler.get_learning_rate(update) for update in (5, 10, 40, 100)]

    assert get_learning_rates(decay=0.5) == pytest.approx([0.5, 1, 1, 1 / 51])
    assert get_learning_rates(schedule="inverse_sqrt") == pytest.approx([0.5, 1, 0.5, 0.1**0.5])
    assert get_learning_rates(schedule="linear") == pytest.approx([0.5, 1, 61 / 91, 1 / 91])
