"""Helpers of the cleaning benchmarks: corpora generated from real text, and a command's resource usage.

The data directory holds parallel/*.tsv.gz (English TAB Icelandic), mono/*.LANG.gz and test/.
"""

import gzip
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

WORK_DIRECTORY = Path(__file__).resolve().parent.parent / "work"
THYDA_COMMAND = [sys.executable, "-m", "thyda"]


def read_lines(path: Path) -> list[str]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return content.decode().removesuffix("\n").split("\n")


def read_rows(data_directory: Path, pattern: str) -> list[tuple[str, ...]]:
    paths = sorted(data_directory.glob(pattern))
    if not paths:
        sys.exit(f"No file in {data_directory} matches {pattern}")
    return [tuple(line.split("\t")) for path in paths for line in read_lines(path) if line]


def generate_rows(
    rows: Sequence[tuple[str, ...]], row_count: int, min_words: int, max_words: int
) -> Iterator[tuple[str, ...]]:
    """Yield distinct rows, each a concatenation of two `rows` of `min_words` to `max_words` words."""
    candidates = sorted({row for row in rows if min_words <= len(row[0].split()) <= max_words})
    if row_count > len(candidates) ** 2 // 2:
        sys.exit(f"Cannot generate {row_count:,} distinct rows from {len(candidates):,} input rows")
    random.Random(1).shuffle(candidates)
    for row_index in range(row_count):
        epoch, index = divmod(row_index, len(candidates))
        # Each epoch uses a different offset, so no combination repeats.
        suffixes = candidates[(index + epoch + 1) % len(candidates)]
        yield tuple(f"{prefix} {suffix}" for prefix, suffix in zip(candidates[index], suffixes, strict=True))


def write_pairs(data_directory: Path, pair_count: int, output_directory: Path) -> list[Path]:
    """Write sentence-length pairs as two line-aligned files, a format that both tools read."""
    paths = [output_directory / "corpus.en", output_directory / "corpus.is"]
    pairs = generate_rows(read_rows(data_directory, "parallel/*.tsv.gz"), pair_count, 6, 30)
    with (
        paths[0].open("w", encoding="utf-8") as english_file,
        paths[1].open("w", encoding="utf-8") as icelandic_file,
    ):
        for english, icelandic in pairs:
            print(english, file=english_file)
            print(icelandic, file=icelandic_file)
    return paths


def write_english_text(data_directory: Path, sentence_count: int, output_directory: Path) -> Path:
    path = output_directory / "text.en"
    rows = generate_rows(read_rows(data_directory, "mono/*.en.gz"), sentence_count, 5, 16)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{row[0]}\n" for row in rows)
    return path


@dataclass(frozen=True)
class ResourceUsage:
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def measure_command(command: Sequence[object], log_path: Path) -> ResourceUsage:
    """Measure the whole process, start-up included."""
    start_time = time.monotonic()
    with log_path.open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} failed with exit code {process.returncode}:\n{log_path.read_text()[-2000:]}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ResourceUsage(usage.ru_utime + usage.ru_stime, time.monotonic() - start_time, peak_bytes)
