"""Inference speed: published architectures against stock engines, and the built-in model by interface."""

import argparse
from pathlib import Path

import interfaces
import real_weights
import shapes

PARTS = {
    "interfaces": interfaces.run_benchmark,
    "real-weights": real_weights.run_benchmark,
    "shapes": shapes.run_benchmark,
}
WORK_DIRECTORY = Path(__file__).resolve().parents[2] / "work" / "bench-translate"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="a directory with test/newsdev2021.* and mono/"
    )
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--prepare", action="store_true", help="only build the checkpoints for `shapes`")
    arguments = parser.parse_args()
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    if arguments.prepare:
        shapes.prepare_checkpoints(WORK_DIRECTORY)
        return
    for name, run_benchmark in PARTS.items():
        if arguments.only in (None, name):
            run_benchmark(arguments.data, WORK_DIRECTORY)


if __name__ == "__main__":
    main()
