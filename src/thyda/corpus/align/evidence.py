"""Scoring candidate links by sentence length, punctuation, word translations and embeddings."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from thyda.corpus.align.documents import DocumentSide
from thyda.corpus.align.lattice import LINK_SHAPES, MAX_SPAN, Block, FloatArray, GapWeights, Match
from thyda.corpus.word_alignment import IBMModel1
from thyda.text.similarity import Embedder

# Priors, and their strength as a pseudo-count of links.
_PRIOR_SHAPE_PROBABILITIES = np.array([0.85, 0.055, 0.055, 0.01, 0.01, 0.01, 0.002, 0.002, 0.002, 0.002])
_PRIOR_GAP_PROBABILITY = 0.02
_PRIOR_SCALE = 0.11
_PRIOR_LINK_COUNT = 30
# At 0.5, extending a gap on both sides costs nothing, so unrelated text is not forced to align.
_GAP_EXTENSION = 0.5
# Added to lengths, to smooth the ratio of two short sentences.
_LENGTH_PADDING = 10
_DEGREES_OF_FREEDOM = 4
_WORD_WEIGHT = 0.6
_PUNCTUATION_WEIGHT = 0.7
# With an encoder: the log odds per unit of cosine similarity, and the similarity at which they are 0.
_SIMILARITY_WEIGHT = 40.0
_NEUTRAL_SIMILARITY = 0.55

_FINAL_PUNCTUATION = (".", "?", "!", ":", ";", ",")
_START_PATTERNS = tuple(
    map(re.compile, (r"\W*\d", r"\W*\w{1,3}\)", r"[-–—•*]", r"""["'„“‘«]""", r"[a-zß-ÿ]"))
)
_CLOSING_CHARACTERS = "\"'”“’»)] "
# Letters that commonly differ between cognates, such as names and loanwords.
_FOLDING_TABLE = str.maketrans({"ð": "d", "þ": "t", "æ": "a", "c": "k", "w": "v", "y": "i", "z": "s"})
_COMBINING_ACCENT = re.compile("[\u0300-\u036f]")
_ANCHOR_WORD = re.compile(r"\w{4,}|\d+")


def fold_spelling(text: str) -> str:
    unaccented = _COMBINING_ACCENT.sub("", unicodedata.normalize("NFD", text.lower()))
    return unaccented.replace("th", "t").replace("ph", "f").translate(_FOLDING_TABLE)


class SideFeatures:
    """Features of one side of a document. Arrays are indexed by cell: the count of preceding sentences."""

    def __init__(self, side: DocumentSide, embed: Embedder | None = None) -> None:
        self.sentence_count = len(side.sentences)
        # [sentence, width], in float16 because all training documents stay in memory.
        self.embeddings = embed(side.sentences).astype(np.float16) if embed else None
        self.folded_sentences = [fold_spelling(sentence) for sentence in side.sentences]
        self.character_offsets = np.cumsum([0, *map(len, side.sentences)])
        end_classes = [
            _classify_ending(sentence.rstrip(_CLOSING_CHARACTERS)[-1:]) for sentence in side.sentences
        ]
        self.end_classes = np.array([0, *end_classes])
        self.paragraph_ends = np.array([0, *side.ends_paragraph], int)
        start_classes = [
            next(
                (
                    start_class
                    for start_class, pattern in enumerate(_START_PATTERNS, 1)
                    if pattern.match(sentence[:20])
                ),
                0,
            )
            for sentence in side.sentences
        ]
        self.start_classes = np.array([*start_classes, 0])

    @cached_property
    def log_lengths(self) -> FloatArray:
        """[size - 1, cell]: the log length of the span of `size` sentences that ends at `cell`."""
        starts = np.maximum(np.arange(self.sentence_count + 1) - np.arange(1, MAX_SPAN + 1)[:, None], 0)
        lengths: FloatArray = np.log(
            self.character_offsets - self.character_offsets[starts] + _LENGTH_PADDING
        )
        return lengths

    def get_span_texts(self, cells: range) -> list[str]:
        """Return the text of each span that ends at one of `cells`, ordered by size and then by cell."""
        return [
            " ".join(self.folded_sentences[max(cell - size, 0) : cell])
            for size in range(1, MAX_SPAN + 1)
            for cell in cells
        ]

    def compute_span_embeddings(self, cells: range) -> FloatArray:
        """Return each span's normalized, length-weighted sum of embeddings, in `get_span_texts` order.

        Encoding every span's joined text would cost ten times as much.
        """
        assert self.embeddings is not None
        indices = np.array(cells) - np.arange(1, MAX_SPAN + 1)[:, None]
        lengths = np.diff(self.character_offsets)[indices.clip(0)]
        weights = np.where(indices >= 0, lengths, 0).astype(np.float32)
        sums = np.cumsum(weights[..., None] * self.embeddings[indices.clip(0)], axis=0)
        vectors: FloatArray = sums / np.maximum(np.linalg.norm(sums, axis=-1, keepdims=True), 1e-6)
        return vectors.reshape(MAX_SPAN * len(cells), -1)


def _classify_ending(ending: str) -> int:
    return _FINAL_PUNCTUATION.index(ending) + 1 if ending in _FINAL_PUNCTUATION else 0


FeaturePair = tuple[SideFeatures, SideFeatures]


def find_word_anchors(pair: FeaturePair) -> list[tuple[int, int]]:
    """Return the longest increasing subsequence of sentence pairs that share an otherwise unique word."""
    occurrences: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
    for side, side_occurrences in zip(pair, occurrences, strict=True):
        for index, sentence in enumerate(side.folded_sentences):
            for word in set(_ANCHOR_WORD.findall(sentence)):
                side_occurrences[word].append(index)
    candidates = {
        (rows[0], occurrences[1][word][0])
        for word, rows in occurrences[0].items()
        if len(rows) == 1 == len(occurrences[1].get(word, ()))
    }
    tails: list[tuple[int, int]] = []
    predecessors: dict[tuple[int, int], tuple[int, int] | None] = {}
    for anchor in sorted(candidates, key=lambda cell: (cell[0], -cell[1])):
        length = bisect_left(tails, anchor[1], key=lambda cell: cell[1])
        predecessors[anchor] = tails[length - 1] if length else None
        tails[length : length + 1] = [anchor]
    chain = tails[-1:]
    while chain and (predecessor := predecessors[chain[-1]]):
        chain.append(predecessor)
    # A few shared words can be in order by chance.
    return chain[::-1] if len(chain) >= 3 * len(candidates) ** 0.5 else []


class AlignmentPriors:
    """Distributions of link shapes, length ratios and punctuation, estimated from `matches`."""

    def __init__(self, pairs: Sequence[FeaturePair], matches: Sequence[Sequence[Match]]) -> None:
        links = [
            (pair, match)
            for pair, document_matches in zip(pairs, matches, strict=True)
            for match in document_matches
        ]
        weights = np.array([match.probability for _, match in links])
        total_weight = weights.sum() + _PRIOR_LINK_COUNT

        shapes = np.array(
            [LINK_SHAPES.index((len(match.first), len(match.second))) for _, match in links], int
        )
        self._shape_log_probs = np.log(
            (np.bincount(shapes, weights, len(LINK_SHAPES)) + _PRIOR_LINK_COUNT * _PRIOR_SHAPE_PROBABILITIES)
            / total_weight
        )
        self.gap_weights = GapWeights(np.log(_PRIOR_GAP_PROBABILITY), np.log(_GAP_EXTENSION))

        lengths = np.array(
            [
                (
                    first.log_lengths[len(match.first) - 1, match.first.stop],
                    second.log_lengths[len(match.second) - 1, match.second.stop],
                )
                for (first, second), match in links
            ]
        ).reshape(-1, 2)
        self._backgrounds = [_estimate_background([pair[side] for pair in pairs]) for side in (0, 1)]
        ratios = lengths[:, 1] - lengths[:, 0]
        # Mean sentence lengths give the ratio even if one side has a long untranslated passage.
        prior_ratio = self._backgrounds[1][0, 0] - self._backgrounds[0][0, 0]
        prior_ratio *= 1 - _PRIOR_LINK_COUNT / (
            sum(min(a.sentence_count, b.sentence_count) for a, b in pairs) + _PRIOR_LINK_COUNT
        )
        self._log_length_ratio = (weights @ ratios + _PRIOR_LINK_COUNT * prior_ratio) / total_weight
        deviations = np.abs(ratios - self._log_length_ratio) / _compute_scale_factor(lengths.mean(1))
        self._scale = (weights @ deviations + _PRIOR_LINK_COUNT * _PRIOR_SCALE) / total_weight

        inner_links = [(pair, match) for pair, match in links if match.first.stop < pair[0].sentence_count]
        self._end_scores = _estimate_pmi(
            [(a.end_classes[m.first.stop], b.end_classes[m.second.stop]) for (a, b), m in links]
        )
        self._start_scores = _estimate_pmi(
            [(a.start_classes[m.first.start], b.start_classes[m.second.start]) for (a, b), m in links]
        )
        self._paragraph_scores = _estimate_pmi(
            [(a.paragraph_ends[m.first.stop], b.paragraph_ends[m.second.stop]) for (a, b), m in inner_links]
        )

    def score_block(self, pair: FeaturePair, block: Block, lexicon: IBMModel1) -> FloatArray:
        """[row, shape, column]: the log odds of each link that ends in the block, against chance."""
        first, second = pair
        rows = np.array(block.rows)[:, None]
        columns = np.array(block.columns)
        content_scores = _WORD_WEIGHT * lexicon.score_grid(
            first.get_span_texts(block.rows), second.get_span_texts(block.columns)
        )
        if first.embeddings is not None:
            cosines = (
                first.compute_span_embeddings(block.rows) @ second.compute_span_embeddings(block.columns).T
            )
            content_scores += _SIMILARITY_WEIGHT * (cosines - _NEUTRAL_SIMILARITY)
        content_scores = content_scores.reshape(MAX_SPAN, len(rows), MAX_SPAN, len(columns))
        end_scores = (
            self._end_scores[first.end_classes[rows], second.end_classes[columns]]
            + self._paragraph_scores[first.paragraph_ends[rows], second.paragraph_ends[columns]]
        )
        scores = np.empty((len(rows), len(LINK_SHAPES), len(columns)), np.float32)
        for shape, (row_span, column_span) in enumerate(LINK_SHAPES):
            starts = np.maximum(rows - row_span, 0), np.maximum(columns - column_span, 0)
            start_scores = self._start_scores[first.start_classes[starts[0]], second.start_classes[starts[1]]]
            lengths = first.log_lengths[row_span - 1, rows], second.log_lengths[column_span - 1, columns]
            score = (
                self._shape_log_probs[shape]
                + self._score_lengths(lengths, (row_span, column_span))
                + _PUNCTUATION_WEIGHT * (start_scores + end_scores)
                + content_scores[row_span - 1, :, column_span - 1]
            )
            has_text = np.minimum(*lengths) > np.log(_LENGTH_PADDING + 0.5)
            scores[:, shape] = np.where(
                (rows >= row_span) & (columns >= column_span) & has_text, score, -np.inf
            )
        return scores

    def _score_lengths(self, lengths: tuple[FloatArray, FloatArray], sizes: tuple[int, int]) -> FloatArray:
        scale = self._scale * _compute_scale_factor((lengths[0] + lengths[1]) / 2)
        log_odds = _compute_log_density(lengths[1] - lengths[0], self._log_length_ratio, scale)
        for length, size, background in zip(lengths, sizes, self._backgrounds, strict=True):
            log_odds = log_odds - _compute_log_density(length, *background[size - 1]) / 2
        return log_odds


def _compute_scale_factor(log_length: FloatArray) -> FloatArray:
    """Return the factor by which short sentences' length ratios vary more. It is 1 at 100 characters."""
    factor: FloatArray = np.sqrt(0.5 + 50 * np.exp(-log_length))
    return factor


def _compute_log_density(value: FloatArray, location: float, scale: FloatArray | float) -> FloatArray:
    """Return Student's t log density up to a constant. Its heavy tails allow for free translation."""
    squared = ((value - location) / scale) ** 2
    log_kernel = -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squared / _DEGREES_OF_FREEDOM)
    density: FloatArray = log_kernel - np.log(scale)
    return density


def _estimate_background(sides: Sequence[SideFeatures]) -> FloatArray:
    """[size - 1]: the mean and standard deviation of the log length of spans of `size` sentences."""
    background = np.zeros((MAX_SPAN, 2))
    for size in range(1, MAX_SPAN + 1):
        prior_lengths = np.log(100 * size) + np.array([-0.7, 0.7]) / size**0.5
        lengths = np.concatenate([prior_lengths, *(side.log_lengths[size - 1, size:] for side in sides)])
        background[size - 1] = lengths.mean(), max(lengths.std(), 0.2)
    return background


def _estimate_pmi(class_pairs: Sequence[tuple[int | np.int64, int | np.int64]]) -> FloatArray:
    """[first class, second class]: smoothed pointwise mutual information."""
    class_count = len(_FINAL_PUNCTUATION) + 1
    counts: NDArray[np.float64] = np.zeros((class_count, class_count))
    np.add.at(counts, tuple(np.array(class_pairs, int).reshape(-1, 2).T), 1)
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(len(class_pairs), 1)
    # The smoothing favours equal classes when there are few links.
    pmi: FloatArray = np.log((counts + 1 + np.eye(class_count)) / (expected + 2))
    return pmi
