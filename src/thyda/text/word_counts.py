"""Word frequencies of English and Icelandic, from files that `scripts/count_words.py` generates."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import marisa_trie

COUNTS_DIRECTORY = Path(__file__).parents[1] / "words"
# Words are whitespace-separated, and frequencies are per billion words.
RECORD_FORMAT = "<I"
BILLION = 10**9


def has_counts(code: str) -> bool:
    return (COUNTS_DIRECTORY / f"{code}.marisa").is_file()


@cache
def _load_counts(code: str) -> marisa_trie.RecordTrie:
    return marisa_trie.RecordTrie(RECORD_FORMAT).frombytes((COUNTS_DIRECTORY / f"{code}.marisa").read_bytes())


def get_frequency(word: str, code: str) -> int:
    return int(_load_counts(code).get(word, [[0]])[0][0])


def iter_frequencies(code: str) -> Iterator[tuple[str, int]]:
    return ((word, count) for word, (count,) in _load_counts(code).iteritems())


def write_counts(counts: Mapping[str, int], total: int, code: str) -> None:
    records = ((word, (round(count * BILLION / total),)) for word, count in counts.items())
    (COUNTS_DIRECTORY / f"{code}.marisa").write_bytes(
        marisa_trie.RecordTrie(RECORD_FORMAT, records).tobytes()
    )
