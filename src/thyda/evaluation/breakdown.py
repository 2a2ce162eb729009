"""Error analysis: scores by domain and by source length, and the rate of each error type."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from thyda.errors import ThydaError
from thyda.evaluation.error_checks import ErrorRate, compute_error_rates
from thyda.evaluation.scores import compute_scores
from thyda.text.codec import Direction

# The source length, in words, at which each bucket after the first starts.
LENGTH_BUCKET_STARTS = (10, 20, 30, 40)
LENGTH_BUCKETS = (
    *(f"{start}–{end - 1} words" for start, end in pairwise((1, *LENGTH_BUCKET_STARTS))),
    f"{LENGTH_BUCKET_STARTS[-1]}+ words",
)


@dataclass(frozen=True)
class SubsetScores:
    """The scores of one domain or length bucket."""

    name: str
    lines: int
    bleu: float
    chrf: float
    # Translation length over reference length, in characters. A value well below 1 indicates omissions.
    length_ratio: float


@dataclass(frozen=True)
class Breakdown:
    """The field names, including nested ones, are keys of `evaluate --json` and of the run report."""

    direction: str
    lines: int
    domains: list[SubsetScores]
    lengths: list[SubsetScores]
    faults: list[ErrorRate]


def break_down(
    sources: Sequence[str],
    translations: Sequence[str],
    references: Sequence[str],
    direction: Direction,
    domains: Sequence[str] | None = None,
) -> Breakdown:
    """Analyse one system. `domains` labels each line. Lines with a blank source are in no subset."""
    columns = [sources, translations, references, *([] if domains is None else [domains])]
    if len(sources) == 0 or any(len(column) != len(sources) for column in columns):
        counts = ", ".join(str(len(column)) for column in columns)
        raise ThydaError(f"break_down requires non-empty lists of equal length, got lengths {counts}")

    def score_subsets(labels: Sequence[str], order: Sequence[str]) -> list[SubsetScores]:
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in order}
        for label, source, translation, reference in zip(labels, *columns[:3], strict=True):
            if source.strip():
                groups[label].append((translation, reference))
        return [_score_subset(name, pairs, direction.target) for name, pairs in groups.items() if pairs]

    buckets = [LENGTH_BUCKETS[bisect_right(LENGTH_BUCKET_STARTS, len(source.split()))] for source in sources]
    return Breakdown(
        str(direction),
        len(sources),
        [] if domains is None else score_subsets(domains, sorted(set(domains))),
        score_subsets(buckets, LENGTH_BUCKETS),
        compute_error_rates(sources, translations, references, direction),
    )


def _score_subset(name: str, pairs: list[tuple[str, str]], language: str) -> SubsetScores:
    translations, references = zip(*pairs, strict=True)
    scores = compute_scores(translations, references, language)
    length_ratio = sum(map(len, translations)) / max(sum(map(len, references)), 1)
    return SubsetScores(name, len(pairs), scores.bleu, scores.chrf, length_ratio)
