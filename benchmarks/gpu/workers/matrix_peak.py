"""The device's rate on a large matrix product, which the training rates are compared with."""

import platform
import time
from pathlib import Path

import torch

from workers.runtime import report_results, suspend_self

TRIALS, PRODUCTS_PER_TRIAL = 5, 10


def main(directory: Path, device: str) -> None:
    is_gpu = device == "cuda"
    # Most CPUs only emulate bfloat16.
    size, dtype = (8192, torch.bfloat16) if is_gpu else (512, torch.float32)
    left, right = torch.randn(2, size, size, device=device, dtype=dtype)

    def time_products() -> float:
        start = time.perf_counter()
        for _ in range(PRODUCTS_PER_TRIAL):
            product = left @ right
        product[0, 0].item()
        return (time.perf_counter() - start) / PRODUCTS_PER_TRIAL

    time_products()
    suspend_self()
    report_results(
        directory,
        flops=2 * size**3 / min(time_products() for _ in range(TRIALS)),
        dtype=str(dtype).removeprefix("torch."),
        device=torch.cuda.get_device_name() if is_gpu else platform.machine(),
        torch=torch.__version__,
    )
