"""Time, memory and disk usage of the paper recipe's data stages, on one and on ten million sentences."""

import argparse
import tempfile
from pathlib import Path

from clean_corpus import THYDA_COMMAND, WORK_DIRECTORY, measure_command, write_english_text, write_pairs

from thyda.files import get_size_bytes

RECIPE_TEMPLATE = """
languages = ["en", "is"]
clean.preset = "paper"
vocabulary = {{ monolingual = false, sentences = 100_000 }}

[data]
parallel = [["corpus.en", "corpus.is"]]
monolingual.en = {{ paths = ["text.en"], split = false }}
dev = ['{data_directory}/test/newsdev2021.en', '{data_directory}/test/newsdev2021.is']
"""
STAGES = ("clean", "clean.en", "vocabulary")


def measure_stages(data_directory: Path, row_count: int, output_directory: Path) -> float:
    """Print a table row for each of STAGES, and return their total CPU seconds."""
    parallel_bytes = sum(map(get_size_bytes, write_pairs(data_directory, row_count, output_directory)))
    monolingual_bytes = get_size_bytes(write_english_text(data_directory, row_count, output_directory))
    recipe_path = output_directory / "recipe.toml"
    recipe_path.write_text(RECIPE_TEMPLATE.format(data_directory=data_directory.resolve()))
    workdir = output_directory / "work"
    cpu_seconds = 0.0
    for stage in STAGES:
        command = [*THYDA_COMMAND, "run", recipe_path, "--workdir", workdir, "--until", stage]
        usage = measure_command(command, output_directory / "log")
        input_bytes = monolingual_bytes if stage == "clean.en" else parallel_bytes
        output_bytes = get_size_bytes(workdir / "stages" / stage)
        print(
            f"| {stage} | {row_count:,} | {input_bytes / 1e6:,.0f} | {usage.wall_seconds:,.0f} "
            f"| {usage.cpu_seconds:,.0f} | {usage.peak_bytes / 1e6:,.0f} | {output_bytes / 1e6:,.0f} |",
            flush=True,
        )
        cpu_seconds += usage.cpu_seconds
    return cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="a directory with parallel/, mono/ and test/"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    arguments = parser.parse_args()
    WORK_DIRECTORY.mkdir(exist_ok=True)
    print("| stage | rows | input MB | wall seconds | CPU seconds | peak MB | output MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    seconds_per_row = []
    for row_count in arguments.rows:
        with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as directory:
            seconds_per_row.append(measure_stages(arguments.data, row_count, Path(directory)) / row_count)
    print("CPU seconds per row at the smallest size, divided by those at the largest:")
    print(f"ratio: {seconds_per_row[0] / seconds_per_row[-1]:.2f}")


if __name__ == "__main__":
    main()
