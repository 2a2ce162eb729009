"""The GPUs that local jobs can use."""

import os

import ctranslate2


def get_visible_gpus() -> list[str]:
    """Device identifiers, as CUDA_VISIBLE_DEVICES takes them."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [
        visible.split(",")[index] if visible else str(index)
        for index in range(ctranslate2.get_cuda_device_count())
    ]
