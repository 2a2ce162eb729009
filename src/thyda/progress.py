"""Progress bars and log messages, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from thyda.files import read_json, write_json

if TYPE_CHECKING:
    from rich.console import Console

LOG_INTERVAL_SECONDS = 20
REPORT_INTERVAL_SECONDS = 2
# Called with the amount completed and the rate per second.
ProgressCallback = Callable[[float, float], None]
_report_file: ContextVar[Path | None] = ContextVar("report_file", default=None)


def log_info(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def create_console(*, stderr: bool = False) -> "Console":
    """A Rich console that prints text literally, without interpreting markup."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else 140
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def report_progress_to(path: Path) -> Iterator[None]:
    """Within the block, progress is also written to `path`, for `thyda status`."""
    token = _report_file.set(path)
    _write_report(0, None, "", 0)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            write_json(path, {**read_json(path), "ended": True})
        raise
    finally:
        _report_file.reset(token)


def _write_report(done: float, total: float | None, unit: str, per_second: float) -> None:
    if path := _report_file.get():
        report = {"done": done, "total": total, "unit": unit, "per_second": per_second}
        write_json(path, {**report, "time": time.time(), "ended": False})


@contextmanager
def track_progress(
    label: str, total: float | None, done: float = 0, shown: bool = True, unit: str = ""
) -> Iterator[Callable[[float], None]]:
    """Display progress from `done` to `total`. Call the yielded function with each increment."""
    initial = done
    start_time = time.monotonic()
    last_report_time = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_report_time
        done += amount
        now = time.monotonic()
        rate = (done - initial) / max(now - start_time, 1e-6)
        update_display(done, rate)
        if now - last_report_time >= REPORT_INTERVAL_SECONDS or done == total:
            last_report_time = now
            _write_report(done, total, unit, rate)

    with _open_display(label, total, done, shown) as update_display:
        _write_report(done, total, unit, 0)
        yield advance


@contextmanager
def _open_display(label: str, total: float | None, done: float, shown: bool) -> Iterator[ProgressCallback]:
    if not shown or not sys.stderr.isatty():
        yield _create_log_callback(label, total) if shown else lambda done, rate: None
        return
    from rich import progress as rich_progress

    columns = (
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(),
    )
    with rich_progress.Progress(
        *columns,
        console=create_console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(label, total=total, completed=int(done))
        yield lambda done, rate: bar.update(task, completed=done)


def _create_log_callback(label: str, total: float | None) -> ProgressCallback:
    last_log_time = time.monotonic()

    def log_progress(done: float, rate: float) -> None:
        nonlocal last_log_time
        if (now := time.monotonic()) - last_log_time < LOG_INTERVAL_SECONDS or not rate:
            return
        last_log_time = now
        if total:
            log_info(f"{label}: {done / total:.0%}, {format_duration(max(total - done, 0) / rate)} left")
        else:
            log_info(f"{label}: {done:,.0f} so far")

    return log_progress
