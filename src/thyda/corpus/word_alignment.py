"""Word translation tables, learned from sentence pairs.

IBM Model 1 is trained in both directions jointly, by agreement and with a diagonal prior. Words are
truncated to a prefix, so that the inflected forms of a word share their counts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, pairwise
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thyda.corpus.hashing import compute_sample_keys

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.int64]
Texts = Sequence[str] | pl.Series
# Each word's count, and the total count of its language.
_WordCounts = tuple[FloatArray, float]

STEM_LENGTH = 5
# A link is a word of one side with a word of the other, so a 20-word pair has 400.
MAX_SAMPLE_LINKS = 20_000_000
_MAX_SENTENCE_WORDS = 120
_LINKS_PER_CHUNK = 200_000
_EM_ITERATIONS = 5
_DIAGONAL_TENSION = 3.0
_NULL_LINK_WEIGHT = 0.002
_MIN_COUNT = 0.01
# Pseudo-counts, which discount the translation probabilities of rare words.
_SMOOTHING = 0.5
_RARE_WORD_PSEUDOCOUNT = 2.0
# The fraction of a translation's words that the tables can be expected to explain.
_EXPECTED_COVERAGE = 0.7
# The likelihood ratio of a word that also occurs, with the same spelling, on the other side.
_SAME_SPELLING_RATIO = 30.0
_MAX_LIKELIHOOD_RATIO = 100.0
_PAIR_SCHEMA = {"first": pl.String, "second": pl.String}
# Identifies a pair within one process. It changes between Polars releases, so nothing is ordered by it.
_PAIR_KEY = pl.struct("first", "second").hash().alias("key")


@dataclass(frozen=True)
class _PackedSentences:
    """The distinct words of each sentence, concatenated."""

    hashes: NDArray[np.uint64]
    ids: IntArray
    positions: FloatArray  # From 0 at the start of the sentence to 1 at its end.
    lengths: IntArray

    @property
    def sentence_indices(self) -> IntArray:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def slice_rows(self, rows: slice, words: slice) -> "_PackedSentences":
        return _PackedSentences(
            self.hashes[words], self.ids[words], self.positions[words], self.lengths[rows]
        )


class _Vocabulary:
    """One language's words. The last id represents every unknown word."""

    def __init__(self, words: pl.Series) -> None:
        # Ids are alphabetical: they decide collisions in the link table, so must not depend on `hash()`.
        word_counts = words.explode().drop_nulls().alias("word").value_counts().sort("word")
        self.words = word_counts["word"]
        hashes = np.append(self.words.hash().to_numpy(), np.uint64(2**64 - 1))
        self._ids_by_hash = np.argsort(hashes, kind="stable")
        self._sorted_hashes = hashes[self._ids_by_hash]
        self.counts: FloatArray = np.pad(word_counts["count"].to_numpy(), (0, 1)).astype(np.float32)
        self.size = len(hashes)
        self.total = float(self.counts.sum()) + 1

    def encode(self, words: pl.Series) -> _PackedSentences:
        lengths = words.list.len().to_numpy().astype(np.int64)
        hashes = words.explode().drop_nulls().hash().to_numpy()
        indices = np.searchsorted(self._sorted_hashes, hashes)
        ids = np.where(self._sorted_hashes[indices] == hashes, self._ids_by_hash[indices], self.size - 1)
        positions = (_compute_word_indices(lengths) + 0.5) / np.repeat(lengths, lengths)
        return _PackedSentences(hashes, ids, positions.astype(np.float32), lengths)


class _Links:
    """The Cartesian product of the two sides' words, for each sentence pair."""

    def __init__(self, first: _PackedSentences, second: _PackedSentences) -> None:
        self.first = first
        self.second = second
        self.fan_out = np.repeat(second.lengths, first.lengths)
        starts = np.repeat(np.cumsum(second.lengths) - second.lengths, first.lengths)
        self.first_indices = np.repeat(np.arange(len(self.fan_out)), self.fan_out)
        self.second_indices = np.arange(len(self.first_indices)) + np.repeat(
            starts - np.cumsum(self.fan_out) + self.fan_out, self.fan_out
        )

    def compute_keys(self) -> IntArray:
        keys: IntArray = np.repeat(self.first.ids << 32, self.fan_out) | self.second.ids[self.second_indices]
        return keys

    @cached_property
    def diagonal_prior(self) -> FloatArray:
        distance = np.abs(
            np.repeat(self.first.positions, self.fan_out) - self.second.positions[self.second_indices]
        )
        prior: FloatArray = np.exp(-_DIAGONAL_TENSION * distance)
        return prior

    def sum_by_word(self, to_first: FloatArray, to_second: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Sum the per-link values `to_first` by first word, and `to_second` by second word."""
        return (
            _sum_by_group(self.first_indices, to_first, len(self.first.ids)),
            _sum_by_group(self.second_indices, to_second, len(self.second.ids)),
        )

    def compute_posteriors(self, counts: FloatArray, totals: tuple[FloatArray, FloatArray]) -> FloatArray:
        """Return each link's posterior probability: the geometric mean of the two directions'."""
        weight = counts * self.diagonal_prior
        backward = weight / (totals[1][self.second.ids] + _SMOOTHING)[self.second_indices]
        forward = weight / np.repeat(totals[0][self.first.ids] + _SMOOTHING, self.fan_out)
        first_sum, second_sum = self.sum_by_word(backward, forward)
        normalizer = (
            np.repeat(first_sum + _NULL_LINK_WEIGHT, self.fan_out)
            * (second_sum + _NULL_LINK_WEIGHT)[self.second_indices]
        )
        posteriors: FloatArray = np.sqrt(backward * forward / normalizer)
        return posteriors


class IBMModel1:
    """A symmetric word translation model, which scores sentence pairs and extracts word translations."""

    def __init__(self, sample: pl.DataFrame, stem_length: int | None) -> None:
        self._stem_length = stem_length
        self._training_keys = sample["key"].implode()
        self.pair_count = len(sample)
        words = [self._tokenize_texts(sample[side]) for side in ("first", "second")]
        self._first_vocabulary, self._second_vocabulary = map(_Vocabulary, words)
        keys, previous_counts, final_counts = self._run_em(
            self._first_vocabulary.encode(words[0]), self._second_vocabulary.encode(words[1])
        )
        order = np.flatnonzero(np.maximum(previous_counts, final_counts) >= _MIN_COUNT)
        order = order[np.argsort(final_counts[order], kind="stable")]
        self._keys = keys[order]
        self._counts = final_counts[order]
        self._totals = self._compute_marginals(keys, final_counts)
        # The previous iteration's counts give each pair's contribution, for leave-one-out scoring.
        self._previous_counts = previous_counts[order]
        self._previous_totals = self._compute_marginals(keys, previous_counts)
        # A hash table without probing: on a collision, the more frequent entry is written last and wins.
        self._hash_bits = max(len(order) * 8, 2).bit_length()
        self._slots = np.zeros(1 << self._hash_bits, np.int32)
        self._slots[self._hash_keys(self._keys)] = np.arange(len(order))

    @classmethod
    def from_pairs(
        cls,
        pairs: Iterable[tuple[str, str]],
        *,
        stem_length: int | None = STEM_LENGTH,
        max_links: int = MAX_SAMPLE_LINKS,
    ) -> Self:
        """Train on a sample of at most `max_links` word links, which does not depend on the input order."""
        return cls.from_tables(_batch_pairs(pairs), stem_length=stem_length, max_links=max_links)

    @classmethod
    def from_tables(
        cls,
        tables: Iterable[pl.DataFrame],
        *,
        stem_length: int | None = STEM_LENGTH,
        max_links: int = MAX_SAMPLE_LINKS,
    ) -> Self:
        """Like `from_pairs`, for tables whose two columns are the two sides."""
        return cls(_sample_pairs(tables, max_links), stem_length)

    def score_pairs(self, firsts: Texts, seconds: Texts) -> FloatArray:
        """Return the log odds that each first sentence translates its second.

        A training pair is scored leave-one-out, without its own counts.
        """
        table = pl.DataFrame({"first": firsts, "second": seconds}, _PAIR_SCHEMA)
        is_training_pair = table.select(_PAIR_KEY.is_in(self._training_keys)).to_series().to_numpy()
        scores = np.zeros(len(table), np.float32)
        for leave_one_out in (False, True):
            rows = np.flatnonzero(is_training_pair == leave_one_out)
            if len(rows):
                chunks = _split_chunks(*self._encode(table["first"][rows], table["second"][rows]))
                scores[rows] = np.concatenate(
                    [self._score_links(_Links(*chunk), leave_one_out) for chunk in chunks]
                )
        return scores

    def score_grid(self, firsts: Texts, seconds: Texts) -> FloatArray:
        """Return log odds for each first sentence (row) and second sentence (column), ignoring word order."""
        first, second = self._encode(firsts, seconds)
        _, first_type_indices, first_types = np.unique(first.hashes, return_index=True, return_inverse=True)
        _, second_type_indices, second_types = np.unique(
            second.hashes, return_index=True, return_inverse=True
        )
        first_ids = first.ids[first_type_indices]
        second_ids = second.ids[second_type_indices]
        (counts,) = self._lookup_counts((first_ids[:, None] << 32) | second_ids, self._counts)
        is_identical = first.hashes[first_type_indices, None] == second.hashes[second_type_indices]
        first_incidence = np.zeros((len(first.lengths), len(first_ids)), np.float32)
        second_incidence = np.zeros((len(second.lengths), len(second_ids)), np.float32)
        first_incidence[first.sentence_indices, first_types] = 1
        second_incidence[second.sentence_indices, second_types] = 1

        def compute_log_ratios(
            incidence: FloatArray,
            counts: FloatArray,
            is_identical: FloatArray,
            totals: FloatArray,
            words: _WordCounts,
        ) -> FloatArray:
            mean = incidence / np.maximum(incidence.sum(1, keepdims=True), 1)
            inverse_total = 1 / (totals + _SMOOTHING)
            probability = mean @ (counts * inverse_total[:, None])
            return _compute_log_ratio(
                probability, (mean @ inverse_total)[:, None], incidence @ is_identical > 0, *words
            )

        identical = is_identical.astype(np.float32)
        first_words = self._first_vocabulary.counts[first_ids], self._first_vocabulary.total
        second_words = self._second_vocabulary.counts[second_ids], self._second_vocabulary.total
        forward = compute_log_ratios(
            first_incidence, counts, identical, self._totals[0][first_ids], second_words
        )
        backward = compute_log_ratios(
            second_incidence, counts.T, identical.T, self._totals[1][second_ids], first_words
        )
        log_odds: FloatArray = (forward @ second_incidence.T + first_incidence @ backward.T) / 2
        return log_odds

    def get_link_counts(self) -> pl.DataFrame:
        """Return each word pair with its expected link `count` and the frequency of each word."""
        first = self._keys >> 32
        second = self._keys & 0xFFFFFFFF
        return pl.DataFrame(
            {
                "first": self._first_vocabulary.words[first],
                "second": self._second_vocabulary.words[second],
                "count": self._counts,
                "first_seen": self._first_vocabulary.counts[first],
                "second_seen": self._second_vocabulary.counts[second],
            }
        )

    def find_translations(self, min_count: float = 2.0, min_dice: float = 0.3) -> list[tuple[str, str]]:
        """Return the word pairs that are mutual best translations, most frequent first."""
        count = pl.col("count")
        best = self.get_link_counts().filter(
            count.rank("max", descending=True).over("first") == 1,
            count.rank("max", descending=True).over("second") == 1,
            count >= min_count,
            2 * count / (pl.col("first_seen") + pl.col("second_seen")) >= min_dice,
        )
        return best.sort("count", "first", descending=[True, False]).select("first", "second").rows()

    def _tokenize_texts(self, texts: pl.Series) -> pl.Series:
        words = (
            texts.str.to_lowercase().str.extract_all(r"[\p{L}\p{M}]+|[0-9]+").list.head(_MAX_SENTENCE_WORDS)
        )
        if self._stem_length:
            words = words.list.eval(pl.element().str.head(self._stem_length))
        return words.list.unique(maintain_order=True)

    def _encode(self, firsts: Texts, seconds: Texts) -> tuple[_PackedSentences, _PackedSentences]:
        first, second = (
            self._tokenize_texts(pl.Series(texts, dtype=pl.String)) for texts in (firsts, seconds)
        )
        return self._first_vocabulary.encode(first), self._second_vocabulary.encode(second)

    def _run_em(
        self, first: _PackedSentences, second: _PackedSentences
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return every link's key, and its expected counts in the last two EM iterations."""
        chunks = list(_split_chunks(first, second))
        # Each chunk indexes its own distinct links, which keeps the full table out of the inner loop.
        entries = []
        local_indices = []
        for chunk in chunks:
            distinct, inverse = np.unique(_Links(*chunk).compute_keys(), return_inverse=True)
            entries.append(distinct)
            local_indices.append(inverse.astype(np.int32))
        keys = np.concatenate(entries)
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        for index, distinct in enumerate(entries):
            entries[index] = np.searchsorted(keys, distinct)
        previous_counts = counts = np.ones(len(keys), np.float32)
        totals: tuple[FloatArray, FloatArray] = (
            np.ones(self._first_vocabulary.size, np.float32),
            np.ones(self._second_vocabulary.size, np.float32),
        )
        for _ in range(_EM_ITERATIONS):
            previous_counts = counts
            counts = np.zeros_like(counts)
            for chunk, entry, local_index in zip(chunks, entries, local_indices, strict=True):
                posteriors = _Links(*chunk).compute_posteriors(previous_counts[entry][local_index], totals)
                counts[entry] += _sum_by_group(local_index, posteriors, len(entry))
            totals = self._compute_marginals(keys, counts)
        return keys, previous_counts, counts

    def _compute_marginals(self, keys: IntArray, counts: FloatArray) -> tuple[FloatArray, FloatArray]:
        return (
            _sum_by_group(keys >> 32, counts, self._first_vocabulary.size),
            _sum_by_group(keys & 0xFFFFFFFF, counts, self._second_vocabulary.size),
        )

    def _hash_keys(self, keys: IntArray) -> IntArray:
        mixed = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed >> np.uint64(64 - self._hash_bits)).view(np.int64)

    def _lookup_counts(self, keys: IntArray, *tables: FloatArray) -> list[FloatArray]:
        """Return the counts of `keys` in each of `tables`, with 0 for an unknown key."""
        if not len(self._keys):
            return [np.zeros(keys.shape, np.float32) for _ in tables]
        entry = self._slots[self._hash_keys(keys)].astype(np.int64)
        is_known = self._keys[entry] == keys
        return [table[entry] * is_known for table in tables]

    def _score_links(self, links: _Links, leave_one_out: bool) -> FloatArray:
        first = links.first
        second = links.second
        keys = links.compute_keys()
        first_totals = self._totals[0][first.ids]
        second_totals = self._totals[1][second.ids]
        if leave_one_out:
            counts, previous_counts = self._lookup_counts(keys, self._counts, self._previous_counts)
            posteriors = links.compute_posteriors(previous_counts, self._previous_totals)
            first_contribution, second_contribution = links.sum_by_word(posteriors, posteriors)
            counts = np.maximum(counts - posteriors, 0)
            first_totals = np.maximum(first_totals - first_contribution, 0)
            second_totals = np.maximum(second_totals - second_contribution, 0)
        else:
            (counts,) = self._lookup_counts(keys, self._counts)
        prior = links.diagonal_prior
        backward = prior / (second_totals + _SMOOTHING)[links.second_indices]
        forward = prior / np.repeat(first_totals + _SMOOTHING, links.fan_out)
        is_identical = np.flatnonzero(
            np.repeat(first.hashes, links.fan_out) == second.hashes[links.second_indices]
        )
        scores = np.zeros(len(first.lengths), np.float32)
        for side, words, word_indices, weight, probability, inverse_total in zip(
            (first, second),
            (self._first_vocabulary, self._second_vocabulary),
            (links.first_indices, links.second_indices),
            links.sum_by_word(prior, prior),
            links.sum_by_word(backward * counts, forward * counts),
            links.sum_by_word(backward, forward),
            strict=True,
        ):
            weight = np.maximum(weight, 1e-9)
            has_identical = np.zeros(len(side.ids), bool)
            has_identical[word_indices[is_identical]] = True
            word_count = words.counts[side.ids] - leave_one_out
            log_ratio = _compute_log_ratio(
                probability / weight, inverse_total / weight, has_identical, word_count, words.total
            )
            scores += _sum_by_group(side.sentence_indices, log_ratio, len(scores)) / 2
        return scores


def extract_word_translations(
    pairs: Iterable[tuple[str, str]], *, max_links: int = 4_000_000
) -> list[tuple[str, str]]:
    """Return confident one-to-one translations, as whole lower-case words, most frequent first."""
    translations = IBMModel1.from_pairs(pairs, stem_length=None, max_links=max_links).find_translations()
    return [
        pair
        for pair in translations
        if pair[0] != pair[1] and all(len(word) > 2 and word.isalpha() for word in pair)
    ]


def _compute_log_ratio(
    probability: FloatArray,
    inverse_total: FloatArray,
    is_identical: NDArray[np.bool_],
    word_count: FloatArray,
    total: float,
) -> FloatArray:
    """Return the log ratio of a word's probability given the other side to its unigram probability."""
    ratio = probability * total / (word_count + 0.5) + _SMOOTHING * inverse_total
    # An unaligned rare word is weak evidence.
    coverage = _EXPECTED_COVERAGE * word_count / (word_count + _RARE_WORD_PSEUDOCOUNT)
    smoothed_ratio = 1 - coverage + coverage * ratio
    # Common short words have the same spelling by chance: "of", "for", "all".
    smoothed_ratio += is_identical * (_SAME_SPELLING_RATIO / (1 + word_count * 1000 / (total + 10_000)))
    log_ratio: FloatArray = np.log(np.minimum(smoothed_ratio, _MAX_LIKELIHOOD_RATIO), dtype=np.float32)
    return log_ratio


def _sum_by_group(groups: NDArray[np.integer], values: FloatArray, size: int) -> FloatArray:
    return np.bincount(groups, values, size).astype(np.float32)


def _compute_word_indices(lengths: IntArray) -> IntArray:
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _split_chunks(
    first: _PackedSentences, second: _PackedSentences
) -> Iterator[tuple[_PackedSentences, _PackedSentences]]:
    """Split the pairs into chunks whose links fit in the CPU cache."""
    chunk_ids = np.cumsum(first.lengths * second.lengths) // _LINKS_PER_CHUNK
    boundaries = [0, *(np.flatnonzero(np.diff(chunk_ids)) + 1), len(chunk_ids)]
    first_offsets, second_offsets = (np.append(0, np.cumsum(side.lengths)) for side in (first, second))
    for start, end in pairwise(boundaries):
        rows = slice(start, end)
        yield (
            first.slice_rows(rows, slice(first_offsets[start], first_offsets[end])),
            second.slice_rows(rows, slice(second_offsets[start], second_offsets[end])),
        )


def _batch_pairs(pairs: Iterable[tuple[str, str]]) -> Iterator[pl.DataFrame]:
    for rows in batched(pairs, 100_000):
        yield pl.DataFrame(list(rows), _PAIR_SCHEMA, orient="row")


def _sample_pairs(tables: Iterable[pl.DataFrame], max_links: int) -> pl.DataFrame:
    """Return the distinct pairs that rank first in a fixed pseudo-random order, up to `max_links` links."""
    first, second = (
        (pl.col(side).str.count_matches(" ", literal=True) + 1).clip(upper_bound=_MAX_SENTENCE_WORDS)
        for side in _PAIR_SCHEMA
    )
    # The constant bounds the number of one-word pairs too.
    cost = (first * second + 10).cast(pl.Int64)
    # Short pairs are the most informative for their cost, so they tend to rank first.
    rank = (pl.col("sample_key") * cost.sqrt()).alias("rank")

    def rank_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.with_columns(compute_sample_keys(pairs)).select(
            *_PAIR_SCHEMA, _PAIR_KEY, rank, cost=cost
        )

    sample = rank_pairs(pl.DataFrame(schema=_PAIR_SCHEMA))
    cutoff = np.inf
    for table in tables:
        candidates = rank_pairs(pl.DataFrame(dict(zip(_PAIR_SCHEMA, table, strict=True))))
        sample = pl.concat([sample, candidates.filter(pl.col("rank") < cutoff)])
        sample = sample.unique("key").sort("rank", *_PAIR_SCHEMA)
        row_count = int((sample["cost"].cum_sum() <= max_links).sum())
        if row_count < len(sample):
            cutoff = sample["rank"][row_count]
            # Copied, so that the rows do not keep every table's text in memory.
            sample = pl.DataFrame(sample.head(row_count).to_dict(as_series=False), sample.schema)
    return sample
