"""Public corpora by name: `mtdata:ID`, `sacrebleu:SET:PAIR`, `pip:NAME==VERSION` or a URL."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from thyda.corpus.naming import Format
from thyda.corpus.public import archives, downloads, mtdata_index, sacrebleu_index, wheels
from thyda.corpus.public.location import CorpusLocation
from thyda.errors import ThydaError
from thyda.text.languages import get_language

_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class CachedCorpus:
    """A downloaded corpus, with the format and the columns that its index declares."""

    paths: tuple[Path, ...]
    format: Format | None = None
    columns: tuple[int, ...] | None = None


def validate_name(remote: str) -> None:
    """Raise ThydaError if `remote` is malformed or missing from its index. This needs no network."""
    scheme, _, name = remote.partition(":")
    if scheme.lower() == "pip":
        wheels.parse_pin(name)
    else:
        _locate_corpus(remote, ())


def fetch_corpus(remote: str, languages: Sequence[str], sha256: str | None = None) -> CachedCorpus:
    """Download `remote` unless it is cached. Files and columns are in the order of `languages`."""
    scheme, _, name = remote.partition(":")
    checksum = ("sha256", sha256) if sha256 else None
    if scheme.lower() == "pip":
        wheel = wheels.download_wheel(name)
        downloads.verify_checksum(wheel, checksum, remote)
        return CachedCorpus((wheel,))
    location = _locate_corpus(remote, languages)
    if checksum and len(location.urls) > 1:
        raise ThydaError(f"sha256 verifies a single download, but {remote} has {len(location.urls)}")
    order = _resolve_language_order(remote, location.languages, languages)
    checksum = checksum or location.checksum
    if location.member_patterns:
        paths = archives.fetch_members(location, checksum)
    else:
        paths = [downloads.download_file(url, checksum) for url in location.urls]
    columns = tuple(location.columns[index] for index in order) if location.columns else None
    if location.format == "text" and len(paths) == 2:
        paths = [paths[index] for index in order]
        if len(paths) == 2:
            columns = (1, 2)  # The index is more reliable than the file names.
    elif len(paths) > 1:
        paths = [paths[0].parent]
    return CachedCorpus(tuple(paths), location.format, columns)


def _resolve_language_order(remote: str, available: Sequence[str], languages: Sequence[str]) -> list[int]:
    """Return the index of each of `languages` in `available`, the languages that the index lists."""
    if not available:
        return list(range(len(languages)))
    codes = [get_language(tag).code for tag in available]
    # mtdata's three-letter codes can be mapped only for languages that have a profile.
    unmatched = [
        index
        for index, code in enumerate(codes)
        if code not in languages and not get_language(code).three_letter_code
    ]
    order = []
    for code in languages:
        if code in codes:
            order.append(codes.index(code))
        elif len(unmatched) == 1 and not get_language(code).three_letter_code:
            order.append(unmatched.pop())
        else:
            raise ThydaError(
                f"{remote} contains {' and '.join(available)}, not {code}; use these language codes"
            )
    return order


def _locate_corpus(remote: str, languages: Sequence[str]) -> CorpusLocation:
    scheme, _, name = remote.partition(":")
    if scheme.lower() == "mtdata":
        return mtdata_index.locate_corpus(name.strip())
    if scheme.lower() == "sacrebleu":
        return sacrebleu_index.locate_corpus(name.strip().lower(), languages)
    try:
        url = urlsplit(remote)
    except ValueError as error:
        raise ThydaError(f"{remote} is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ThydaError(f"{remote} is not pip:NAME==VERSION, mtdata:ID, sacrebleu:SET:PAIR or a URL")
    return CorpusLocation([remote], member_patterns=["*"] if url.path.lower().endswith(_TAR_SUFFIXES) else [])
