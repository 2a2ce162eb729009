"""Pairs cleaned per CPU second by `thyda clean` and by OpusFilter, on the same files, start-up included."""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clean_corpus import THYDA_COMMAND, WORK_DIRECTORY, ResourceUsage, measure_command, write_pairs

OPUSFILTER_REQUIREMENTS = ["opusfilter==3.3.1", "pycld2==0.42"]

# Each OpusFilter filter, with the equivalent Thyda rules.
COMPARABLE_RULES = [
    ({"LengthFilter": {"unit": "word", "min_length": 1, "max_length": 250}}, ["empty", "length"]),
    ({"LengthRatioFilter": {"unit": "char", "threshold": 2}}, ["length_ratio"]),
    ({"LongWordFilter": {"threshold": 80}}, ["long_word"]),
    ({"HtmlTagFilter": {}}, ["markup_mismatch"]),
    ({"CharacterScoreFilter": {"scripts": ["Latin", "Latin"], "thresholds": [0.5, 0.5]}}, ["script"]),
    ({"TerminalPunctuationFilter": {}}, ["truncated"]),
    ({"NonZeroNumeralsFilter": {}}, ["numbers"]),
    ({"SimilarityFilter": {}}, ["untranslated"]),
]
LANGUAGE_ID_RULE = ({"Cld2Filter": {"languages": ["en", "is"], "thresholds": [0, 0]}}, ["wrong_language"])
RULE_SETS = {
    "comparable rules": COMPARABLE_RULES,
    "with language identification": [*COMPARABLE_RULES, LANGUAGE_ID_RULE],
}


def install_opusfilter() -> Path:
    """Create OpusFilter's virtual environment if it is missing, and return the executable."""
    environment = WORK_DIRECTORY / "opusfilter"
    executable = environment / "bin" / "opusfilter"
    if not executable.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        pip = environment / "bin" / "pip"
        subprocess.run([pip, "install", "--quiet", *OPUSFILTER_REQUIREMENTS], check=True)
    return executable


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)


def run_opusfilter(
    executable: Path, input_paths: list[Path], rules: list, output_directory: Path
) -> tuple[ResourceUsage, int]:
    """Return the resource usage and the number of pairs kept."""
    output_directory.mkdir()
    step_parameters: dict[str, dict] = {
        "preprocess": {"preprocessors": [{"WhitespaceNormalizer": {}}]},
        "remove_duplicates": {},
        "filter": {"filters": [filter_config for filter_config, _ in rules]},
    }
    steps = []
    inputs = list(map(str, input_paths))
    for step_type, parameters in step_parameters.items():
        outputs = [f"{step_type}.en", f"{step_type}.is"]
        steps.append({"type": step_type, "parameters": {"inputs": inputs, "outputs": outputs, **parameters}})
        inputs = outputs
    config = {"common": {"output_directory": str(output_directory)}, "steps": steps}
    config_path = output_directory / "configuration.yaml"
    config_path.write_text(json.dumps(config))
    usage = measure_command([executable, config_path], output_directory / "log")
    return usage, count_lines(output_directory / "filter.en")


def run_thyda(
    input_paths: list[Path], rules: list | None, output_directory: Path
) -> tuple[ResourceUsage, int]:
    """Return the resource usage and the number of pairs kept. `rules=None` selects the default settings."""
    output_path = output_directory / "clean.tsv"
    command = [*THYDA_COMMAND, "clean", *input_paths, "--langs", "en", "is", "-o", output_path]
    if rules:
        enabled_rules = ["spaces", "duplicate", *(name for _, names in rules for name in names)]
        command += ["--set=preset=none", *(f"--set={name}=true" for name in enabled_rules)]
    return measure_command(command, output_directory / "log"), count_lines(output_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with parallel/*.tsv.gz")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    arguments = parser.parse_args()
    WORK_DIRECTORY.mkdir(exist_ok=True)
    opusfilter = install_opusfilter()
    with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as temporary_directory:
        directory = Path(temporary_directory)
        input_paths = write_pairs(arguments.data, arguments.pairs, directory)
        input_bytes = sum(path.stat().st_size for path in input_paths)
        print(f"{arguments.pairs:,} pairs, {input_bytes / 1e6:,.0f} MB", flush=True)
        # OpusFilter uses one core, so its two runs are concurrent. Thyda's are sequential.
        with ThreadPoolExecutor() as pool:
            futures = {
                title: pool.submit(run_opusfilter, opusfilter, input_paths, rules, directory / title)
                for title, rules in RULE_SETS.items()
            }
        results = {("OpusFilter", title): future.result() for title, future in futures.items()}
        for title, rules in {**RULE_SETS, "default settings": None}.items():
            results["Thyda", title] = run_thyda(input_paths, rules, directory)

    print("| tool | rules | CPU seconds | wall seconds | pairs per CPU second | kept |")
    print("|---|---|--:|--:|--:|--:|")
    for (tool, title), (usage, kept_count) in results.items():
        print(
            f"| {tool} | {title} | {usage.cpu_seconds:.1f} | {usage.wall_seconds:.1f} "
            f"| {arguments.pairs / usage.cpu_seconds:,.0f} | {kept_count / arguments.pairs:.1%} |"
        )
    speedup, language_id_speedup = (
        results["OpusFilter", title][0].cpu_seconds / results["Thyda", title][0].cpu_seconds
        for title in RULE_SETS
    )
    print(f"with language identification: {language_id_speedup:.1f} times OpusFilter's speed")
    print(f"ratio: {speedup:.1f}")


if __name__ == "__main__":
    main()
