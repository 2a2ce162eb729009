"""Robustness to perturbed input: all capitals, typos and missing accents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from thyda.evaluation.accents import strip_accents
from thyda.evaluation.scores import compute_scores
from thyda.text.augment import add_typo
from thyda.text.codec import Direction


@dataclass(frozen=True)
class RobustnessScores:
    """Case-insensitive scores of the lines that a perturbation changes, with and without it."""

    name: str
    lines: int
    bleu: float
    chrf: float
    clean_bleu: float
    clean_chrf: float


def perturb_sources(sources: Sequence[str], code: str) -> dict[str, list[str]]:
    return {
        "capitals": [source.upper() for source in sources],
        # Seeded by the line, so that every model and every subset gets the same typo in it.
        "typos": [add_typo(source, Random(source)) for source in sources],
        "missing accents": [strip_accents(source, code) for source in sources],
    }


def measure_robustness(
    translate: Callable[[list[str]], Iterable[str]],
    sources: Sequence[str],
    translations: Sequence[str],
    references: Sequence[str],
    direction: Direction,
) -> list[RobustnessScores]:
    """Score each perturbation that changes any line. `translations` is `translate(sources)`."""
    results = []
    for name, perturbed in perturb_sources(sources, direction.source).items():
        if not (indices := [index for index, source in enumerate(sources) if perturbed[index] != source]):
            continue
        # An all-caps translation of an all-caps source is correct.
        expected = [references[index].casefold() for index in indices]
        noisy, clean = (
            compute_scores([text.casefold() for text in texts], expected, direction.target)
            for texts in (
                translate([perturbed[index] for index in indices]),
                [translations[index] for index in indices],
            )
        )
        results.append(RobustnessScores(name, len(indices), noisy.bleu, noisy.chrf, clean.bleu, clean.chrf))
    return results
