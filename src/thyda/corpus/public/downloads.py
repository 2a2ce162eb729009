"""Resumable, verified and cached HTTP downloads."""

import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import platformdirs

from thyda.errors import ThydaError
from thyda.files import flush_to_disk
from thyda.progress import log_info, track_progress

if TYPE_CHECKING:
    import httpx

MAX_STALLED_ATTEMPTS = 3
TIMEOUT_SECONDS = 60
Checksum = tuple[str, str]  # A hashlib algorithm and its hexadecimal digest.


def get_cache_directory() -> Path:
    return Path(os.environ.get("THYDA_CACHE") or platformdirs.user_cache_dir("thyda")).expanduser()


def get_cache_path(kind: str, *key: object) -> Path:
    return get_cache_directory() / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:16]


def get_file_name(url: str) -> str:
    name = unquote(urlsplit(url).path).rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w.-]", "_", name).lstrip(".")[-100:] or "download"


def download_file(url: str, checksum: Checksum | None = None) -> Path:
    """Return the cached copy of `url`. Only a complete file that matches `checksum` is cached."""
    path = get_cache_path("downloads", url, checksum) / get_file_name(url)
    if path.exists():
        return path
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.parent / ".lock"):
        if not path.exists():
            partial_path = path.parent / ".partial"
            log_info(f"Downloading {url}")
            _download_with_retries(url, partial_path)
            try:
                verify_checksum(partial_path, checksum, url)
            except ThydaError:
                partial_path.unlink()
                raise
            flush_to_disk(partial_path)
            partial_path.replace(path)
    return path


def verify_checksum(path: Path, checksum: Checksum | None, origin: str) -> None:
    if checksum:
        algorithm, expected = checksum
        with path.open("rb") as file:
            actual = hashlib.file_digest(file, algorithm).hexdigest()
        if actual != expected.lower():
            raise ThydaError(
                f"{origin} has {algorithm} {actual}, expected {expected}; it is corrupt or has changed"
            )


def _download_with_retries(url: str, partial_path: Path) -> None:
    import httpx

    partial_path.touch()
    stalled_attempts = 0
    max_size = partial_path.stat().st_size
    with httpx.Client(follow_redirects=True, timeout=TIMEOUT_SECONDS) as client:
        while True:
            try:
                return _resume_download(client, url, partial_path)
            except (httpx.HTTPError, httpx.InvalidURL, _IncompleteDownloadError) as error:
                size = partial_path.stat().st_size
                stalled_attempts = 0 if size > max_size else stalled_attempts + 1
                max_size = max(size, max_size)
                if stalled_attempts == MAX_STALLED_ATTEMPTS:
                    raise ThydaError(f"could not download {url}: {error}; run again to resume") from None


class _IncompleteDownloadError(Exception):
    """The response was truncated or had the wrong range. A retry may succeed."""


def _resume_download(client: "httpx.Client", url: str, partial_path: Path) -> None:
    validator_path = partial_path.with_name(".version")
    validator = validator_path.read_bytes() if validator_path.exists() else b""
    # Without an If-Range validator, resuming could concatenate parts of two versions.
    offset = partial_path.stat().st_size if validator else 0
    headers = {b"Accept-Encoding": b"identity"}
    if offset:
        headers |= {b"Range": b"bytes=%d-" % offset, b"If-Range": validator}
    with client.stream("GET", url, headers=headers) as response:
        status = response.status_code
        content_range = re.fullmatch(rf"bytes {offset}-\d+/(\d+)", response.headers.get("Content-Range", ""))
        if status == 416 or (status == 206 and not content_range):
            validator_path.unlink(missing_ok=True)
            raise _IncompleteDownloadError(f"the server rejected the range from byte {offset}")
        if status not in (200, 206):
            raise ThydaError(f"could not download {url}: HTTP {status} {response.reason_phrase}")
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise ThydaError(
                f"{url} is a web page, not a corpus; download the file manually and pass its path"
            )
        if status == 206 and content_range:
            total_size = int(content_range[1])
        else:
            offset = 0
            total_size = int(response.headers.get("Content-Length", 0))
            partial_path.write_bytes(b"")
            etag = response.headers.get("ETag", "W/")
            last_modified = response.headers.get("Last-Modified", "")
            # If-Range does not accept a weak ETag.
            validator_path.write_bytes((last_modified if etag.startswith("W/") else etag).encode())
        with (
            partial_path.open("ab") as file,
            track_progress(get_file_name(url), total_size or None, offset) as advance,
        ):
            for chunk in response.iter_raw():
                advance(file.write(chunk))
    if (size := partial_path.stat().st_size) < total_size:
        raise _IncompleteDownloadError(f"received {size:,} of {total_size:,} bytes")
