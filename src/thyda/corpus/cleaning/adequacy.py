"""Detects misaligned pairs, whose sides are fluent but differ in meaning.

The scale of a score depends on the scorer, so the threshold is calibrated on the corpora: a sample of their
pairs is deliberately mismatched and scored.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from thyda.corpus.cleaning.rows import TEXT_COLUMNS, check_candidates
from thyda.corpus.cleaning.settings import Adequacy
from thyda.corpus.hashing import compute_sample_keys
from thyda.corpus.word_alignment import FloatArray, IBMModel1
from thyda.progress import track_progress
from thyda.text.similarity import Embedder, Embeddings, compute_similarities

Scorer = Callable[[pl.Series, pl.Series], FloatArray]
# Mean log-probabilities per token of the pairs' translations.
ModelScorer = Callable[[list[tuple[str, str]]], Sequence[float]]
# A model's scorer, and whether it translates from the second language.
ScoringModel = tuple[ModelScorer, bool]

MIN_CALIBRATION_PAIRS = 100
_SAMPLE_SIZE = 2000
# The threshold is at most this fraction of a typical score, so that a weak scorer rejects few good pairs.
_CEILING_FOR_WORDS = 0.2
_CEILING_FOR_MODEL = 0.35
_CEILING_FOR_ENCODER = 0.5
# Random negatives are too easy for an encoder, since real misalignments share a topic. Each sentence's hard
# negative is the most similar of this many others.
_ENCODER_NEGATIVES = 32
# An encoder is slow on a CPU, so progress is reported after this many rows.
ENCODER_STEP_ROWS = 1024
_FIRST, _SECOND = TEXT_COLUMNS
_WORD_COUNT = pl.min_horizontal(pl.col(TEXT_COLUMNS).str.count_matches(" ", literal=True)) + 1


@dataclass(frozen=True)
class AdequacyFilter:
    scorer: Scorer
    threshold: float
    min_words: int
    # The fraction of the deliberately mismatched pairs that fall below the threshold.
    mismatch_recall: float

    def __call__(self, pairs: pl.DataFrame) -> pl.Series:
        """Return a mask of the pairs that are not yet rejected and score below `threshold`."""
        is_eligible = pl.col("reason").is_null() & (self.min_words <= _WORD_COUNT)
        return check_candidates(
            pairs, is_eligible, lambda rows: self.scorer(rows[_FIRST], rows[_SECOND]) < self.threshold
        )


class CalibrationError(Exception):
    """The corpora are too small, or the scorer too weak, to set a threshold."""


def load_model(rule: Adequacy, languages: Sequence[str]) -> ScoringModel | None:
    if rule.model is None:
        return None
    from thyda.translation.translator import Translator

    translator = Translator(rule.model)
    is_reversed = tuple(languages) not in [
        (direction.source, direction.target) for direction in translator.directions
    ]
    source, target = reversed(languages) if is_reversed else languages
    translator.resolve_direction(source, target)
    return lambda pairs: translator.score_pairs(pairs, source=source, target=target), is_reversed


def calibrate_filter(
    read_tables: Callable[[], Iterable[pl.DataFrame]],
    rule: Adequacy,
    model: ScoringModel | None,
    embed: Embedder | None,
) -> AdequacyFilter:
    """Set the threshold. Each call of `read_tables` yields the text columns of every pair kept so far."""
    sample = _sample_pairs(read_tables(), rule.min_words)
    if len(sample) < MIN_CALIBRATION_PAIRS:
        raise CalibrationError(
            f"calibration requires {MIN_CALIBRATION_PAIRS} pairs of at least {rule.min_words} words, "
            f"got {len(sample)}"
        )
    if embed:
        score_pairs = _build_encoder_scorer(embed, sample)
        ceiling_fraction = _CEILING_FOR_ENCODER
    elif model:
        score_pairs = _build_model_scorer(*model, sample)
        ceiling_fraction = _CEILING_FOR_MODEL
    else:
        score_pairs = _build_lexical_scorer(IBMModel1.from_tables(read_tables()))
        ceiling_fraction = _CEILING_FOR_WORDS
    first, second = sample.sort(pl.col(_SECOND).str.len_chars(), maintain_order=True)
    aligned = score_pairs(first, second)
    # Negatives have a similar length, but are not adjacent, since neighbours may be near-duplicates.
    mismatched = score_pairs(first, second[np.roll(np.arange(len(second)), 3)])
    # The upper quartile is a good pair even where most pairs are not.
    typical_score = float(np.quantile(aligned, 0.75))
    chance_score = max(float(np.median(mismatched)), 0)
    if (mismatched >= typical_score).mean() > 0.02:
        raise CalibrationError("the scores do not separate these pairs from mismatched ones")
    ceiling = chance_score + ceiling_fraction * (typical_score - chance_score)
    for shift in range(4, 3 + _ENCODER_NEGATIVES) if embed else ():
        mismatched = np.maximum(
            mismatched, score_pairs(first, second[np.roll(np.arange(len(second)), shift)])
        )
    threshold = min(float(np.quantile(mismatched, rule.catch)), ceiling)
    return AdequacyFilter(score_pairs, threshold, rule.min_words, float((mismatched < threshold).mean()))


def _sample_pairs(tables: Iterable[pl.DataFrame], min_words: int) -> pl.DataFrame:
    """Return the `_SAMPLE_SIZE` pairs with the lowest sample keys, whatever the input order."""
    order = ("sample_key", *TEXT_COLUMNS)
    sample = pl.DataFrame(schema={**dict.fromkeys(TEXT_COLUMNS, pl.String), "sample_key": pl.UInt32})
    for table in tables:
        eligible = table.filter(min_words <= _WORD_COUNT)
        eligible = eligible.with_columns(compute_sample_keys(eligible))
        sample = pl.concat([sample, eligible]).bottom_k(_SAMPLE_SIZE, by=order)
        # Copied, so that the rows do not keep their whole table in memory.
        sample = pl.DataFrame(sample.to_dict(as_series=False), sample.schema)
    return sample.sort(order).drop("sample_key")


def _build_lexical_scorer(aligner: IBMModel1) -> Scorer:
    def score_pairs(first: pl.Series, second: pl.Series) -> FloatArray:
        mean_word_count = (first.str.count_matches(" ") + second.str.count_matches(" ")).to_numpy() / 2 + 1
        per_word: FloatArray = aligner.score_pairs(first, second) / mean_word_count
        return per_word

    return score_pairs


def _build_encoder_scorer(embed: Embedder, sample: pl.DataFrame) -> Scorer:
    """The sample is scored many times, and again in its batch, so its embeddings are cached."""
    cached: dict[str, Embeddings] = {}
    texts = sorted({text for column in sample for text in column}, key=lambda text: (len(text), text))
    with track_progress("Calibrating adequacy", len(texts), unit="sentences") as advance:
        for start in range(0, len(texts), ENCODER_STEP_ROWS):
            chunk = texts[start : start + ENCODER_STEP_ROWS]
            cached.update(zip(chunk, embed(chunk), strict=True))
            advance(len(chunk))

    def embed_with_cache(sentences: Sequence[str]) -> Embeddings:
        missing = [sentence for sentence in sentences if sentence not in cached]
        embeddings = cached | dict(zip(missing, embed(missing), strict=True))
        return np.stack([embeddings[sentence] for sentence in sentences])

    def score_pairs(first: pl.Series, second: pl.Series) -> FloatArray:
        return np.array(compute_similarities(embed_with_cache, first.to_list(), second.to_list()))

    return score_pairs


def _build_model_scorer(
    compute_log_probabilities: ModelScorer, is_reversed: bool, sample: pl.DataFrame
) -> Scorer:
    """Score a target's log-probability given its source, minus that given an unrelated source.

    The log-probability alone would favour easy sentences over faithful ones.
    """
    texts = pl.col(_SECOND if is_reversed else _FIRST).unique()
    negatives = pl.Series(sorted(sample.select(texts).to_series(), key=lambda text: (len(text), text)))
    negative_lengths = negatives.str.len_chars().to_numpy()

    def score_pairs(first: pl.Series, second: pl.Series) -> FloatArray:
        sources, targets = (second, first) if is_reversed else (first, second)
        nearest = np.minimum(np.searchsorted(negative_lengths, sources.str.len_chars()), len(negatives) - 1)
        unrelated = negatives[np.where(negatives[nearest] == sources, nearest - 1, nearest) % len(negatives)]
        given_source, given_unrelated = (
            np.array(compute_log_probabilities(list(zip(side, targets, strict=True))))
            for side in (sources, unrelated)
        )
        gain: FloatArray = given_source - given_unrelated
        return gain

    return score_pairs
