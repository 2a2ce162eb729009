"""Extracting a corpus from a downloaded zip or tar archive into the cache."""

import gzip
import json
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO

from thyda.corpus.naming import is_auxiliary_file
from thyda.corpus.public.downloads import Checksum, download_file, get_cache_path
from thyda.corpus.public.location import CorpusLocation
from thyda.errors import ThydaError
from thyda.files import write_atomically


def fetch_members(location: CorpusLocation, checksum: Checksum | None) -> list[Path]:
    """Return the cached members that match `location.member_patterns`, in the patterns' order."""
    directory = get_cache_path("corpora", location.urls[0], checksum, list(location.member_patterns))
    manifest = directory / ".files.json"
    if not manifest.exists():
        from filelock import FileLock

        archive = download_file(location.urls[0], checksum)
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / ".lock"):
            if not manifest.exists():
                names = _extract_members(archive, location, directory)
                with write_atomically(manifest) as temporary_path:
                    temporary_path.write_text(json.dumps(names), encoding="utf-8")
    return [directory / name for name in json.loads(manifest.read_bytes())]


def _extract_members(archive: Path, location: CorpusLocation, directory: Path) -> list[str]:
    """Extract under flattened names, which cannot escape `directory`, and return those names."""
    url = location.urls[0]
    extracted: dict[str, list[str]] = {pattern: [] for pattern in location.member_patterns}
    try:
        for member, open_member in _iter_members(archive):
            relative_name = member.removeprefix("./")
            pattern = next((pattern for pattern in extracted if fnmatchcase(relative_name, pattern)), None)
            if not pattern or (pattern == "*" and is_auxiliary_file(member)):
                continue
            name = member.replace("\\", "/").replace(":", "").replace("/", "_").lstrip("._")
            if any(name in names for names in extracted.values()):
                raise ThydaError(f"{archive} has two members that extract to {name}; extract it manually")
            with open_member() as stream, write_atomically(directory / name) as path, path.open("wb") as file:
                shutil.copyfileobj(stream, file)
            extracted[pattern].append(name)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        archive.unlink()
        reason = str(error).partition("\n")[0]
        raise ThydaError(f"the download of {url} is corrupt ({reason}); run again to retry") from None
    is_aligned_text = location.format == "text" and len(location.languages) > 1
    for pattern, names in extracted.items():
        if not names or (is_aligned_text and len(names) > 1):
            raise ThydaError(f"{url} has {len(names)} members that match {pattern}, expected 1")
    return [name for names in extracted.values() for name in sorted(names)]


def _iter_members(archive: Path) -> Iterator[tuple[str, Callable[[], IO[bytes]]]]:
    """Yield each regular file's name and a function that opens it."""
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zip_file:
            for info in zip_file.infolist():
                if not info.is_dir():
                    yield info.filename, partial(zip_file.open, info)
        return
    with tarfile.open(archive) as tar_file:
        for entry in tar_file:
            if entry.isfile():
                yield entry.name, partial(tarfile.ExFileObject, tar_file, entry)
        while tar_file.fileobj.read(1 << 20):  # The decompressor verifies its checksum only at EOF.
            pass
