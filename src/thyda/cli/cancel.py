"""`thyda cancel`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from thyda.errors import ThydaError


def command(workdir: Annotated[Path, Argument(help="The working directory of thyda run.")]) -> None:
    """Cancel the Slurm jobs of a run whose process has exited. A running one cancels them on Ctrl-C."""
    from thyda.files import lock_directory
    from thyda.progress import log_info
    from thyda.workflow.executors.profile import ClusterProfile
    from thyda.workflow.executors.scheduler import JOBS_DIRECTORY, create_executor

    if not (workdir / JOBS_DIRECTORY).is_dir():
        raise ThydaError(f"no jobs have been submitted from {workdir}")
    with lock_directory(workdir):
        executor = create_executor(ClusterProfile(), workdir)
        jobs = executor.get_active_jobs()
        executor.cancel_jobs()
    log_info(f"Jobs cancelled: {len(jobs)}")
