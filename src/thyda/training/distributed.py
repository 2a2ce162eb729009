"""This process's device, and its process group under torchrun."""

import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Self

import torch
from torch import Tensor, distributed

from thyda.devices import MachineConfig
from thyda.errors import ThydaError
from thyda.progress import log_info

DEFAULT_THREADS = torch.get_num_threads()
# The other ranks block while rank 0 prepares data, validates or saves.
PROCESS_GROUP_TIMEOUT = timedelta(hours=6)


def get_local_world_size() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def run_trial_computation() -> torch.device:
    """Return this rank's GPU after a test computation, which fails without kernels or a recent driver."""
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU")
    # With Slurm's gpus-per-task, each rank sees only its own GPU.
    index = int(os.environ.get("LOCAL_RANK", 0)) if torch.cuda.device_count() > 1 else 0
    matrix = torch.ones(8, 8, device=torch.device("cuda", index))
    (matrix @ matrix).sum().item()
    return matrix.device


def set_thread_count(machine: MachineConfig) -> None:
    """Call it again after loading a CTranslate2 engine, which lowers the process's thread count."""
    torch.set_num_threads(machine.threads or DEFAULT_THREADS)


@cache
def _select_device(requested: str) -> torch.device:
    if requested == "cpu":
        return torch.device("cpu")
    try:
        return run_trial_computation()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
    if requested == "cuda":
        raise ThydaError(f'machine.device is "cuda", but the GPU is unusable: {reason}')
    if torch.cuda.device_count():
        log_info(f"The GPU is unusable, so PyTorch runs on the CPU: {reason}")
    return torch.device("cpu")


@dataclass(frozen=True)
class DistributedContext:
    machine: MachineConfig
    device: torch.device
    rank: int
    world_size: int

    @classmethod
    def initialise(cls, machine: MachineConfig) -> Self:
        device = _select_device(machine.device)
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.set_float32_matmul_precision("high" if machine.mixed_precision else "highest")
        set_thread_count(machine)
        world_size = int(os.environ.get("WORLD_SIZE", 1))
        if world_size > 1 and not distributed.is_initialized():
            # CPU tensors use gloo, so that reducing a flag does not synchronize with the GPU.
            backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=PROCESS_GROUP_TIMEOUT)
        return cls(machine, device, distributed.get_rank() if world_size > 1 else 0, world_size)

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    def barrier(self) -> None:
        self.all_reduce_sum(torch.zeros(()))

    def all_reduce_sum(self, tensor: Tensor) -> Tensor:
        """Sum `tensor` over all ranks, in place."""
        if self.world_size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def all_reduce_any(self, flag: bool) -> bool:
        if self.world_size == 1:
            return flag
        return bool(self.all_reduce_sum(torch.tensor(float(flag))))
