"""Training and generation on one GPU: Thyda beside Sockeye, eole and transformers.

Every contestant is a process of its own. They all start up at once and are then suspended, and each is
resumed alone for its timing, so start-up is paid once and disturbs no measurement.
"""

import argparse
import signal
import sys
from pathlib import Path

# The corpora and the peers' configuration are those of the CPU benchmarks.
sys.path.append(str(Path(__file__).resolve().parents[1]))

import inputs
import plans
from base_part import BasePart
from context import Context
from generate_part import GeneratePart
from mbart_part import MbartPart

WORK = Path(__file__).resolve().parents[2] / "work" / "bench-gpu"
PARTS = ("base", "mbart", "generate")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a directory with parallel/*.tsv.gz; read only if --inputs is incomplete")
    add("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    add("--device", choices=("cuda", "cpu"), default="cuda")
    add("--toy", action="store_true", help="tiny models and batches, to test the benchmark itself")
    add("--model", type=Path, help="the Thyda model for `generate`; by default the one that `base` trained")
    add("--output", type=Path, default=WORK / "results", help="receives results.json and logs.txt")
    add("--work", type=Path, default=WORK, help="its runs/ subdirectory receives the checkpoints")
    add("--inputs", type=Path, default=WORK / "inputs", help="prepared corpora; created if missing")
    add("--site", type=Path, default=WORK / "site", help="the peers' packages; installed if missing")
    add("--prepare", action="store_true", help="only fill --inputs and --site, for an offline machine")
    add("--budgets", type=int, nargs="+", help="Thyda's update counts in `base`, each at least 60")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to Thyda's training runs")
    add("--compile-peers", action="store_true", help="turn on the peers' compilers, which take minutes")
    add("--startup-timeout", type=float, default=600, help="seconds for start-up and compilation")
    add("--timeout", type=float, default=600, help="seconds for each timing")
    arguments = parser.parse_args()
    arguments.only = arguments.only or PARTS
    if arguments.budgets and min(arguments.budgets) < plans.MIN_THYDA_UPDATES:
        parser.error(f"--budgets must be at least {plans.MIN_THYDA_UPDATES}, got {min(arguments.budgets)}")
    return arguments


def run_parts(context: Context) -> None:
    selected = context.arguments.only
    base = BasePart(context) if "base" in selected else None
    mbart = MbartPart(context) if "mbart" in selected else None
    generate = GeneratePart(context) if "generate" in selected else None
    context.wait_for_startup()
    context.measure_matrix_peak()
    # Thyda's adaptation holds GPU memory while suspended, and Seq2SeqTrainer needs nearly all of it.
    if mbart:
        mbart.measure_thyda()
    if base:
        base.measure_throughput()
        base.score_models()
    if generate:
        generate.measure_rates()
    if mbart:
        mbart.measure_trainer()
    ratios = [(part.name, part.compute_ratio()) for part in (generate, mbart, base) if part]
    if (ratio := ratios[-1][1]) is not None:
        print(f"ratio: {ratio:.2f}")


def main() -> None:
    arguments = parse_arguments()
    peer_interpreters = inputs.install_peers(arguments.site, arguments.only)
    inputs.prepare_corpora(arguments)
    if arguments.prepare:
        return
    # SIGTERM must unwind too, or suspended workers would keep their GPU memory.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    with Context(arguments, plans.select_plan(arguments), peer_interpreters) as context:
        run_parts(context)
    sys.exit(1 if context.results["failures"] else 0)


main()
