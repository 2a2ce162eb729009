"""Wheels, downloaded for their translation catalogs and never installed."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from thyda.corpus.public.downloads import get_cache_directory
from thyda.errors import ThydaError
from thyda.progress import log_info


def parse_pin(pin: str) -> tuple[str, str]:
    match = re.fullmatch(r"\s*([A-Za-z0-9][\w.-]*)\s*==\s*(\d[\w.!+]*)\s*", pin)
    if not match:
        raise ThydaError(f"pip:{pin} must pin one version, such as pip:django==5.2")
    return re.sub(r"[-_.]+", "-", match[1]).lower(), match[2]


def download_wheel(pin: str) -> Path:
    """Return the cached wheel for `NAME==VERSION`. pip applies the user's index and proxy settings."""
    name, version = parse_pin(pin)
    wheel = get_cache_directory() / "wheels" / f"{name}-{version}.whl"
    if wheel.exists():
        return wheel
    wheel.parent.mkdir(parents=True, exist_ok=True)
    log_info(f"Downloading {name} {version}")
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=wheel.parent) as directory:
        # Wheels only: pip executes an sdist's build code even to download it.
        options = ["--no-deps", "--only-binary", ":all:", "--ignore-requires-python", "--no-input"]
        command = [sys.executable, "-m", "pip", "download", *options, "--disable-pip-version-check"]
        result = subprocess.run(
            [*command, "--dest", directory, f"{name}=={version}"],
            capture_output=True,
            text=True,
            errors="replace",
        )
        wheels = list(Path(directory).glob("*.whl"))
        if result.returncode or not wheels:
            reason = result.stderr.strip().rpartition("\n")[2]
            raise ThydaError(f"pip could not download {name}=={version}: {reason}")
        wheels[0].replace(wheel)
    return wheel
