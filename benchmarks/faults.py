"""Fault injection: a run that is killed at random times and fills its disk once must yield the same model."""

import argparse
import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from thyda.files import compute_sha256, get_size_bytes

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
WORK_DIRECTORY = REPOSITORY_ROOT / "work" / "bench-faults"
BASELINE_DIRECTORY = WORK_DIRECTORY / "baseline"
MOUNT_POINT = WORK_DIRECTORY / "disk"
FAULTED_DIRECTORY = MOUNT_POINT / "faulted"
COMPARED_OUTPUTS = ("model.safetensors", "ctranslate2", "tokens.json", "thyda.json")
# The delay before a kill must be able to exceed the start-up time, or a run would make no progress.
STARTUP_ALLOWANCE_SECONDS = 8


def start_run(recipe: Path, workdir: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "thyda", "run", str(recipe), "--workdir", str(workdir)]
    # With the default of 30 seconds, most runs would be killed before their first checkpoint.
    command += ["--set", "machine.checkpoint_seconds=1"]
    with (WORK_DIRECTORY / f"{workdir.name}.log").open("ab") as log:
        return subprocess.Popen(command, stdout=log, stderr=log)


def run_to_completion(recipe: Path, workdir: Path) -> None:
    if exit_code := start_run(recipe, workdir).wait():
        sys.exit(f"thyda run failed with exit code {exit_code}; see {WORK_DIRECTORY / workdir.name}.log")


def fill_disk(mount_point: Path) -> Path:
    """Write a file until the file system is full, and return its path."""
    filler_path = mount_point / "filler"
    with filler_path.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**16))
        except OSError as error:
            assert error.errno == errno.ENOSPC
    return filler_path


def run_with_faults(recipe: Path, kill_count: int, baseline_seconds: float) -> int:
    """Return the number of SIGKILL signals that terminated a running process."""
    rng = random.Random(1)
    terminated_count = 0
    for kill_index in range(kill_count):
        process = start_run(recipe, FAULTED_DIRECTORY)
        time.sleep(rng.uniform(0, STARTUP_ALLOWANCE_SECONDS + 1.5 * baseline_seconds / kill_count))
        if kill_index == kill_count // 3:
            filler_path = fill_disk(MOUNT_POINT)
            print(f"with the disk full, the run exited with code {process.wait()}", flush=True)
            filler_path.unlink()
            process = start_run(recipe, FAULTED_DIRECTORY)
            time.sleep(rng.uniform(0, STARTUP_ALLOWANCE_SECONDS))
        process.kill()
        terminated_count += process.wait() == -signal.SIGKILL
    run_to_completion(recipe, FAULTED_DIRECTORY)
    return terminated_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used")
    parser.add_argument("--recipe", type=Path, default=REPOSITORY_ROOT / "recipes" / "demo.toml")
    parser.add_argument("--kills", type=int, default=30)
    arguments = parser.parse_args()
    if user_id := os.geteuid():
        sys.exit(f"This benchmark mounts a tmpfs, which requires root; the effective user id is {user_id}")
    shutil.rmtree(WORK_DIRECTORY, ignore_errors=True)
    MOUNT_POINT.mkdir(parents=True)
    start_time = time.monotonic()
    run_to_completion(arguments.recipe, BASELINE_DIRECTORY)
    baseline_seconds = time.monotonic() - start_time
    disk_bytes = 2 * get_size_bytes(BASELINE_DIRECTORY) + 2**27
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={disk_bytes}", "tmpfs", MOUNT_POINT], check=True)
    try:
        terminated_count = run_with_faults(arguments.recipe, arguments.kills, baseline_seconds)
        is_identical = {
            name: compute_sha256(BASELINE_DIRECTORY / "model" / name)
            == compute_sha256(FAULTED_DIRECTORY / "model" / name)
            for name in COMPARED_OUTPUTS
        }
    finally:
        subprocess.run(["umount", MOUNT_POINT], check=True)
    print(f"{terminated_count} kills terminated a running process; identical to the baseline: {is_identical}")
    print(f"ratio: {sum(is_identical.values()) / len(is_identical):.2f}")
    sys.exit(not all(is_identical.values()))


if __name__ == "__main__":
    main()
