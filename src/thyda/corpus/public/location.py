"""The result of looking a corpus up in an index."""

from collections.abc import Sequence
from dataclasses import dataclass

from thyda.corpus.naming import Format
from thyda.corpus.public.downloads import Checksum


@dataclass(frozen=True)
class CorpusLocation:
    """Where to download a corpus, and how to read it."""

    urls: Sequence[str]
    checksum: Checksum | None = None
    # Glob patterns of the members to extract, if the download is an archive.
    member_patterns: Sequence[str] = ()
    format: Format | None = None
    # The language of each file (plain text) or of each column (a table).
    languages: Sequence[str] = ()
    # The 1-based index of each language's column.
    columns: Sequence[int] = ()
