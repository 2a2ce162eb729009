"""Finding and deleting the stages that no recipe uses any longer."""

import glob
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from thyda.errors import ThydaError
from thyda.files import lock_directory
from thyda.recipe.plan import RecipePlan
from thyda.recipe.settings import Recipe
from thyda.workflow.cache import STAGES_DIRECTORY, StageCache
from thyda.workflow.executors.scheduler import JOBS_DIRECTORY
from thyda.workflow.status import RUN_MANIFEST_FILE, read_run_manifest
from thyda.workflow.task import RECORD_FILE, lock_stage

_STAGE_DIRECTORY_NAME = re.compile(r"[0-9a-f]{16}(\.partial|\.trash)?")


def delete_unused_stages(
    recipes: Sequence[Recipe], workdir: Path, confirm: Callable[[list[Path]], bool]
) -> list[Path]:
    """Delete the directories that neither `recipes` nor the latest run use, if `confirm(directories)`.

    Returns those deleted.
    """
    if not (workdir / RUN_MANIFEST_FILE).exists():
        raise ThydaError(f"no recipe has run in {workdir}")
    if (workdir / STAGES_DIRECTORY).is_symlink():
        raise ThydaError(
            f"{workdir / STAGES_DIRECTORY} is a symlink, and thyda free does not follow symlinks"
        )
    with lock_directory(workdir):
        cache = StageCache(workdir)
        stages = [stage for recipe in recipes for stage in RecipePlan(recipe).graph.stages.values()]
        used = {cache.get_directory(stage) for stage in stages if cache.is_ready(stage)}
        # A stage's key is unknown until its inputs exist, so any of its directories may be in use.
        pending_names = {stage.name for stage in stages if not cache.is_ready(stage)}
        # The latest run may have had overrides that `recipes` lack.
        for label, directory in read_run_manifest(workdir).items():
            if directory:
                used.add(directory)
            else:
                pending_names.add(label.partition(" (")[0])
        unused = [
            directory
            for directory in _iterate_stage_directories(workdir)
            if directory.suffix == ".trash"
            or (directory.with_suffix("") not in used and directory.parent.name not in pending_names)
        ]
        if not unused or not confirm(unused):
            return []
        for directory in unused:
            # A job that outlived its command may still be running there.
            with lock_stage(directory):
                # Renamed first, so that a kill cannot leave a partly deleted stage that looks complete.
                shutil.rmtree(directory.rename(directory.with_suffix(".trash")))
            _delete_job_files(workdir / JOBS_DIRECTORY, f"{directory.parent.name}-{directory.stem}")
        return unused


def _iterate_stage_directories(workdir: Path) -> Iterator[Path]:
    """Yield the directories that a stage wrote, without following symlinks, and each `.trash` first."""
    candidates = (workdir / STAGES_DIRECTORY).glob("*/*")
    for directory in sorted(candidates, key=lambda path: (path.suffix != ".trash", path)):
        if (
            _STAGE_DIRECTORY_NAME.fullmatch(directory.name)
            and not (directory.is_symlink() or directory.parent.is_symlink())
            and (directory.is_dir() if directory.suffix else (directory / RECORD_FILE).is_file())
        ):
            yield directory


def _delete_job_files(jobs_directory: Path, prefix: str) -> None:
    if jobs_directory.is_symlink():
        return
    for path in list(jobs_directory.glob(f"{glob.escape(prefix)}*")):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
