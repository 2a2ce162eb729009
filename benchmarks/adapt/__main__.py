"""Fine-tuning speed and memory against Seq2SeqTrainer, on mBART-25's architecture with random weights."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import mbart_inputs

from thyda.text.vocabulary import Vocabulary
from thyda.training.metrics import read_metrics

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
WORK_DIRECTORY = SCRIPT_DIRECTORY.parents[1] / "work" / "bench-adapt"
CHECKPOINT_DIRECTORY = WORK_DIRECTORY / "mbart"
SITE_DIRECTORY = WORK_DIRECTORY / "site"
TRAIN_FILE = WORK_DIRECTORY / "train.tsv"
UPDATE_COUNT = 6
BASELINE_OPTIONS = {
    "Seq2SeqTrainer, as its example": {"max_steps": 9},
    "Seq2SeqTrainer, tuned": {
        "max_steps": 3,
        # Batches of 32 do not fit in 24 GB.
        "per_device_train_batch_size": 16,
        "train_sampling_strategy": "group_by_length",
        "optim": "adamw_torch_fused",
        "bf16": "avx512_bf16" in Path("/proc/cpuinfo").read_text(),
    },
}


def run_command(command: list, environment: dict[str, str] | None = None) -> tuple[str, float]:
    """Return the command's standard output and its peak resident memory in GB."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed with exit code {os.waitstatus_to_exitcode(status)}")
    return output, usage.ru_maxrss / 2**20


def measure_thyda(pairs: list[list[str]]) -> tuple[float, float]:
    """Return sentences per second, and the peak GB of the whole command, loading and export included."""
    output_directory = WORK_DIRECTORY / "thyda"
    shutil.rmtree(output_directory, ignore_errors=True)
    overrides = [
        f"adapt.train.updates={UPDATE_COUNT}",
        "adapt.train.decay=1",
        # As in the baseline, no checkpoint is written during the timed updates.
        "machine.checkpoint_seconds=3600",
        "adapt.train.validate_sentences=0",
    ]
    command = [sys.executable, "-m", "thyda", "adapt", CHECKPOINT_DIRECTORY, TRAIN_FILE]
    command += ["--dev", WORK_DIRECTORY / "dev.tsv", "--from", "is", "-o", output_directory]
    _, peak_gb = run_command([*command, *(f"--set={override}" for override in overrides)])
    tokenize = Vocabulary.load(output_directory).target.tokenize
    tokens_per_second = read_metrics(output_directory / "training" / "translate")[0]["tokens_per_second"]
    return tokens_per_second / fmean(len(tokenize(english)) + 1 for english, _ in pairs), peak_gb


def measure_baseline(options: dict) -> tuple[float, float]:
    """Return Seq2SeqTrainer's sentences per second and peak GB."""
    command = [sys.executable, SCRIPT_DIRECTORY / "trainer.py", CHECKPOINT_DIRECTORY, TRAIN_FILE]
    command += [WORK_DIRECTORY / "trainer", json.dumps(options)]
    output, peak_gb = run_command(command, os.environ | {"PYTHONPATH": str(SITE_DIRECTORY)})
    tokens_per_second, tokens_per_sentence = map(float, output.splitlines()[-1].split())
    return tokens_per_second / tokens_per_sentence, peak_gb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with parallel/*.tsv.gz")
    data_directory = parser.parse_args().data
    if not (CHECKPOINT_DIRECTORY / mbart_inputs.SUBWORDS_FILE).exists():
        script = SCRIPT_DIRECTORY / "mbart_inputs.py"
        subprocess.run([sys.executable, script, CHECKPOINT_DIRECTORY], check=True)
    if not SITE_DIRECTORY.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", SITE_DIRECTORY]
        subprocess.run([*pip, "accelerate"], check=True)
    throughput, peak_gb = measure_thyda(mbart_inputs.write_pairs(data_directory, WORK_DIRECTORY))
    print(f"{'Thyda':32} {throughput:5.2f} sentences/s {peak_gb:6.2f} GB", flush=True)
    speedups = []
    for name, options in BASELINE_OPTIONS.items():
        baseline_throughput, baseline_peak_gb = measure_baseline(options)
        speedups.append(throughput / baseline_throughput)
        print(
            f"{name:32} {baseline_throughput:5.2f} sentences/s {baseline_peak_gb:6.2f} GB  "
            f"Thyda: {speedups[-1]:.2f}x the speed in {peak_gb / baseline_peak_gb:.1%} of the memory",
            flush=True,
        )
    print(f"ratio: {speedups[0]:.2f}")


if __name__ == "__main__":
    main()
