"""The training settings whose defaults depend on the device."""

from collections.abc import Mapping
from typing import Any

from thyda.config.training import TrainSettings
from thyda.datasets.packing import get_row_length
from thyda.training.distributed import DistributedContext

GPU_BATCH_TOKENS = 8192
GPU_WARMUP = 200
# With fewer rows, rounding a batch down to whole rows would change its size too much.
MIN_PACKED_ROWS = 4


def apply_device_defaults(
    settings: TrainSettings, distributed: DistributedContext, resumed_settings: Mapping[str, Any] | None
) -> TrainSettings:
    """Explicit settings are kept. A resumed run keeps the defaults of the device on which it started."""
    batch_tokens = settings.with_defaults({"batch_tokens": GPU_BATCH_TOKENS}).batch_tokens
    defaults: dict[str, Any] = {
        "batch_tokens": GPU_BATCH_TOKENS,
        "accumulate": distributed.world_size,
        "warmup": max(settings.warmup, min(GPU_WARMUP, settings.updates // 10)),
        "packing": batch_tokens >= MIN_PACKED_ROWS * get_row_length(settings.max_tokens),
    }
    if resumed_settings:
        defaults = {key: resumed_settings.get(key) for key in defaults}
    elif distributed.device.type != "cuda":
        return settings
    return settings.with_defaults(defaults)
