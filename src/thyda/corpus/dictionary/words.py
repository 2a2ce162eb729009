"""Statistics of one language's words: frequency, usual capitalisation and most probable lemma."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

from thyda.text.dictionary import WORD_PATTERN
from thyda.text.morphology import Morphology

# The most frequent words are not lemmatized, so that "was" and "is" keep separate translations.
FUNCTION_WORD_COUNT = 100
# The weight of an occurrence in parallel text, relative to monolingual text, which defines the domain.
PAIR_WEIGHT = 0.05
LEMMA_ROUNDS = 4


class WordStatistics:
    def __init__(
        self, monolingual: Iterable[str], parallel: Iterable[str], phrases: set[str], morphology: Morphology
    ) -> None:
        """`phrases` are the two-word expressions to count as single words."""
        self.morphology = morphology
        self.counts: dict[str, float] = defaultdict(float)
        self._spellings: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._count_words(monolingual, phrases, 1)
        self._count_words(parallel, phrases, PAIR_WEIGHT)
        self.counts = dict(self.counts)
        self.by_frequency = sorted(self.counts, key=lambda word: (-self.counts[word], word))
        self.lemmas = {
            word: [word]
            if " " in word
            else morphology.get_lemmas(word, not self.get_spelling(word).islower())
            for word in self.by_frequency
        }
        self._rank_lemmas()
        self.lemmas.update({word: [word] for word in self.by_frequency[:FUNCTION_WORD_COUNT]})
        self.lemma_counts: dict[str, float] = defaultdict(float)
        for word, count in self.counts.items():
            self.lemma_counts[self.get_lemma(word)] += count

    def get_lemma(self, word: str) -> str:
        return self.lemmas.get(word, [word])[0]

    def get_spelling(self, word: str) -> str:
        """Return the most frequent capitalisation of `word` in non-initial position."""
        spellings = self._spellings.get(word)
        return max(spellings, key=spellings.__getitem__) if spellings else word

    def _count_words(self, sentences: Iterable[str], phrases: set[str], weight: float) -> None:
        initial_counts: Counter[str] = Counter()
        non_initial_counts: Counter[str] = Counter()
        first_words = {phrase.partition(" ")[0] for phrase in phrases}
        first_words |= {first_word.capitalize() for first_word in first_words}
        for sentence in sentences:
            words = WORD_PATTERN.findall(sentence)
            initial_counts.update(words[:1])
            non_initial_counts.update(words[1:])
            bigrams = [
                f"{left} {right}"
                for left, right in pairwise(words)
                if left in first_words and f"{left} {right}".lower() in phrases
            ]
            if bigrams:
                non_initial_counts.update(bigrams)
        for spelling, count in (initial_counts + non_initial_counts).items():
            self.counts[spelling.lower()] += weight * count
        for spelling, count in non_initial_counts.items():
            self._spellings[spelling.lower()][spelling] += weight * count

    def _rank_lemmas(self) -> None:
        """Sort each word's lemmas by frequency, estimated by EM over the counts of ambiguous forms."""
        weights: dict[str, float] = defaultdict(lambda: 1.0)
        for _ in range(LEMMA_ROUNDS):
            expected_counts: dict[str, float] = defaultdict(float)
            for word, lemmas in self.lemmas.items():
                normalized_count = self.counts[word] / sum(weights[lemma] for lemma in lemmas)
                for lemma in lemmas:
                    expected_counts[lemma] += normalized_count * weights[lemma]
            weights = expected_counts
        for word, lemmas in self.lemmas.items():
            lemmas.sort(key=lambda lemma: -weights[lemma] * (2 if lemma == word else 1))
