"""Selecting the corpus files in a directory or a zip archive."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from thyda.corpus.naming import is_auxiliary_file, parse_language_suffix, strip_language_suffix
from thyda.corpus.reading.catalogs import get_catalog_language
from thyda.corpus.reading.streams import File
from thyda.corpus.sources import Source, pair_files
from thyda.errors import ThydaError
from thyda.progress import log_info
from thyda.text.languages import PROFILES


def iter_file_groups(source: Source, languages: Sequence[str]) -> Iterator[Sequence[File]]:
    """Yield each file of `source`, or each pair of aligned files."""
    for path in source.paths:
        if not path.exists():
            raise ThydaError(f"{path} does not exist")
        if not path.is_file() and not path.is_dir():
            raise ThydaError(f"{path} is a pipe or a device; save its text to a file first")
    path = source.paths[0]
    if len(source.paths) == 2:
        if path.samefile(source.paths[1]):
            raise ThydaError(f"{path} is given twice; give a file for each language")
        yield source.paths
    elif path.is_dir():
        for group in _select_files(path, list_files(path), languages):
            yield [path / name for name in group]
    elif path.suffix.lower() in (".zip", ".whl"):
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise ThydaError(f"{path} is corrupt or not a zip archive; copy or download it again") from None
        with archive:
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise ThydaError(f"{path} is encrypted; extract it first")
            names = [name for name in archive.namelist() if not name.endswith("/")]
            root = zipfile.Path(archive)
            for group in _select_files(path, _exclude_auxiliary_files(names), languages):
                yield [root / name for name in group]
    else:
        yield [path]


def list_files(directory: Path) -> list[str]:
    """Return the relative paths under `directory`, excluding hidden files, licences and READMEs."""
    return _exclude_auxiliary_files(
        [path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()]
    )


def _exclude_auxiliary_files(names: list[str]) -> list[str]:
    return sorted(name for name in names if not is_auxiliary_file(name))


def _select_files(container: Path, names: list[str], languages: Sequence[str]) -> list[Sequence[str]]:
    target = get_catalog_language(languages)
    if container.suffix.lower() == ".whl" or _is_gettext_directory(names, target):
        return [[name] for name in _select_catalogs(container, names, target)]
    tags = {name: parse_language_suffix(name, [*languages, *PROFILES]) for name in names}
    sides = [
        [(strip_language_suffix(name), name) for name in names if tags[name] == code] for code in languages
    ]
    # Siblings of `books.en` and `books.is`, such as `books.ids` or `books.fo`, are not separate corpora.
    stems = {stem for side in sides for stem, _ in side}
    untagged = [[name] for name in names if not tags[name] and strip_language_suffix(name) not in stems]
    tagged = pair_all_files(*sides) if len(sides) == 2 else [[name] for _, name in sides[0]]
    return [*tagged, *untagged]


def pair_all_files[Name](
    first: Sequence[tuple[str, Name]], second: Sequence[tuple[str, Name]]
) -> list[Sequence[Name]]:
    """Pair two languages' (stem, file) entries. A missing or ambiguous counterpart is an error."""
    stem_counts = [Counter(stem for stem, _ in side) for side in (first, second)]
    for stem, name in [*first, *second]:
        if any(counts[stem] != 1 for counts in stem_counts):
            raise ThydaError(f"{name} needs exactly one counterpart with the same stem in the other language")
    return list(pair_files(first, second))


def _is_gettext_directory(names: list[str], code: str) -> bool:
    """Whether `names` form a locale tree, or a `po` directory with one catalog per language."""
    stems = {PurePosixPath(name).stem for name in names if name.endswith((".po", ".mo", ".pot"))}
    is_po_directory = len(stems) > 1 and any(
        re.fullmatch(_build_locale_pattern(code), stem) for stem in stems
    )
    return is_po_directory or any("/LC_MESSAGES/" in name for name in names)


def _build_locale_pattern(code: str) -> str:
    return rf"{code}(?:[-_][A-Za-z]+)?"


def _select_catalogs(container: Path, names: list[str], code: str) -> list[str]:
    """Return one catalog per domain for the language `code`, preferring .po to .mo."""
    locale = re.compile(rf"(?:^|/)({_build_locale_pattern(code)})(?:/|\.[pm]o$)")
    catalogs = {
        PurePosixPath(name).with_suffix(""): name  # Sorted, so .po comes after .mo and replaces it.
        for name in names
        if name.endswith((".po", ".mo")) and locale.search(name)
    }
    if not catalogs:
        raise ThydaError(f"{container} contains no gettext catalog for {code}")
    locales = sorted({locale.findall(name)[-1] for name in catalogs.values()})
    if len(locales) > 1:
        log_info(f"{container}: {' and '.join(locales)} are read as one language; to use one, pass its files")
    return list(catalogs.values())
