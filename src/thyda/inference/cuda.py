"""What CTranslate2 needs to run on an NVIDIA GPU: cuBLAS 12 and a compute type."""

import ctypes
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import ctranslate2

from thyda.errors import ThydaError
from thyda.model.manifest import Manifest

# Relative to the `nvidia` package, dependencies first.
CUBLAS_LIBRARIES = (
    ("cublas/bin/cublasLt64_12.dll", "cublas/bin/cublas64_12.dll")
    if sys.platform == "win32"
    else ("cublas/lib/libcublasLt.so.12", "cublas/lib/libcublas.so.12")
)
# By the export's quantization, in order of preference. Some GPUs have no int8 kernels.
COMPUTE_TYPES = {"int8": ("int8_float16", "float16", "int8_float32"), "float16": ("float16",)}
# The activations of the larger T5 models overflow float16.
T5_COMPUTE_TYPES = {"int8": ("int8_bfloat16", "bfloat16", "int8_float32"), "float16": ("bfloat16",)}
GPU_REQUIREMENTS = 'It needs an NVIDIA driver, and cuBLAS 12 from the gpu extra: pip install ".[gpu]"'


class UnusableGpuError(ThydaError):
    """CTranslate2 cannot translate on a GPU here. PyTorch still may, as it has its own CUDA libraries."""


@cache
def preload_cublas() -> None:
    """Load the `gpu` extra's cuBLAS, which CTranslate2 opens by name but is not on the loader's path."""
    package = find_spec("nvidia")
    for directory in (package.submodule_search_locations if package else None) or ():
        for path in (Path(directory, name) for name in CUBLAS_LIBRARIES):
            # The system may have its own cuBLAS; if not, the trial translation reports it.
            with suppress(OSError):
                # RTLD_LOCAL, so that these symbols do not shadow those of PyTorch's cuBLAS 13.
                ctypes.CDLL(str(path), ctypes.RTLD_LOCAL)


def choose_compute_type(manifest: Manifest) -> str:
    """Half-precision activations where the GPU has them, unless the export is float32."""
    exports = [step for step in manifest.provenance if step["step"] == "export"]
    quantization = exports[-1]["quantization"] if exports else "int8"
    preferences = T5_COMPUTE_TYPES if manifest.sequence_format.startswith("t5") else COMPUTE_TYPES
    supported = ctranslate2.get_supported_compute_types("cuda")
    return next((name for name in preferences.get(quantization, ()) if name in supported), "float32")
