"""Scoring synthetic pairs, and detecting hallucinated words in them."""

from collections.abc import Sequence
from math import ceil
from statistics import fmean

from thyda.inference.generator import SequenceGenerator
from thyda.text.codec import Direction
from thyda.text.similarity import Embedder, compute_similarities

Pair = tuple[str, str]
# In nats per word. A word is hallucinated if its source raises its log-probability by less than
# MIN_SOURCE_SUPPORT and its surprisal exceeds MIN_SURPRISAL, which exempts function words.
MIN_SOURCE_SUPPORT = 5.0
MIN_SURPRISAL = 3.0


def filter_by_score(
    generator: SequenceGenerator, pairs: Sequence[Pair], direction: Direction, share: float
) -> set[int]:
    """The indices of the best `share` of the pairs, scored in both directions if the model has both."""
    scores = [generator.score_pairs(pairs, direction)]
    if direction.reverse in generator.manifest.directions:
        scores.append(generator.score_pairs([(second, first) for first, second in pairs], direction.reverse))
    means = [fmean(pair_scores) for pair_scores in zip(*scores, strict=True)]
    return _select_highest(means, share)


def select_most_similar(embed: Embedder, pairs: Sequence[Pair], share: float) -> set[int]:
    """The indices of that `share` of the pairs, by the cosine of their sides' embeddings."""
    sources = [source for source, _ in pairs]
    translations = [translation for _, translation in pairs]
    return _select_highest(compute_similarities(embed, sources, translations), share)


def _select_highest(scores: Sequence[float], fraction: float) -> set[int]:
    return set(sorted(range(len(scores)), key=lambda index: -scores[index])[: ceil(fraction * len(scores))])


def detect_hallucinated_words(
    generator: SequenceGenerator, pairs: Sequence[Pair], direction: Direction
) -> list[list[int]]:
    """For each translation, the indices of the words that its source does not make more probable."""
    sources = [source for source, _ in pairs]
    translations = [translation for _, translation in pairs]
    # The baseline is another sentence: given an empty source, a model predicts only the end token.
    mismatched_sources = (
        [sources[index - len(sources) // 2] for index in range(len(sources))]
        if len(sources) > 1
        else [""] * len(sources)
    )
    matched_scores, mismatched_scores = (
        generator.score_words(generator.encode_sources(texts, direction), translations, direction)
        for texts in (sources, mismatched_sources)
    )
    return [
        [
            index
            for index, (score, baseline) in enumerate(zip(*scores, strict=True))
            if score - baseline < MIN_SOURCE_SUPPORT and -score > MIN_SURPRISAL
        ]
        for scores in zip(matched_scores, mismatched_scores, strict=True)
    ]
