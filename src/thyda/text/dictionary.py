"""A model's dictionary: each word's usual translation, inserted as a hint after rare source words.

A small model then has to learn only how to use a translation, not to remember one for every word.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import marisa_trie

from thyda.errors import ThydaError
from thyda.text.languages import get_language
from thyda.text.special_tokens import TERM_END, TERM_SEPARATOR, TERM_START

WORD_PATTERN = re.compile(r"[^\W\d_]+")
_WORD_OR_TERM = re.compile(f"{TERM_START}[^{TERM_END}]*{TERM_END}|{WORD_PATTERN.pattern}")
MIN_PART_LENGTH = 3
MIN_HEAD_ONLY_LENGTH = 5
MAX_COMPOUND_LENGTH = 40
HINT_CACHE_SIZE = 100_000


class DictionaryEntry(NamedTuple):
    translation: str
    # The bit length of the word's count: 0 for an unseen form.
    log_frequency: int
    # False for frequent words, which the model learns without hints.
    is_hinted: bool


class Dictionary:
    def __init__(self, trie: marisa_trie.Trie) -> None:
        self._trie = trie
        self._get_cached_hint = lru_cache(HINT_CACHE_SIZE)(self._compute_hint)

    def __reduce__(self) -> tuple[type["Dictionary"], tuple[marisa_trie.Trie]]:
        return Dictionary, (self._trie,)

    def __len__(self) -> int:
        return len(self._trie)

    @classmethod
    def from_entries(cls, entries: Iterable[tuple[str, str, DictionaryEntry]]) -> Self:
        """Build from (language code, lower-case word or bigram, entry) triples."""
        keys = (
            f"{code} {word}\t{entry.log_frequency}\t{entry.is_hinted:d}\t{entry.translation}"
            for code, word, entry in entries
        )
        return cls(marisa_trie.Trie(keys))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(marisa_trie.Trie().frombytes(path.read_bytes()))
        except RuntimeError:
            raise ThydaError(f"the dictionary {path} is damaged") from None

    def save(self, path: Path) -> None:
        path.write_bytes(self._trie.tobytes())

    def get_entry(self, word: str, code: str) -> DictionaryEntry | None:
        for key in self._trie.iterkeys(f"{code} {word}\t"):
            _, log_frequency, hint_flag, translation = key.split("\t")
            return DictionaryEntry(translation, int(log_frequency), hint_flag == "1")
        return None

    def split_compound(self, word: str, code: str) -> list[str]:
        """Return the known parts of the compound `word`, or only its head, or an empty list."""
        if not get_language(code).damage.closed_compounds or len(word) > MAX_COMPOUND_LENGTH:
            return []
        best: tuple[float, list[str]] = (0, [])
        for index in range(MIN_PART_LENGTH, len(word) - MIN_PART_LENGTH + 1):
            first, last = word[:index], word[index:]
            if not (head := self.get_entry(last, code)):
                continue
            # Long parts and frequent parts are less likely to match by chance.
            score = 2 * len(last) + head.log_frequency
            if modifier := self.get_entry(first, code):
                best = max(best, (100 + score + len(first) + modifier.log_frequency, [first, last]))
            elif len(last) >= MIN_HEAD_ONLY_LENGTH:
                best = max(best, (score, [first, last]))
        if not best[1] or self.get_entry(best[1][0], code):
            return best[1]
        return [*self.split_compound(best[1][0], code), best[1][1]]

    def insert_hints(self, text: str, code: str) -> str:
        """Insert each rare word's translation after it, except inside glossary annotations."""
        words = list(_WORD_OR_TERM.finditer(text))
        pieces = []
        position = 0
        is_in_bigram = False
        for word, next_word in zip(words, [*words[1:], None], strict=False):
            if is_in_bigram or word[0][0] == TERM_START:
                is_in_bigram = False
                continue
            end = word.end()
            hint = ""
            if next_word and text[end : next_word.start()] in " -":
                hint = self._get_cached_hint(f"{word[0]} {next_word[0]}".lower(), code, False)
                if hint:
                    end = next_word.end()
                    is_in_bigram = True
            # Within a sentence, an unknown word with a capital is a name, not a compound.
            hint = hint or self._get_cached_hint(word[0].lower(), code, word[0].islower() or word is words[0])
            if hint:
                pieces += [text[position:end], TERM_SEPARATOR, " ", hint]
                position = end
        return "".join(pieces) + text[position:]

    def _compute_hint(self, word: str, code: str, may_split: bool) -> str:
        if entry := self.get_entry(word, code):
            return entry.translation if entry.is_hinted else ""
        entries = (
            self.get_entry(part, code) for part in (self.split_compound(word, code) if may_split else ())
        )
        return " ".join(entry.translation for entry in entries if entry)
