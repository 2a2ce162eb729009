"""`thyda free`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, confirm

from thyda.cli.options import Assignments


def command(
    recipes: Annotated[
        list[Path], Argument(metavar="RECIPE...", help="Every recipe that uses the directory.")
    ],
    workdir: Annotated[Path, Option(help="The working directory of thyda run.")],
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
    assignments: Assignments = None,
) -> None:
    """Delete the cached stages that neither the recipes nor the latest run use."""
    from thyda.files import get_size_bytes
    from thyda.progress import log_info
    from thyda.recipe.garbage_collection import delete_unused_stages
    from thyda.recipe.settings import load_recipe

    def confirm_deletion(directories: list[Path]) -> bool:
        for directory in directories:
            print(f"{get_size_bytes(directory) / 1e6:10,.1f} MB  {directory}")
        if not yes and not sys.stdin.isatty():
            log_info("To delete these, add --yes.")
        return yes or (sys.stdin.isatty() and confirm("Delete these?", err=True))

    deleted = delete_unused_stages(
        [load_recipe(path, assignments or []) for path in recipes], workdir, confirm_deletion
    )
    log_info(f"Stage directories deleted: {len(deleted)}")
