"""Finding glossary terms in source text, in time that does not depend on the number of terms."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from thyda.text.languages import get_language
from thyda.text.morphology import get_lemma_stems, get_word_stems

# A word or a punctuation mark. A hyphen between words is equivalent to a space.
_TOKEN = re.compile(r"\w+|(?!(?<=\w)-\w)[^\w\s]")
# What makes a match only part of a word: "C" in "C++", "won" in "won't", "mail" in "e-mail".
_WORD_CONTINUATION = re.compile(r"[+#](?!\w)|['’]t\b")
_WORD_PREFIX = re.compile(r"(?<=\w)(?=\W)|(?<=\b[^\W\d]-)")
# For each language and lemma suffix, a pattern for the end of the forms of that paradigm. It is matched after
# the stem, and excludes the profile's suffixes that would make another word: "cares" is no form of "car".
_PARADIGMS = {
    "en": {"y": "ies", "": "s|(?:(?<=[sxzo])|(?<=[cs]h))es"},
    "is": {
        "a": "u|ur|um|an|ar|ans|una|unni|unnar|unum|urnar|anna",
        "i": "a|ar|ir|um|in|inn|ið|ins|ina|inni|inu|innar|ann|ans|anum|ana|unum|arnir|irnir|anna",
        "ur": "|i|a|u|s|ar|ir|um|inn|in|ið|ins|ina|inni|inum|innar|num|sins|"
        "urinn|an|ana|unum|arnir|irnir|anna",
        "": "(?!(?:ur|urinn|ann|ans|anum)$).+",
    },
}
# Words that look like inflected forms and have a meaning of their own.
_UNINFLECTED_WORDS = {
    "en": "news goods means odds customs premises arms manners species series economics politics physics "
    "ethics mathematics electronics besides towards sometimes hers does",
}


@dataclass(slots=True)
class _TrieNode:
    # By the next token's lemma, and whether a space must precede it.
    children: dict[tuple[str, bool], "_TrieNode"] = field(default_factory=dict)
    # By the term's spelling, since "Turkey" and "turkey" end at the same node.
    translations: dict[str, str] = field(default_factory=dict)


class TermMatcher:
    """Finds the (term, translation) `pairs` in text of the `source` language, allowing for inflection."""

    def __init__(self, pairs: list[tuple[str, str]], source: str) -> None:
        self._language = language = get_language(source)
        self._uninflected_words = {
            *_UNINFLECTED_WORDS.get(language.code, "").split(),
            *language.function_words,
        }
        self._root = _TrieNode()
        self._lemmas_by_stem: dict[str, dict[str, None]] = {}
        for term, translation in pairs:
            spelling = unicodedata.normalize("NFC", term).replace("’", "'")
            tokens = list(_TOKEN.finditer(spelling))
            node = self._root
            for index, token in enumerate(tokens):
                # "US" does not match "us", although "Cloud" matches "cloud".
                lemma = token[0] if token[0].isupper() else token[0].lower()
                node = node.children.setdefault((lemma, index > 0 and _is_spaced(tokens, index)), _TrieNode())
                for stem in get_lemma_stems(lemma.lower(), language):
                    self._lemmas_by_stem.setdefault(stem, {})[lemma] = None
            node.translations.setdefault(spelling, translation)
        self._find_lemmas_cached = lru_cache(10_000)(self._find_lemmas)

    def replace_terms(self, text: str, replacement: Callable[[str, str], str]) -> str:
        """Replace each term with `replacement(matched_text, translation)`. The longest match wins."""
        tokens = list(_TOKEN.finditer(text.replace("’", "'")))
        pieces = []
        offset = 0
        for index, token in enumerate(tokens):
            if token.start() >= offset and (match := self._find_longest_term(tokens, index)):
                end, translation = match
                pieces += [text[offset : token.start()], replacement(text[token.start() : end], translation)]
                offset = end
        return "".join(pieces) + text[offset:]

    def _find_longest_term(self, tokens: list[re.Match[str]], first_index: int) -> tuple[int, str] | None:
        """The end offset and the translation. Ties go to uninflected words, then to the same case."""
        text, start = tokens[first_index].string, tokens[first_index].start()
        if _WORD_PREFIX.match(text, start):
            return None
        longest = None
        nodes = [self._root]
        for index in range(first_index, len(tokens)):
            is_spaced = index > first_index and _is_spaced(tokens, index)
            lemmas = self._find_lemmas_cached(tokens[index][0])
            nodes = [
                child
                for node in nodes
                for lemma in lemmas
                if (child := node.children.get((lemma, is_spaced)))
            ]
            if not nodes:
                break
            end = tokens[index].end()
            translations = next((node.translations for node in nodes if node.translations), None)
            if translations and not _WORD_CONTINUATION.match(text, end):
                longest = end, translations.get(text[start:end]) or next(iter(translations.values()))
        return longest

    def _find_lemmas(self, word: str) -> list[str]:
        """The lemmas in the glossary that `word` may be a form of, the closest first."""
        lowercase_word = word.lower()
        lemmas = dict.fromkeys(
            lemma
            for stem in get_word_stems(lowercase_word, self._language)
            for lemma in self._lemmas_by_stem.get(stem, ())
            if (not lemma.isupper() or word.startswith(lemma))
            and self._is_form_of(lowercase_word, lemma.lower(), stem)
        )
        return sorted(lemmas, key=lambda lemma: (lemma != word, lemma != lowercase_word))

    def _is_form_of(self, word: str, lemma: str, stem: str) -> bool:
        if word == lemma:
            return True
        if word in self._uninflected_words:
            return False
        pattern = _PARADIGMS.get(self._language.code, {}).get(lemma.removeprefix(stem), ".*")
        return bool(re.compile(pattern).fullmatch(word, len(stem)))


def _is_spaced(tokens: list[re.Match[str]], index: int) -> bool:
    return tokens[index - 1].end() < tokens[index].start()
