"""`thyda run`."""

import math
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from thyda.cli.options import Assignments

if TYPE_CHECKING:
    from thyda.recipe.run import PlannedStage

SECONDS_PER_DAY = 24 * 3600


def command(
    recipe: Annotated[Path, Argument(help="A recipe file, such as recipes/demo.toml.")],
    workdir: Annotated[Path, Option(help="Where stages are cached, and the model and report are written.")],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show which stages would run, why, and at what cost.")
    ] = False,
    until: Annotated[str | None, Option(metavar="STAGE", help="Stop after this stage.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="PROFILE", help="Run the stages as jobs: a cluster profile, or local.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Turn a recipe's corpora into a translator. The same command resumes after an interruption."""
    from thyda.recipe.delivery import MODEL_DIRECTORY, REPORT_FILE
    from thyda.recipe.report import print_report
    from thyda.recipe.run import plan_recipe, run_recipe
    from thyda.recipe.settings import load_recipe
    from thyda.workflow.executors.profile import ClusterProfile

    settings = load_recipe(recipe, assignments or [])
    profile = ClusterProfile.load(cluster) if cluster else None
    if dry_run:
        _show_plan(plan_recipe(settings, workdir, until))
        return
    if not (results := run_recipe(settings, workdir, until, profile)):
        return
    print_report(results)
    evaluation = next(item for item in reversed(results["evaluations"]) if item["samples"])
    source, target = evaluation["direction"].split("-")
    text = min((sample["source"] for sample in evaluation["samples"]), key=len)
    arguments = [
        "translate",
        "--model",
        str(workdir / MODEL_DIRECTORY),
        "--from",
        source,
        "--to",
        target,
        text,
    ]
    command_line = shlex.join([_get_program_name(), *arguments])
    print(f"\nThe report is {workdir / REPORT_FILE}. To translate, type:\n\n  {command_line}\n")


def _show_plan(plan: Mapping[str, "PlannedStage"]) -> None:
    from thyda.progress import format_duration

    def format_cost(seconds: float, size: float) -> str:
        if math.isnan(seconds):
            time = "?"
        elif seconds < SECONDS_PER_DAY:
            time = format_duration(seconds)
        else:
            time = f"{seconds / 3600:,.0f} h"
        return f"{time:>10} {'?' if math.isnan(size) else format(size / 1e6, ',.0f'):>7} MB"

    width = max(map(len, plan))
    for name, (reason, estimate) in plan.items():
        print(
            f"{name:<{width}}  "
            + (f"{format_cost(*estimate[:2])}  will run: {reason}" if reason else "cached")
        )
    if estimates := [estimate for reason, estimate in plan.values() if reason]:
        total = format_cost(
            sum(estimate.core_seconds for estimate in estimates),
            sum(estimate.disk_bytes for estimate in estimates),
        )
        unknown = "; ? depends on a download" * ("?" in total)
        print(f"{'total':<{width}}  {total}  roughly, on one CPU core{unknown}")


def _get_program_name() -> str:
    """This command as the user can type it, which is its path while the environment is not activated."""
    executable = Path(sys.argv[0])
    if shutil.which("thyda") or executable.stem != "thyda":
        return "thyda"
    return str(executable.relative_to(Path.cwd()) if executable.is_relative_to(Path.cwd()) else executable)
