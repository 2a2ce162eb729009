"""A virtual environment for each of eole and Sockeye, with a torch release that they support."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

WORK_DIRECTORY = Path(__file__).resolve().parents[2] / "work" / "bench-train"
# Both toolkits need torch.jit, which later releases lack. This release has no build for Python 3.15.
TORCH_REQUIREMENT = "torch==2.13.0"
INTERPRETERS = ("python3.14", "python3.13", "python3.12")
VERSIONS = {"eole": "0.6.4", "sockeye": "3.1.34"}
INSTALL_TIMEOUT_SECONDS = 3600
# Sockeye pins an old torch and eole requires packages that training never uses, so these replace theirs.
DEPENDENCIES = {
    "eole": "configargparse numpy pyyaml rich sacrebleu safetensors sentencepiece protobuf six pydantic "
    "tensorboard torch-optimi pyonmttok ctranslate2 pyahocorasick rapidfuzz subword-nmt sacremoses "
    "huggingface_hub packaging fastapi uvicorn portalocker requests tokenizers pandas aiohttp",
    "sockeye": "numpy pyyaml sacrebleu sentencepiece packaging tensorboard",
}


def install_peer(peer: str) -> Path:
    """Create the virtual environment of `peer` if it is missing, and return its interpreter."""
    directory = WORK_DIRECTORY / f"venv-{peer}"
    python = directory / "bin" / "python"
    marker_file = directory / f"installed-{VERSIONS[peer]}"
    if not marker_file.exists():
        run = partial(subprocess.run, check=True, timeout=INSTALL_TIMEOUT_SECONDS)
        pip = [python, "-m", "pip", "install", "--quiet"]
        run([find_interpreter(), "-m", "venv", "--clear", directory])
        run([*pip, TORCH_REQUIREMENT, *DEPENDENCIES[peer].split()])
        run([*pip, "--no-deps", f"{peer}=={VERSIONS[peer]}"])
        marker_file.touch()
    return python


def find_interpreter() -> str:
    for path in filter(None, map(shutil.which, INTERPRETERS)):
        # A version manager's shim exists even where its version is not selected.
        if subprocess.run([path, "--version"], capture_output=True, timeout=60).returncode == 0:
            return path
    sys.exit(f"eole and Sockeye need {TORCH_REQUIREMENT}, and so one of {', '.join(INTERPRETERS)} on PATH")
