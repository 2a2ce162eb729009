"""Looking up corpora in mtdata's index, which is built once and cached."""

import difflib
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from thyda.corpus.naming import Format
from thyda.corpus.public.downloads import get_cache_directory
from thyda.corpus.public.location import CorpusLocation
from thyda.errors import ThydaError
from thyda.progress import log_info

_FORMATS: dict[str, Format] = {
    "tsv": "tsv",
    "csvwithheader": "csv",
    "tmx": "xml",
    "wmt21xml": "xml",
    "txt": "text",
    "raw": "text",
}
_MAX_SUGGESTION_CANDIDATES = 5000


def locate_corpus(name: str) -> CorpusLocation:
    entries = _load_index(get_index_path())
    if name.lower() not in entries:
        raise ThydaError(f"mtdata has no corpus '{name}'; {_suggest_ids(name.lower(), entries)}")
    entry = json.loads(entries[name.lower()])
    extension = entry.get("in_ext") or entry["ext"].partition(".")[0]
    urls = [entry["url"]] if isinstance(entry["url"], str) else entry["url"]
    members = entry.get("in_paths", [])
    if extension not in _FORMATS or entry["ext"] == "hfds" or (members and len(urls) > 1):
        raise ThydaError(
            f"Thyda cannot read the format of {name} ({extension}); "
            "download it with `mtdata get` and pass its files"
        )
    file_format = "text" if len(urls) == 2 else _FORMATS[extension]
    languages = entry["did"].split("-")[3:]
    is_table = file_format in ("tsv", "csv")
    columns = [index + 1 for index in entry.get("cols") or range(len(languages))] if is_table else []
    return CorpusLocation(urls, None, members, file_format, languages, columns)


def _suggest_ids(key: str, entries: dict[str, str]) -> str:
    pair_suffix = "-" + "-".join(key.split("-")[-2:])
    candidates = [other for other in entries if other.endswith(pair_suffix)]
    candidates = candidates or [other for other in entries if other.startswith(key[:10])]
    matches = difflib.get_close_matches(key, candidates[:_MAX_SUGGESTION_CANDIDATES])
    ids = [json.loads(entries[match])["did"] for match in matches]
    return f"did you mean {' or '.join(ids)}?" if ids else "`mtdata list -l eng-isl` lists the ids"


def get_index_path() -> Path:
    from importlib.metadata import version

    return get_cache_directory() / f"mtdata-{version('mtdata')}.jsonl.gz"


@cache
def _load_index(path: Path) -> dict[str, str]:
    """Map each lower-case corpus id to its unparsed JSON entry."""
    if not path.exists():
        _build_index(path)
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return {line.split('"', 4)[3].lower(): line for line in lines}


def _build_index(path: Path) -> None:
    """Import mtdata, which builds its index, in a subprocess and a temporary directory.

    The import also reconfigures logging and executes any mtdata*.py in the working directory.
    """
    log_info("Building mtdata's index of public corpora (once)")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as directory:
        result = subprocess.run(
            [sys.executable, "-c", "import mtdata.index"],
            cwd=directory,
            env={**os.environ, "MTDATA": str(Path(directory).resolve())},
            capture_output=True,
            errors="replace",
        )
        dump_path = next(Path(directory).glob("*.jsonl"), None)
        if result.returncode or not dump_path:
            raise ThydaError(f"mtdata could not build its index: {result.stderr.strip()[-300:]}")
        compressed_path = Path(directory) / "index.gz"
        with dump_path.open("rb") as dump, gzip.open(compressed_path, "wb", compresslevel=1) as compressed:
            shutil.copyfileobj(dump, compressed)
        compressed_path.replace(path)
