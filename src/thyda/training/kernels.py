"""The precision and compiler that the training step uses on a device."""

import os
import shutil
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._triton import has_triton

from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.training.distributed import DistributedContext

MIN_BFLOAT16_WIDTH = 192
# Each model in a process compiles the layer for its encoder and decoder, with and without dropout.
MAX_COMPILATIONS = 64


def select_dtype(model: Seq2SeqModel, distributed: DistributedContext) -> torch.dtype:
    if not distributed.machine.mixed_precision:
        return torch.float32
    if distributed.device.type == "cpu":
        # Without avx512_bf16, bfloat16 is 80 times slower. A narrow model is no faster even with it.
        is_wide = model.module.config.d_model >= MIN_BFLOAT16_WIDTH
        is_faster = is_wide and torch.cpu.get_capabilities().get("avx512_bf16")
        return torch.bfloat16 if is_faster else torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def can_compile(device: torch.device) -> bool:
    """Whether `device` is a GPU with what torch.compile requires: Triton and a C compiler."""
    has_compiler = "CC" in os.environ or any(map(shutil.which, ("gcc", "clang")))
    return device.type == "cuda" and has_compiler and has_triton()


def compile_function(function: Callable[..., Any], dynamic: bool) -> Callable[..., Any]:
    torch._dynamo.config.recompile_limit = MAX_COMPILATIONS
    return torch.compile(function, fullgraph=True, dynamic=dynamic)
