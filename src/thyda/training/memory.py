"""Estimating the microbatch size that fits in memory."""

import ctypes
import gc
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from thyda.config.training import TrainSettings
from thyda.errors import ThydaError
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.training.distributed import DistributedContext, get_local_world_size
from thyda.training.kernels import select_dtype

GIB = 2**30
USABLE_MEMORY_FRACTION = 0.8


def release_freed_memory() -> None:
    """Return freed memory to the OS. glibc retains it, which would raise the next stage's peak usage."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def get_memory_bytes(distributed: DistributedContext) -> float:
    """This rank's total memory, not its free memory, so that a resumed run splits batches identically."""
    if distributed.machine.memory_gb:
        return distributed.machine.memory_gb * GIB
    if distributed.device.type == "cuda":
        return float(torch.cuda.get_device_properties(distributed.device).total_memory)
    import psutil

    cgroup = Path("/sys/fs/cgroup/memory.max")
    limit = cgroup.read_text().strip() if cgroup.exists() else ""
    total: int = psutil.virtual_memory().total
    return min(total, int(limit) if limit.isdigit() else total) / get_local_world_size()


@dataclass
class MemoryPlan:
    # A larger batch is split into microbatches, whose gradients are accumulated.
    max_microbatch_tokens: int
    gradient_checkpointing: bool

    @classmethod
    def from_model(
        cls, model: Seq2SeqModel, settings: TrainSettings, distributed: DistributedContext
    ) -> Self:
        config = model.module.config
        parameter_count = sum(weight.numel() for weight in model.module.parameters())
        # Weights, gradients and optimizer moments, plus the output layer's separate gradient.
        copy_count = 4 + bool(settings.averaging) + (select_dtype(model, distributed) != torch.float32) / 2
        fixed_bytes = 4 * (copy_count * parameter_count + 2 * model.output_weight.numel())
        layer_count = model.family.get_layer_count(config)
        feed_forward = model.family.get_feed_forward_size(config)
        layer_bytes = 4 * (16 * config.d_model + 2 * feed_forward)
        free_bytes = get_memory_bytes(distributed) * USABLE_MEMORY_FRACTION - fixed_bytes
        checkpointing = distributed.machine.gradient_checkpointing
        if checkpointing is None:
            checkpointing = free_bytes / (layer_count * layer_bytes) < min(
                settings.batch_tokens, 2 * settings.max_tokens
            )
        token_bytes = (
            2 * layer_bytes + 4 * layer_count * config.d_model if checkpointing else layer_count * layer_bytes
        )
        if free_bytes < token_bytes * settings.max_tokens:
            required_gib = (fixed_bytes + token_bytes * settings.max_tokens) / USABLE_MEMORY_FRACTION / GIB
            raise ThydaError(
                f"training {parameter_count / 1e6:,.0f}M parameters needs about {required_gib:.1f} GB, "
                f"but only {get_memory_bytes(distributed) / GIB:.1f} GB is available; "
                "trim the vocabulary or use a smaller model"
            )
        return cls(int(free_bytes / token_bytes), checkpointing)
