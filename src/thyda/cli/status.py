"""`thyda status`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def command(workdir: Annotated[Path, Argument(help="The working directory of thyda run.")]) -> None:
    """Show each stage's state, shards, speed and time left."""
    from thyda.progress import format_duration
    from thyda.workflow.status import get_stage_statuses

    statuses = get_stage_statuses(workdir)
    for status in statuses:
        parts = [status.state]
        if status.partition_count:
            parts.append(f"{status.partitions_done} of {status.partition_count} jobs done")
        if status.done:
            total = f" of {status.total:,.0f}" if status.total else ""
            parts.append(f"{status.done:,.0f}{total} {status.unit}".strip())
        if status.per_second:
            parts.append(f"{status.per_second:,.1f} per second")
        if status.seconds is not None:
            parts.append(
                f"took {format_duration(status.seconds)}"
                if status.state == "done"
                else f"{format_duration(status.seconds)} left"
            )
        print(f"{status.label:<{max(len(other.label) for other in statuses)}}  {', '.join(parts)}")
    print(f"{sum(status.state == 'done' for status in statuses)} of {len(statuses)} stages are done.")
