"""Atomic writes, locks and checksums."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from thyda.errors import ThydaError
from thyda.staging import STAGING_PREFIX, open_staging_directory, report_write_errors

_STDIN_DESCRIPTOR = 0


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a unique temporary path, which replaces `path` with the same mode only if the block succeeds.

    A device or a pipe is written directly, and a descriptor such as /dev/stdout at its current offset.
    """
    status = _get_status(path)
    mode = status.st_mode if status else stat.S_IFREG
    if stat.S_ISDIR(mode):
        raise ThydaError(f"{path} is a directory; name a file to write")
    descriptor = _find_descriptor(path) if status else None
    if descriptor is not None and (stat.S_ISREG(mode) or stat.S_ISSOCK(mode)):
        from tempfile import TemporaryDirectory

        # Opening `path` would truncate the file that the shell opened with >>, and fails on a socket.
        with report_write_errors(path), TemporaryDirectory(prefix="thyda-") as directory:
            yield (temporary := Path(directory, path.name))
            with temporary.open("rb") as source, os.fdopen(os.dup(descriptor), "wb") as destination:
                shutil.copyfileobj(source, destination)
    elif not stat.S_ISREG(mode):
        with report_write_errors(path):
            yield path
    elif status and not os.access(path, os.W_OK):
        raise ThydaError(f"{path} is read-only; name another file, or make it writable")
    else:
        path = path.resolve()
        with open_staging_directory(path) as staging:
            yield (temporary := staging / path.name)
            flush_to_disk(temporary)
            _copy_permissions(path, temporary)
            temporary.replace(path)


@contextmanager
def atomic_directory(path: Path, entry: str = "") -> Iterator[Path]:
    """Yield an empty staging directory, which replaces `path` only if the block succeeds.

    With `entry`, that subdirectory of the staging directory replaces `path`, and the rest is deleted.
    """
    path = path.resolve()
    with open_staging_directory(path, exclusive=True) as staging:
        # Releases with a fixed staging name leave this after a kill.
        shutil.rmtree(path.with_name(f"{STAGING_PREFIX}{path.name}"), ignore_errors=True)
        (contents := staging / "new").mkdir()
        yield contents
        backup = staging / "old"
        _copy_permissions(path, contents / entry)
        try:
            if path.is_dir():
                path.rename(backup)
            (contents / entry).rename(path)
        finally:
            if backup.exists() and not path.exists():
                backup.rename(path)


@contextmanager
def fill_empty_directory(path: Path) -> Iterator[Path]:
    """Yield a staging directory, whose entries move into `path` only if the block succeeds.

    Unlike in `atomic_directory`, an existing `path` is kept: it may be a mount point or a shell's cwd.
    """
    if not path.is_dir():
        with atomic_directory(path) as staging:
            require_empty_directory(path)
            yield staging
        return
    with open_staging_directory(path.resolve(), parent=path, exclusive=True) as staging:
        require_empty_directory(path)
        yield staging
        for entry in list(staging.iterdir()):
            entry.rename(path / entry.name)


def is_stream(path: Path) -> bool:
    """Whether `path` is a device, a pipe or a file descriptor, so that no file can be written beside it."""
    return path.exists() and (not (path.is_file() or path.is_dir()) or _find_descriptor(path) is not None)


def _get_status(path: Path) -> os.stat_result | None:
    """Unlike `Path.exists`, this raises for a symlink that the kernel refuses to follow."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _find_descriptor(path: Path) -> int | None:
    """The file descriptor that `path` names, such as 1 for /dev/stdout or for a symlink to /dev/fd/1."""
    descriptor_directory = Path("/dev/fd").resolve()
    while path.parent.resolve() != descriptor_directory:
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)


def _copy_permissions(source: Path, destination: Path) -> None:
    if not (status := _get_status(source)):
        return
    # Only root can set the owner, and some file systems store no owner, group or mode.
    if hasattr(os, "chown"):
        for user_id, group_id in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, user_id, group_id)
    with suppress(OSError):
        destination.chmod(stat.S_IMODE(status.st_mode))


def check_output_not_input(output: Path, *inputs: Path) -> None:
    """Raise if `output` is the same file as one of `inputs`, or as a redirected standard input."""
    if not output.is_file():
        return
    sources: list[Path | int] = [*inputs, _STDIN_DESCRIPTOR]
    for source in sources:
        with suppress(OSError):
            if os.path.samestat(output.stat(), os.stat(source)):  # noqa: PTH116
                raise ThydaError(f"{output} is also an input; write the result to another file")


def check_not_symlink(*paths: Path) -> None:
    """Raise if an output path that Thyda derived, and that the user did not name, is a symlink."""
    if link := next(filter(Path.is_symlink, paths), None):
        raise ThydaError(f"{link} is a symlink, and its target would be overwritten; remove the symlink")


def require_empty_directory(directory: Path) -> None:
    """Staging directories, which a killed process may have left, do not count as contents."""
    if directory.exists() and (
        not directory.is_dir()
        or any(not entry.name.startswith(STAGING_PREFIX) for entry in directory.iterdir())
    ):
        raise ThydaError(f"{directory} already holds something else; name a new or empty directory")


def write_json(path: Path, value: Any) -> None:
    with write_atomically(path) as temporary:
        temporary.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ThydaError(f"{path} is not valid JSON: {error}") from None


def check_format_version(source: object, version: object, newest: int) -> None:
    """Raise unless this release can read format `version` of `source`."""
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise ThydaError(
            f"{source} has format {version!r}, but this Thyda reads up to {newest}; upgrade Thyda"
        )


def get_size_bytes(path: Path) -> int:
    return sum(entry.stat().st_size for entry in (path, *path.rglob("*")) if entry.is_file())


def compute_sha256(path: Path) -> str:
    """SHA-256 of a file, or of the names and contents of everything in a directory."""
    if path.is_dir():
        listing = [(child.name, compute_sha256(child)) for child in sorted(path.iterdir())]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def lock_directory(directory: Path, wait: bool = False) -> Iterator[None]:
    """Hold an exclusive lock on `directory`. The operating system releases it when the process exits."""
    import filelock

    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / ".lock", timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ThydaError(f"another Thyda process is working in {directory}") from None
    try:
        yield
    finally:
        lock.release()
