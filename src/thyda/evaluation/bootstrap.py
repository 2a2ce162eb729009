"""sacreBLEU's scores and paired bootstrap, in memory that is small beside the text.

`PairedTest` keeps every reference's n-grams and all resamples at once, about 130 kB a line. This gives the
same values from the same per-line statistics and random indices, one chunk and one resample at a time.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import _compute_p_value, estimate_ci

BOOTSTRAP_RESAMPLES = 1000
LINES_PER_CHUNK = 500


class MetricResult(NamedTuple):
    score: float
    signature: str
    interval: float | None = None
    p_value: float | None = None


def score_systems(
    metric: Metric, systems: Sequence[Sequence[str]], references: Sequence[str]
) -> list[MetricResult]:
    """Score each system and, if there are several, test each after the first against the first."""
    statistics = [_extract_statistics(metric, system, references) for system in systems]
    scores = [metric._compute_score_from_stats(rows.sum(0).tolist()).score for rows in statistics]
    signature = metric.get_signature()
    if len(systems) == 1:
        return [MetricResult(scores[0], str(signature))]
    seed = os.environ.get("SACREBLEU_SEED", "12345").lower()
    signature.update("seed", seed)
    signature.update("bs", BOOTSTRAP_RESAMPLES)
    resampled = _resample_scores(metric, statistics, None if seed == "none" else int(seed))
    results = []
    for index, (score, samples) in enumerate(zip(scores, resampled, strict=True)):
        differences = np.abs(samples - resampled[0])
        gap = abs(score - scores[0])
        # sacreBLEU's test reports two identical systems as significantly different.
        p_value = _compute_p_value(differences - differences.mean(), gap) if gap else 1.0
        interval = float(estimate_ci(samples)[1])
        results.append(MetricResult(score, str(signature), interval, p_value if index else None))
    return results


def _extract_statistics(metric: Metric, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """The metric's n-gram counts, with shape (lines, statistics)."""
    chunks = (slice(start, start + LINES_PER_CHUNK) for start in range(0, len(references), LINES_PER_CHUNK))
    return np.concatenate(
        [
            np.array(metric._extract_corpus_statistics(hypotheses[chunk], [references[chunk]]))
            for chunk in chunks
        ]
    )


def _resample_scores(metric: Metric, statistics: Sequence[np.ndarray], seed: int | None) -> np.ndarray:
    """Scores with shape (systems, resamples). All systems share each resample's lines."""
    generator = np.random.default_rng(seed)
    line_count = len(statistics[0])
    # The matrix product is much faster on floats, which hold these counts exactly.
    matrices = [rows.astype("float64") for rows in statistics]
    scores = []
    for _ in range(BOOTSTRAP_RESAMPLES):
        line_weights = np.bincount(generator.choice(line_count, line_count), minlength=line_count)
        # sacreBLEU scores a resample in float32.
        totals = [(line_weights @ matrix).astype("float32") for matrix in matrices]
        scores.append([metric._compute_score_from_stats(total).score for total in totals])
    return np.array(scores).T
