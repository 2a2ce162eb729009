"""Private staging directories, in which an output is built before a rename publishes it."""

import errno
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from thyda.errors import ThydaError

STAGING_PREFIX = ".partial-"
# The owning process holds a lock on this file, so a lock that can be acquired marks a stale directory.
_LOCK_FILE = ".owner"
_DISK_FULL_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def open_staging_directory(
    output: Path, parent: Path | None = None, exclusive: bool = False
) -> Iterator[Path]:
    """Yield a unique empty directory in `parent` (by default beside `output`), and delete it afterwards.

    Staging directories for `output` that a killed process left are deleted first. With `exclusive`,
    one that another process is using raises ThydaError.
    """
    parent = parent or output.parent
    # The name is truncated to stay within NAME_MAX, so the checksum identifies it.
    prefix = f"{STAGING_PREFIX}{output.name[:32]}-{zlib.crc32(os.fsencode(output.name)):08x}-"
    root = parent / f"{prefix}{os.urandom(8).hex()}"
    with report_write_errors(output, root), ExitStack() as stack:
        parent.mkdir(parents=True, exist_ok=True)
        root.mkdir(mode=0o700)
        stack.callback(shutil.rmtree, root, ignore_errors=True)
        _hold_lock(root, stack)
        if _delete_stale_directories(root, prefix) and exclusive:
            raise ThydaError(f"another Thyda process is writing {output}")
        (directory := root / "contents").mkdir()
        yield directory


@contextmanager
def report_write_errors(output: Path | None = None, staging: Path | None = None) -> Iterator[None]:
    """Raise a full disk as OSError, and attribute it and any error inside `staging` to `output`."""
    try:
        yield
    except ThydaError:
        raise
    except Exception as error:
        filename = getattr(error, "filename", None)
        if isinstance(error, OSError) and error.errno and filename:
            if not (staging and staging.name in str(filename)):
                raise
            raise OSError(error.errno, error.strerror, str(output)) from None
        # Polars and safetensors raise their own types, with the system's message in the text.
        if code := next((code for code in _DISK_FULL_CODES if os.strerror(code) in str(error)), None):
            raise OSError(code, os.strerror(code), output and str(output)) from None
        raise


if sys.platform == "win32":

    def _hold_lock(root: Path, stack: ExitStack) -> None:
        stack.enter_context((root / _LOCK_FILE).open("xb"))

    def _is_in_use(lock: Path) -> bool:
        """Windows cannot delete an open file."""
        try:
            lock.unlink()
        except PermissionError:
            return True
        return False

else:
    import fcntl

    def _hold_lock(root: Path, stack: ExitStack) -> None:
        file = stack.enter_context((root / "unlocked").open("xb"))
        # On a file system without locks, writes still work, but stale directories remain.
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
            # Renamed once it is locked, so that no other process takes `root` for stale in between.
            (root / "unlocked").rename(root / _LOCK_FILE)

    def _is_in_use(lock: Path) -> bool:
        with os.fdopen(os.open(lock, os.O_RDWR | os.O_NOFOLLOW), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


def _delete_stale_directories(root: Path, prefix: str) -> int:
    """Delete the unlocked siblings of `root` that start with `prefix`. Returns the count of locked ones."""
    locked_count = 0
    # A directory may be writable but not readable, and a sibling may vanish or belong to another user.
    with suppress(OSError), os.scandir(root.parent) as entries:
        for entry in entries:
            if entry.name.startswith(prefix) and entry.name != root.name and not entry.is_symlink():
                with suppress(OSError):
                    if _is_in_use(Path(entry, _LOCK_FILE)):
                        locked_count += 1
                    else:
                        shutil.rmtree(entry)
    return locked_count
