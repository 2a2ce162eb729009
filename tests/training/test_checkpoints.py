"""The checkpoint format, and writing checkpoints in a background thread."""

import pytest
import torch

from thyda.errors import ThydaError
from thyda.training.checkpoints import LATEST_FILE, CheckpointManager
from thyda.training.state import TrainState


def test_a_background_checkpoint_snapshots_the_weights_at_save_time(tmp_path):
    checkpoints = CheckpointManager(tmp_path, in_background=True)
    weight = torch.zeros(3)
    checkpoints.save([LATEST_FILE], {}, weights={"input": weight, "output": weight})
    weight += 1
    checkpoints.wait_for_writes()
    assert [tensor.sum() for tensor in checkpoints.load_latest()["weights"].values()] == [0, 0]


def test_a_failed_background_write_is_reported_and_deletes_nothing(tmp_path):
    checkpoints = CheckpointManager(tmp_path, in_background=True)
    checkpoints.save(["best-1.pt"], {})
    (tmp_path / LATEST_FILE).mkdir()
    checkpoints.save([LATEST_FILE], {})
    checkpoints.prune_best_weights("best-2.pt")
    with pytest.raises(ThydaError, match=LATEST_FILE):
        checkpoints.wait_for_writes()
    assert (tmp_path / "best-1.pt").exists()


def test_train_state_round_trips_through_the_format_1_keys():
    stored = {
        "update": 12,
        "position": (1, 3),
        "seconds": 0.5,
        "best_loss": 3.1,
        "best_file": "best-10.pt",
        "best_file_before_decay": "best-5.pt",
        "validations_since_best": 2,
        "plateau": 11,
    }
    assert TrainState.from_dict(stored).to_dict() == stored
