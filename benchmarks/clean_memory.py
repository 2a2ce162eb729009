"""Peak memory of `thyda clean` with default settings, by the size of the parallel or monolingual input."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from clean_corpus import THYDA_COMMAND, WORK_DIRECTORY, measure_command, write_english_text, write_pairs

PAPER_SENTENCE_COUNT = 45_000_000


def measure_peak_bytes(title: str, row_count: int, clean_arguments: list, output_directory: Path) -> int:
    """Run `thyda clean`, and print its table row."""
    command = [*THYDA_COMMAND, "clean", *clean_arguments, "-o", output_directory / "clean.tsv"]
    usage = measure_command(command, output_directory / "log")
    print(
        f"| {title} | {row_count:,} | {usage.peak_bytes / 1e6:,.0f} | {usage.cpu_seconds:,.0f} |", flush=True
    )
    return usage.peak_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with parallel/ and mono/")
    parser.add_argument("--pairs", type=int, nargs="*", default=[4_000_000])
    parser.add_argument(
        "--sentences", type=int, nargs="*", default=[1_000_000, 2_000_000, 4_000_000, 8_000_000]
    )
    arguments = parser.parse_args()
    WORK_DIRECTORY.mkdir(exist_ok=True)
    print("| input | rows | peak MB | CPU seconds |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as temporary_directory:
        directory = Path(temporary_directory)
        for row_count in arguments.pairs:
            paths = write_pairs(arguments.data, row_count, directory)
            measure_peak_bytes("pairs", row_count, [*paths, "--langs", "en", "is"], directory)
        peak_bytes = []
        for row_count in arguments.sentences:
            path = write_english_text(arguments.data, row_count, directory)
            # Sentence splitting would turn the concatenated rows into duplicates, which use no memory.
            clean_arguments = [path, "--langs", "en", "--no-split"]
            peak_bytes.append(measure_peak_bytes("English sentences", row_count, clean_arguments, directory))
    if len(peak_bytes) > 1:
        slope, intercept = np.polyfit(arguments.sentences, peak_bytes, 1)
        projected_gb = (intercept + slope * PAPER_SENTENCE_COUNT) / 1e9
        print(
            f"growth: {slope:.0f} bytes per sentence, "
            f"which extrapolates to {projected_gb:.1f} GB at {PAPER_SENTENCE_COUNT:,}"
        )


if __name__ == "__main__":
    main()
