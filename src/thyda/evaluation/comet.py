"""COMET, run as a subprocess in a separate environment, since it requires NumPy 1 and transformers 4."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from thyda.errors import ThydaError
from thyda.files import read_json
from thyda.progress import log_info

DEFAULT_MODEL = "Unbabel/wmt22-comet-da"
COMMAND = "comet-score"
# NumPy 1 has no wheels for later Pythons, and COMET imports pkg_resources, which later setuptools lack.
UV_TOOL_ARGUMENTS = ("--python", ">=3.11,<3.13", "--from", "unbabel-comet==2.2.7", "--with", "setuptools<81")


@dataclass(frozen=True)
class CometScore:
    score: float
    model: str


class CometScorer:
    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        """`model` is a name on the Hugging Face hub, or a .ckpt file."""
        if model.endswith(".ckpt") and not Path(model).is_file():
            raise ThydaError(f"there is no COMET checkpoint at {model}")
        self.model = model
        self._command = _resolve_command()

    def score_systems(
        self, sources: Sequence[str], systems: Sequence[Sequence[str]], references: Sequence[str]
    ) -> list[CometScore]:
        """Return each system's mean segment score."""
        log_info(f"Scoring with {self.model}. The first run downloads COMET and the model, several GB.")
        with TemporaryDirectory(prefix="thyda-comet-") as directory_name:
            directory = Path(directory_name)
            files = [
                _write_lines(directory / f"system-{index}", lines) for index, lines in enumerate(systems)
            ]
            self._run_command(
                *("--sources", _write_lines(directory / "sources", sources)),
                *("--references", _write_lines(directory / "references", references)),
                *("--translations", *files),
                *("--to_json", str(directory / "scores.json")),
            )
            segment_scores = read_json(directory / "scores.json")
        return [
            CometScore(fmean(line["COMET"] for line in segment_scores[file]), self.model) for file in files
        ]

    def _run_command(self, *arguments: str) -> None:
        command = [*self._command, "--model", self.model, "--quiet", *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if result.returncode == 0:
            return
        # COMET reports every failed download with this message.
        if "not supported by COMET" in result.stderr:
            raise ThydaError(f"COMET could not download {self.model}; check the name, network and hub login")
        # uv's message starts at "error:". A traceback's message is its last line.
        match = re.search(r"^error: (?s:.*)|^.+\Z", result.stderr.strip(), re.MULTILINE)
        reason = " ".join(match[0].split()) if match else f"exit status {result.returncode}"
        raise ThydaError(f"{COMMAND} failed: {reason}")


def _resolve_command() -> list[str]:
    if executable := shutil.which(COMMAND):
        return [executable]
    if not find_spec("uv"):
        raise ThydaError('COMET is not installed; run in Thyda\'s source directory: pip install ".[comet]"')
    return [sys.executable, "-m", "uv", "tool", "run", *UV_TOOL_ARGUMENTS, COMMAND]


def _write_lines(path: Path, lines: Sequence[str]) -> str:
    # COMET would treat a carriage return inside a line as a line break.
    path.write_text("".join(" ".join(line.split()) + "\n" for line in lines), encoding="utf-8")
    return str(path)
