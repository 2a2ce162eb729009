"""Deleting a model directory, and nothing that Thyda did not write."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from thyda.errors import ThydaError
from thyda.model.checksums import CHECKSUMS_FILE
from thyda.model.compaction import TRANSFORMERS_ONLY_PATTERNS, TRANSFORMERS_WEIGHT_PATTERNS
from thyda.model.manifest import (
    ENGINE_DIRECTORY,
    MANIFEST_FILE,
    ORIGIN_FILE,
    SHORTLIST_FILE,
    TRANSFORMERS_FILE,
    VOCABULARY_FILES,
)
from thyda.model.weights_file import WEIGHTS_FILE
from thyda.staging import STAGING_PREFIX, open_staging_directory

# File managers create the last two.
_METADATA_PATTERNS = (ORIGIN_FILE, f"{STAGING_PREFIX}*", ".DS_Store", "Thumbs.db")
_MODEL_PATTERNS = (
    MANIFEST_FILE,
    CHECKSUMS_FILE,
    TRANSFORMERS_FILE,
    *VOCABULARY_FILES,
    *TRANSFORMERS_WEIGHT_PATTERNS,
    *TRANSFORMERS_ONLY_PATTERNS,
)
_ENGINE_PATTERNS = (f"{WEIGHTS_FILE}*", "config.json", "*_vocabulary.json", SHORTLIST_FILE)


def delete_model_directory(directory: Path) -> None:
    """Delete `directory` or, if it is a symlink, only the link. Raises if it contains any other file."""
    if directory.is_symlink():
        directory.unlink()
        return
    if foreign := next(_iterate_foreign_entries(directory), None):
        raise ThydaError(
            f"{foreign} is not part of the model, so nothing was deleted; move it out of {directory} first"
        )
    # Renamed first, so that a kill cannot leave a partly deleted model installed.
    with open_staging_directory(directory) as staging:
        directory.rename(staging / directory.name)


def _iterate_foreign_entries(directory: Path) -> Iterator[Path]:
    is_model = (directory / MANIFEST_FILE).is_file()
    for entry in sorted(directory.iterdir()):
        if is_model and entry.name == ENGINE_DIRECTORY and entry.is_dir():
            yield from (path for path in entry.iterdir() if not _matches_any(path, _ENGINE_PATTERNS))
        elif not is_model and (entry / MANIFEST_FILE).is_file():
            yield from _iterate_foreign_entries(entry)
        elif not _matches_any(entry, _MODEL_PATTERNS if is_model else ()):
            yield entry


def _matches_any(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in (*patterns, *_METADATA_PATTERNS))
