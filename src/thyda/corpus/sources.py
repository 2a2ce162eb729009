"""Corpus sources: parsing them, expanding their globs, and pairing their files."""

import glob
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from thyda.corpus import public
from thyda.corpus.naming import (
    Format,
    parse_language_suffix,
    strip_compression_suffix,
    strip_language_suffix,
)
from thyda.errors import ThydaError
from thyda.settings import Settings, format_suggestion

_REMOTE_SCHEME = re.compile(r"(?:pip|mtdata|sacrebleu|https?):", re.IGNORECASE)


class Source(Settings):
    """One corpus. Written as a string, a list of two aligned files, or a table of these fields."""

    name: str | None = None
    paths: tuple[Path, ...] = Field(default=(), max_length=2)
    # `pip:NAME==VERSION`, `mtdata:ID`, `sacrebleu:SET:PAIR` or a URL.
    remote: str | None = None
    # The download's expected checksum.
    sha256: str | None = Field(default=None, pattern="^[0-9a-fA-F]{64}$")
    format: Format | None = None
    # The encoding of files that have no byte order mark. The default is UTF-8.
    encoding: str | None = None
    # A column for each language, in the languages' order: its name, or its 1-based index.
    columns: tuple[Annotated[int, Field(ge=1)] | str, ...] | None = None
    # Whether monolingual lines are split into sentences.
    split: bool = True
    # Whether adjacent lines are consecutive in a document, so that each pair is the next one's context.
    running_text: bool = False

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str | Path | list | tuple):
            value = {"paths": value}
        if not isinstance(value, Mapping):
            return value
        paths = value.get("paths", ())
        paths = [paths] if isinstance(paths, str | Path) else paths
        if isinstance(paths, list | tuple) and "" in paths:
            raise ValueError("paths contains an empty string")
        if isinstance(paths, list | tuple) and len(paths) == 1 and _REMOTE_SCHEME.match(str(paths[0])):
            return {**value, "paths": (), "remote": str(paths[0]).strip()}
        return {**value, "paths": paths}

    @field_validator("format", mode="before")
    @classmethod
    def _normalize_format(cls, value: Any) -> Any:
        return value.lower().lstrip(".") if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding '{value}'; try utf-8, cp1252 or mac-iceland") from None
        return value

    @model_validator(mode="after")
    def _validate_origin(self) -> Self:
        if bool(self.paths) == bool(self.remote):
            raise ValueError(
                "a corpus needs either paths (one file, or two aligned files) or remote, "
                f"got {'both' if self.paths else 'neither'}"
            )
        if self.sha256 and not self.remote:
            raise ValueError(f"sha256 verifies a download and requires remote, got the local {self}")
        return self

    @property
    def is_remote(self) -> bool:
        return self.remote is not None

    @property
    def label(self) -> str:
        """A short name for reports."""
        if self.name:
            return self.name
        if self.remote:
            scheme, _, name = self.remote.partition(":")
            if scheme.lower().startswith("http"):
                return _get_stem(Path(name.partition("?")[0]))
            return name.partition("==")[0].strip()
        return _get_stem(self.paths[0])

    def __str__(self) -> str:
        return self.remote or " and ".join(map(str, self.paths))


def _get_stem(path: Path) -> str:
    return Path(strip_compression_suffix(path.name)).stem or str(path)


def fetch_source(source: Source, languages: Sequence[str]) -> Source:
    """Return `source` with local paths, downloading it to the cache first if it is remote."""
    if source.remote is None:
        return source
    corpus = public.fetch_corpus(source.remote, languages, source.sha256)
    return source.model_copy(
        update={
            "name": source.label,
            "paths": corpus.paths,
            "remote": None,
            "sha256": None,
            "format": source.format or corpus.format,
            "columns": source.columns or corpus.columns,
        }
    )


def expand_sources(sources: Iterable[Source], directory: Path) -> list[Source]:
    """Resolve paths against `directory`, with one source per glob match. Validate remote names offline."""
    expanded = []
    for source in sources:
        if source.remote:
            public.validate_name(source.remote)
            expanded.append(source)
            continue
        sides = [_expand_glob(path, directory) for path in source.paths]
        groups = _pair_glob_matches(source, *sides) if len(sides) == 2 else zip(*sides, strict=True)
        expanded += [source.model_copy(update={"paths": paths}) for paths in groups]
    return expanded


def _expand_glob(pattern: Path, directory: Path) -> list[Path]:
    pattern = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path.expanduser raises on "~draft.tsv")
    path = directory / pattern
    if path.exists():
        return [path]
    if re.search(r"[*?\[]", str(pattern)):
        if names := sorted(glob.glob(str(pattern), root_dir=directory, recursive=True)):  # noqa: PTH207
            return [directory / name for name in names]
        raise ThydaError(f"no file matches {path}; check the directory and the suffix")
    siblings = [child.name for child in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = format_suggestion(path.name, siblings)
    if not hint.startswith("did you mean"):
        hint = "check the path, or name a public corpus as mtdata:ID or sacrebleu:SET:PAIR"
    raise ThydaError(f"{path} does not exist; {hint}")


def pair_files[File](
    first: Iterable[tuple[str, File]], second: Iterable[tuple[str, File]]
) -> list[tuple[File, File]]:
    """Join two languages' (stem, file) entries on the stem, in the order of `first`.

    Each file is used at most once, and a file without a counterpart is omitted.
    """
    candidates: dict[str, deque[File]] = defaultdict(deque)
    for stem, file in second:
        candidates[stem].append(file)
    return [(file, candidates[stem].popleft()) for stem, file in first if candidates[stem]]


def join_aligned_sources(sources: Sequence[Source], languages: Sequence[str]) -> list[Source]:
    """Merge single-file sources such as `x.en` and `x.is`, in the two `languages`, into one source each.

    A merged source has the position and the settings of its earlier file. Other sources are unchanged.
    """
    sides: dict[str, list[tuple[str, int]]] = {code: [] for code in languages}
    for index, source in enumerate(sources):
        if len(source.paths) == 1 and (code := parse_language_suffix(source.paths[0].name, languages)):
            stem = source.paths[0].parent / strip_language_suffix(source.paths[0].name)
            sides[code].append((str(stem), index))
    joined = dict(enumerate(sources))
    for earlier, later in map(sorted, pair_files(sides[languages[0]], sides[languages[1]])):
        paths = sources[earlier].paths + joined.pop(later).paths
        joined[earlier] = sources[earlier].model_copy(update={"paths": paths})
    return list(joined.values())


def _pair_glob_matches(source: Source, first: list[Path], second: list[Path]) -> list[tuple[Path, Path]]:
    pairs = pair_files(_key_by_wildcard(first), _key_by_wildcard(second))
    if not len(pairs) == len(first) == len(second):
        raise ThydaError(
            f"{source} match {len(first)} and {len(second)} files whose names do not pair up; list each pair"
        )
    return pairs


def _key_by_wildcard(paths: list[Path]) -> list[tuple[str, Path]]:
    """Key each match of a glob by the part of its name that differs from the other matches."""
    names = [str(path) for path in paths]
    prefix_length = _get_common_prefix_length(names)
    suffix_length = _get_common_prefix_length([name[::-1] for name in names])
    return [(name[prefix_length : len(name) - suffix_length], Path(name)) for name in names]


def _get_common_prefix_length(names: list[str]) -> int:
    positions = enumerate(zip(*names, strict=False))
    return next((index for index, characters in positions if len(set(characters)) > 1), min(map(len, names)))
