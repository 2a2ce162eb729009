"""Time to quality of Thyda, eole and Sockeye, with equal corpus, vocabulary size, model size and cores."""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import corpus
import sacrebleu
from peer_environments import VERSIONS, WORK_DIRECTORY, install_peer
from peers import MODEL_SHAPE, CurvePoint, train_eole, train_sockeye

from thyda import Translator
from thyda.pages import Chart, write_page

CORPUS_DIRECTORY = WORK_DIRECTORY / "corpus"
RUNS_DIRECTORY = WORK_DIRECTORY / "runs"
CORES = (0, 1)
# The learning rate decays to zero, so each update count needs a separate run.
UPDATE_COUNTS = (610, 420, 150)
# Pretrained without Icelandic. Its updates take about as long as 420 from scratch.
T5_MODEL = "google-t5/t5-small"
T5_UPDATE_COUNT = 190


def build_scratch_arguments(updates: int) -> list[str]:
    overrides = [f"model.{key}={value}" for key, value in asdict(MODEL_SHAPE).items()]
    overrides += [f"vocabulary.size={corpus.PIECES}", f"train.updates={updates}"]
    return ["train", *(f"--set={override}" for override in overrides)]


def build_t5_arguments(updates: int) -> list[str]:
    overrides = [
        f"train.updates={updates}",
        "train.learning_rate=1e-3",
        "train.warmup=10",
        "train.accumulate=1",
        "train.batch_tokens=500",
        f"pieces={corpus.PIECES}",
    ]
    return ["adapt", T5_MODEL, *(f"--set=adapt.{override}" for override in overrides)]


def train_thyda(
    name: str, build_arguments: Callable[[int], list[str]], updates: int, core: int
) -> CurvePoint:
    """Time the whole command: start-up, subword training, training, validation and export."""
    output_directory = RUNS_DIRECTORY / f"{name}-{updates}"
    dev_file = CORPUS_DIRECTORY / "dev.tsv"
    command = [sys.executable, "-m", "thyda", *build_arguments(updates), CORPUS_DIRECTORY / "train.tsv"]
    command += ["--dev", dev_file, "--from", "is", "-o", output_directory, "--set=machine.threads=1"]
    start_time = time.perf_counter()
    subprocess.run(["taskset", "--cpu-list", str(core), *command], check=True, stderr=subprocess.DEVNULL)
    seconds = time.perf_counter() - start_time
    lines = dev_file.read_text(encoding="utf-8").splitlines()
    references, sources = zip(*(line.split("\t") for line in lines), strict=True)
    translations = list(Translator(output_directory, beam=1, threads=1).translate_lines(sources))
    return CurvePoint(updates, seconds, seconds, sacrebleu.corpus_chrf(translations, [references]).score)


def run_on_free_cores[Result](jobs: Sequence[Callable[[int], Result]]) -> list[Result]:
    """Call each of `jobs` with the number of the next free core."""
    free_cores: SimpleQueue[int] = SimpleQueue()
    for core in CORES:
        free_cores.put(core)

    def run_job(job: Callable[[int], Result]) -> Result:
        core = free_cores.get()
        try:
            return job(core)
        finally:
            free_cores.put(core)

    with ThreadPoolExecutor(len(CORES)) as pool:
        return list(pool.map(run_job, jobs))


def report_curves(curves: dict[str, list[CurvePoint]]) -> None:
    for name, points in curves.items():
        for point in points:
            print(f"{name:20} {point.updates:6,} updates {point.wall_seconds:7.0f} s   chrF {point.chrf:.1f}")
    (RUNS_DIRECTORY / "curves.json").write_text(json.dumps(curves))
    lines = {name: [(point.wall_seconds, point.chrf) for point in points] for name, points in curves.items()}
    plot_path = RUNS_DIRECTORY / "curves.svg"
    write_page(plot_path, "chart.svg", chart=Chart("is→en on one core", "seconds", "chrF", lines))
    print(f"The plot is {plot_path}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with parallel/*.tsv.gz")
    corpus.prepare(parser.parse_args().data, CORPUS_DIRECTORY)
    shutil.rmtree(RUNS_DIRECTORY, ignore_errors=True)
    for peer in VERSIONS:
        install_peer(peer)

    eole_curve, sockeye_curve = run_on_free_cores(
        [
            partial(train_eole, CORPUS_DIRECTORY, RUNS_DIRECTORY / "eole"),
            partial(train_sockeye, CORPUS_DIRECTORY, RUNS_DIRECTORY / "sockeye"),
        ]
    )
    jobs = [partial(train_thyda, "from_t5", build_t5_arguments, T5_UPDATE_COUNT)]
    jobs += [partial(train_thyda, "from_scratch", build_scratch_arguments, count) for count in UPDATE_COUNTS]
    t5_point, *thyda_curve = run_on_free_cores(jobs)
    report_curves(
        {
            "Thyda": sorted(thyda_curve),
            "Sockeye": sockeye_curve,
            "eole": eole_curve,
            "Thyda from t5-small": [t5_point],
        }
    )

    baseline = max(eole_curve[-1], sockeye_curve[-1], key=lambda point: point.chrf)
    seconds_to_baseline = [point.wall_seconds for point in thyda_curve if point.chrf >= baseline.chrf]
    if not seconds_to_baseline:
        sys.exit(f"No run of {UPDATE_COUNTS} updates reached the best baseline chrF, {baseline.chrf:.1f}")
    print(f"ratio: {baseline.wall_seconds / min(seconds_to_baseline):.2f}")


if __name__ == "__main__":
    main()
