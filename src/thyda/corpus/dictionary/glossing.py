"""Word-by-word translation, which replaces a model in the first backtranslation."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Self

from thyda.corpus.dictionary.learning import LexiconSide
from thyda.text.dictionary import WORD_PATTERN, Dictionary

# The arguments of `Random.choices`: a population and its weights.
WeightedChoices = tuple[list[str], list[float]]
# The probability of copying a capitalised word, such as "Bush", whose translation is a common noun.
NAME_COPY_PROBABILITY = 0.5


@dataclass(frozen=True)
class Glosser:
    """The field names are the keys of `glosses.LANG.json`."""

    code: str
    # A word's lemma, a lemma's translations, and the forms of those. An empty lemma means: omit the word.
    lemmas: dict[str, str]
    translations: dict[str, WeightedChoices]
    forms: dict[str, WeightedChoices]

    @classmethod
    def from_sides(cls, side: LexiconSide, other: LexiconSide) -> Self:
        lemmas = {word: lemma for word in side.words.by_frequency if (lemma := side.find_lemma(word))}
        translations = {
            lemma: (
                [word for word, _ in candidates],
                [round(probability, 4) for _, probability in candidates],
            )
            for lemma, candidates in side.translations.items()
        }
        forms: dict[str, WeightedChoices] = defaultdict(lambda: ([], []))
        for word in other.words.by_frequency:
            if (lemma := other.words.get_lemma(word)) in other.translations:
                forms[lemma][0].append(other.words.get_spelling(word))
                forms[lemma][1].append(round(other.words.counts[word], 2))
        return cls(
            side.code, lemmas | dict.fromkeys(sorted(side.untranslated), ""), translations, dict(forms)
        )

    def gloss_sentence(self, sentence: str, dictionary: Dictionary, rng: Random) -> str:
        """Sample translations and their forms by frequency, so that a model learns that they are noisy."""
        pieces: list[str] = []
        position = 0
        for word in WORD_PATTERN.finditer(sentence):
            if word.start() < position:
                continue
            key = word[0].lower()
            end = word.end()
            next_word = WORD_PATTERN.match(sentence, end + 1) if sentence[end : end + 1] == " " else None
            if next_word and f"{key} {next_word[0].lower()}" in self.lemmas:
                key = f"{key} {next_word[0].lower()}"
                end = next_word.end()
            is_name = bool(pieces) and not word[0].islower()
            gap = sentence[position : word.start()]
            # The halves of "didn't" are translated separately.
            gap = " " if position and gap in ("'", "’") else gap
            pieces += [gap, self._translate_word(key, sentence[word.start() : end], is_name, dictionary, rng)]
            position = end
        glossed = " ".join(("".join(pieces) + sentence[position:]).split())
        first_word = WORD_PATTERN.search(sentence)
        if not first_word or first_word[0].islower():
            return glossed
        return WORD_PATTERN.sub(lambda word: word[0][0].upper() + word[0][1:], glossed, count=1)

    def _translate_word(self, key: str, text: str, is_name: bool, dictionary: Dictionary, rng: Random) -> str:
        if key in self.lemmas:
            translation = self._sample_translation(self.lemmas[key], rng)
            is_copied = is_name and not translation[:1].isupper() and rng.random() < NAME_COPY_PROBABILITY
            return text if is_copied else translation
        if entry := dictionary.get_entry(key, self.code):
            return entry.translation
        parts = [] if is_name else dictionary.split_compound(key, self.code)
        return (
            " ".join(self._translate_word(part, "", False, dictionary, rng) for part in parts).strip() or text
        )

    def _sample_translation(self, lemma: str, rng: Random) -> str:
        if not lemma:
            return ""
        (translation,) = rng.choices(*self.translations[lemma])
        return rng.choices(*self.forms[translation])[0] if translation in self.forms else translation
