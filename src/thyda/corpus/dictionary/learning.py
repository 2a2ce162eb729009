"""Learns each word's translations from parallel and monolingual text.

Counts come from lemma alignment and from rows that are dictionary entries. They are then reweighted toward
each translation's monolingual frequency (marginal matching, Irvine et al. 2013), so that a word gets its
sense in the monolingual domain.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from thyda.corpus.dictionary.words import FUNCTION_WORD_COUNT, WordStatistics
from thyda.corpus.word_alignment import IBMModel1
from thyda.text.dictionary import WORD_PATTERN, Dictionary, DictionaryEntry
from thyda.text.morphology import create_morphology

Pair = tuple[str, str]
MAX_LINKS = 40_000_000
MAX_ENTRY_WORDS = 3
MIN_HINTED_LENGTH = 3
# A dictionary entry adds `ENTRY_WEIGHT` links to its word pair, whose own links count `LISTED_FACTOR` times.
ENTRY_WEIGHT = 4.0
LISTED_FACTOR = 5.0
# Minimum link counts: absolute, per occurrence of the rarer word, and relative to the word's best link.
MIN_LINKS = 2.0
MIN_LINKED_FRACTION = 0.1
MIN_FRACTION_OF_BEST = 0.05
# The exponent of the reverse translation probability.
MUTUAL_EXPONENT = 0.6
MATCHING_EXPONENT = 0.6
MATCHING_ROUNDS = 10
# A function word whose best link covers less than this fraction of its occurrences ("the") is untranslated.
MIN_BEST_LINK_FRACTION = 0.1


@dataclass(frozen=True)
class LexiconSide:
    """One language's words, with the translations of its lemmas, most probable first."""

    code: str
    words: WordStatistics
    translations: dict[str, list[tuple[str, float]]]
    untranslated: frozenset[str]

    def find_lemma(self, word: str) -> str | None:
        """Return the most probable lemma of `word` that has a translation."""
        return next(
            (lemma for lemma in self.words.lemmas.get(word, [word]) if lemma in self.translations), None
        )


@dataclass(frozen=True)
class BilingualLexicon:
    sides: tuple[LexiconSide, LexiconSide]

    @classmethod
    def from_corpora(
        cls,
        languages: Sequence[str],
        corpora: Sequence[Sequence[Pair]],
        texts: Sequence[Iterable[str]],
    ) -> Self:
        """`texts` is each language's monolingual text."""
        entries = [[entry for pair in corpus if (entry := _parse_entry(pair))] for corpus in corpora]
        pairs = [pair for corpus in corpora for pair in corpus]
        words = []
        for side, (code, text) in enumerate(zip(languages, texts, strict=True)):
            headwords = {entry[side] for corpus in entries for entry in corpus}
            phrases = {headword for headword in headwords if headword.count(" ") == 1}
            parallel = (pair[side] for pair in pairs)
            words.append(WordStatistics(text, parallel, phrases, create_morphology(code, headwords)))
        links = _align_lemmas([pair for pair in pairs if not _parse_entry(pair)], words)
        untranslated = (
            _find_untranslated(links, "first", words[0]),
            _find_untranslated(links, "second", words[1]),
        )
        evidence = _combine_evidence(links, _count_entry_votes(entries, words)).filter(
            ~pl.col("first").is_in(untranslated[0]), ~pl.col("second").is_in(untranslated[1])
        )
        first, second = (
            LexiconSide(
                languages[side],
                words[side],
                _match_marginals(
                    evidence.select(source=source_column, target=target_column, count="count"),
                    words[side],
                    words[1 - side],
                ),
                untranslated[side],
            )
            for side, (source_column, target_column) in enumerate((("first", "second"), ("second", "first")))
        )
        return cls((first, second))

    def build_dictionary(self, common_words: int) -> Dictionary:
        return Dictionary.from_entries(
            (side.code, word, entry)
            for side, other in (self.sides, self.sides[::-1])
            for word, entry in _build_entries(side, other.words, set(side.words.by_frequency[:common_words]))
        )


def _parse_entry(pair: Pair) -> Pair | None:
    """Return `pair` normalized if it is a dictionary entry: only letters, and a single word on one side."""
    first, second = (side.lower().replace("-", " ").split() for side in pair)
    lengths = sorted((len(first), len(second)))
    if lengths[0] > 1 or lengths[1] > MAX_ENTRY_WORDS or not "".join(first + second).isalpha():
        return None
    return " ".join(first), " ".join(second)


def _align_lemmas(pairs: Sequence[Pair], words: Sequence[WordStatistics]) -> pl.DataFrame:
    def lemmatize(text: str, side: int) -> str:
        return " ".join(map(words[side].get_lemma, WORD_PATTERN.findall(text.lower())))

    lemmas = ((lemmatize(first, 0), lemmatize(second, 1)) for first, second in pairs)
    return IBMModel1.from_pairs(lemmas, stem_length=None, max_links=MAX_LINKS).get_link_counts()


def _combine_evidence(links: pl.DataFrame, entry_votes: pl.DataFrame) -> pl.DataFrame:
    count = pl.col("count")
    rarer_word_count = pl.min_horizontal("first_seen", "second_seen")
    joined = links.join(entry_votes, ["first", "second"], how="full", coalesce=True).fill_null(0)
    is_listed = pl.col("votes") > 0
    reliable = joined.filter(
        is_listed | ((count >= MIN_LINKS) & (count >= MIN_LINKED_FRACTION * rarer_word_count))
    )
    weight = pl.when(is_listed).then(LISTED_FACTOR * count + ENTRY_WEIGHT * pl.col("votes")).otherwise(count)
    return reliable.select("first", "second", count=weight.cast(pl.Float64)).sort("first", "second")


def _count_entry_votes(entries: Sequence[Sequence[Pair]], words: Sequence[WordStatistics]) -> pl.DataFrame:
    def get_lemmas(word: str, side: int) -> set[str]:
        candidates = words[side].lemmas.get(word, [word])
        return {word} if word in candidates else {candidates[0]}

    votes: Counter[Pair] = Counter()
    for corpus in entries:
        # A dictionary with a row for each inflected form still has one vote.
        votes.update(
            {
                pair
                for first, second in corpus
                for pair in product(get_lemmas(first, 0), get_lemmas(second, 1))
            }
        )
    schema = {"first": pl.String, "second": pl.String, "votes": pl.Int64}
    return pl.DataFrame([(*pair, count) for pair, count in votes.items()], schema, orient="row")


def _find_untranslated(links: pl.DataFrame, side: str, words: WordStatistics) -> frozenset[str]:
    common_words = links.filter(pl.col(side).is_in(words.by_frequency[:FUNCTION_WORD_COUNT]))
    fractions = common_words.group_by(side).agg(best=pl.col("count").max() / pl.col(f"{side}_seen").first())
    return frozenset(fractions.filter(pl.col("best") < MIN_BEST_LINK_FRACTION)[side])


def _match_marginals(
    evidence: pl.DataFrame, source: WordStatistics, target: WordStatistics
) -> dict[str, list[tuple[str, float]]]:
    count = pl.col("count")
    evidence = evidence.with_columns(count * (count / count.sum().over("target")) ** MUTUAL_EXPONENT)
    evidence = evidence.filter(count >= MIN_FRACTION_OF_BEST * count.max().over("source"))

    def index_lemmas(column: str, counts: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        lemmas = evidence[column].unique().sort()
        frequencies = np.array([counts.get(lemma, 0) + 0.1 for lemma in lemmas])
        return lemmas.search_sorted(evidence[column]).to_numpy(), frequencies / frequencies.sum()

    rows, source_marginal = index_lemmas("source", source.lemma_counts)
    columns, target_marginal = index_lemmas("target", target.lemma_counts)
    weight = evidence["count"].to_numpy()
    scale = np.ones(len(target_marginal))
    for _ in range(MATCHING_ROUNDS):
        probabilities = weight * scale[columns]
        probabilities /= np.bincount(rows, probabilities)[rows]
        scale = (
            scale * target_marginal / np.bincount(columns, probabilities * source_marginal[rows])
        ) ** MATCHING_EXPONENT
    ranked = evidence.with_columns(probabilities=probabilities).sort(
        "probabilities", "target", descending=[True, False]
    )
    translations = defaultdict(list)
    for lemma, translation, _, probability in ranked.iter_rows():
        translations[lemma].append((translation, probability))
    return dict(translations)


def _build_entries(
    side: LexiconSide, other: WordStatistics, common_words: set[str]
) -> Iterator[tuple[str, DictionaryEntry]]:
    words = side.words
    lemmas = {}
    # An unseen form is assigned to the most frequent lemma that has it.
    for lemma in sorted(side.translations, key=lambda lemma: (words.lemma_counts.get(lemma, 0), lemma)):
        if " " not in lemma:
            lemmas.update(dict.fromkeys(words.morphology.get_forms(lemma), lemma))
    lemmas.update({word: best_lemma for word in words.counts if (best_lemma := side.find_lemma(word))})
    for word, lemma in lemmas.items():
        translation = other.get_spelling(side.translations[lemma][0][0])
        is_hinted = (
            word not in common_words and len(word) >= MIN_HINTED_LENGTH and translation.lower() != word
        )
        yield word, DictionaryEntry(translation, int(words.counts.get(word, 0)).bit_length(), is_hinted)
    for word in sorted(words.counts.keys() - lemmas.keys()):
        # A name is translated by its uninflected form.
        if words.get_spelling(word).istitle() and words.get_lemma(word) != word:
            yield word, DictionaryEntry(words.get_lemma(word).capitalize(), 0, True)
