"""Stemming and lemmatization, driven by each language's profile."""

import re
from collections.abc import Container, Iterable
from functools import cache
from typing import Protocol

from thyda.text.languages import Language, get_language

MIN_STEM_LENGTH = 3
# Truncation needs no suffix list, so it is less precise and keeps a longer stem.
MIN_TRUNCATED_LENGTH = 4
MAX_SUFFIX_LENGTH = 2

_WORD = re.compile(r"\w+")


def strip_suffixes(word: str, suffixes: Iterable[str], min_stem_length: int = MIN_STEM_LENGTH) -> list[str]:
    """Return one stem for each of `suffixes` that `word` ends with, in the order of `suffixes`."""
    stems = (word.removesuffix(suffix) for suffix in suffixes if word.endswith(suffix))
    return [stem for stem in stems if len(stem) >= min_stem_length]


def get_lemma_stems(lemma: str, language: Language) -> set[str]:
    """Return the lower-case dictionary form `lemma` and the stems that its inflected forms may have."""
    lemma_suffixes, _ = language.inflections
    return {lemma, *strip_suffixes(lemma, lemma_suffixes)}


def get_word_stems(word: str, language: Language) -> list[str]:
    """Return the lower-case, possibly inflected `word`, followed by its candidate stems."""
    _, inflection_suffixes = language.inflections
    return [word, *strip_suffixes(word, inflection_suffixes)]


def truncate_suffix(word: str) -> str:
    """Return the prefix that the inflected forms of `word` are assumed to share, in any language."""
    return word[: max(MIN_TRUNCATED_LENGTH, len(word) - MAX_SUFFIX_LENGTH)]


def has_term(text: str, term: str) -> bool:
    """Return whether `text` contains every word of `term`, ignoring case and inflection."""
    lowercase_text = text.lower()
    return all(truncate_suffix(word) in lowercase_text for word in _WORD.findall(term.lower()))


class Morphology(Protocol):
    """Maps between word forms and lemmas, all in lower case."""

    def get_lemmas(self, word: str, capitalised: bool) -> list[str]: ...

    def get_forms(self, lemma: str) -> set[str]: ...


class SuffixMorphology:
    """Applies `Language.endings`. A headword is its own lemma, as "news" and "building" are."""

    def __init__(self, language: Language, headwords: Container[str]) -> None:
        self._suffix_rules = language.endings
        self._headwords = headwords

    def get_lemmas(self, word: str, capitalised: bool) -> list[str]:
        if word not in self._headwords:
            for suffix, replacement in self._suffix_rules:
                if word.endswith(suffix):
                    lemma = word.removesuffix(suffix) + replacement
                    if len(lemma) >= MIN_STEM_LENGTH and lemma in self._headwords:
                        return [lemma]
        return [word]

    def get_forms(self, lemma: str) -> set[str]:
        return {lemma}


class IcelandicMorphology:
    """Looks words up in the Database of Icelandic Morphology (BÍN), through Miðeind's `islenska`."""

    def __init__(self) -> None:
        from islenska import Bin

        self._database = Bin(only_bin=True)
        self._lookup_entries = cache(lambda spelling: self._database.lookup_ksnid(spelling)[1])

    def get_lemmas(self, word: str, capitalised: bool) -> list[str]:
        spellings = (word.capitalize(), word) if capitalised else (word, word.capitalize())
        entries = self._database.lookup(spellings[0])[1] or self._database.lookup(spellings[1])[1]
        return sorted({entry.ord.lower().replace("-", "") for entry in entries}) or [word]

    def get_forms(self, lemma: str) -> set[str]:
        entries = self._lookup_entries(lemma) or self._lookup_entries(lemma.capitalize())
        bin_ids = {entry.bin_id for entry in entries if entry.ord.lower() == lemma}
        forms = {form.bmynd.lower() for bin_id in bin_ids for form in self._database.lookup_id(bin_id)}
        return {lemma} | forms


def create_morphology(code: str, headwords: Container[str]) -> Morphology:
    language = get_language(code)
    if language.lemmatizer == "islenska":
        return IcelandicMorphology()
    return SuffixMorphology(language, headwords)
