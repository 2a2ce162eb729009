"""Weighted sampling of corpora, with weights that are keyed by name patterns."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from math import inf, sqrt

from thyda.config.synthetic import SamplingConfig
from thyda.datasets.chunks import TextChunk
from thyda.datasets.shards import ShardedDataset
from thyda.datasets.subset import DatasetSubset
from thyda.errors import ThydaError


def matches_pattern(name: str, pattern: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower())


def find_pattern(name: str, patterns: Collection[str]) -> str:
    """The longest of `patterns` that matches `name`, or an empty string."""
    return max(
        ((len(pattern), pattern) for pattern in patterns if matches_pattern(name, pattern)), default=(0, "")
    )[1]


def check_weights(patterns: Collection[str], names: Collection[str], kind: str = "weight") -> None:
    for pattern in patterns:
        if not any(matches_pattern(name, pattern) for name in names):
            raise ThydaError(f"the {kind} '{pattern}' matches none of the corpora: {', '.join(names)}")


def group_by_weight(
    shards: ShardedDataset, weights: Mapping[str, float], per_corpus: bool = False
) -> list[tuple[ShardedDataset, float]]:
    """(rows, weight) for each weight or, with `per_corpus`, each corpus. The longest pattern wins."""
    if not weights and not per_corpus:
        return [(shards, 1.0)]
    spans = defaultdict(list)
    for name, span in shards.corpora:
        if span and (weight := weights.get(find_pattern(name, weights), 1.0)):
            spans[weight, per_corpus and span.start].append(span)
    if not spans:
        raise ThydaError("every corpus has a weight of 0")
    return [(DatasetSubset(shards, spans[key]), key[0]) for key in sorted(spans)]


def find_style(group: ShardedDataset, styles: Mapping[str, str]) -> str | None:
    """The style of a group that `group_by_weight` made with `per_corpus`."""
    if not isinstance(group, DatasetSubset):
        return None
    name = next(name for name, span in group.corpora if span == group.spans[0])
    return styles.get(find_pattern(name, styles))


def sample_chunks(
    text: ShardedDataset, settings: SamplingConfig, seed: int, balanced: bool = False
) -> list[TextChunk]:
    """Sample sentences without replacement, in chunks of at most `settings.shard_rows`.

    A corpus contributes in proportion to its weighted size or, with `balanced`, to the square root of that.
    """
    groups = group_by_weight(text, settings.weights, per_corpus=balanced)
    weighted_sizes = [len(group) * weight for group, weight in groups]
    target_count = min(settings.sentences or inf, sum(weighted_sizes))
    counts = (
        _balance_counts(weighted_sizes, target_count)
        if balanced
        else [size and size * (target_count / sum(weighted_sizes)) for size in weighted_sizes]
    )
    chunks = []
    for (group, _), sample_size in zip(groups, map(round, counts), strict=True):
        is_shuffled = sample_size < len(group) - len(group) % settings.passage
        for start in range(0, sample_size, settings.shard_rows):
            positions = range(start, min(start + settings.shard_rows, sample_size))
            chunks.append(TextChunk(group, positions, seed if is_shuffled else None, settings.passage))
    return chunks


def _balance_counts(weighted_sizes: Sequence[float], target_count: float) -> list[float]:
    """Divide `target_count` by square root of size. Larger corpora cover the shortfall of small ones."""
    counts = [0.0] * len(weighted_sizes)
    root_sum = sum(map(sqrt, weighted_sizes))
    for index in sorted(range(len(weighted_sizes)), key=weighted_sizes.__getitem__):
        root = sqrt(weighted_sizes[index])
        counts[index] = min(weighted_sizes[index], target_count * root / root_sum)
        target_count = target_count - counts[index]
        root_sum = root_sum - root
    return counts
