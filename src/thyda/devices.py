"""The [machine] settings: devices, cores and memory."""

from typing import Literal

from pydantic import Field

from thyda.settings import Settings


class MachineConfig(Settings):
    """None of these settings is part of a stage's key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    # 0 uses every core.
    threads: int = Field(default=0, ge=0)
    # Data loader processes: none on a CPU and up to 12 with a GPU, if unset.
    loaders: int | None = Field(default=None, ge=0)
    mixed_precision: bool = True
    # If unset, packed batches on a GPU are compiled.
    compile: bool | None = None
    # If unset, these are derived from the device's memory.
    memory_gb: float | None = Field(default=None, gt=0)
    gradient_checkpointing: bool | None = None
    checkpoint_seconds: float = Field(default=30, ge=0)
