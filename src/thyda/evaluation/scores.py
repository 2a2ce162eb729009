"""BLEU and chrF from sacreBLEU, with signatures and paired bootstrap tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from thyda.errors import ThydaError
from thyda.evaluation.bootstrap import score_systems


@dataclass(frozen=True)
class Scores:
    """The field names are keys of `evaluate --json` and of the run report."""

    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    # From a paired bootstrap: the half-width of the 95% interval, and the p-value against the baseline.
    bleu_interval: float | None = None
    chrf_interval: float | None = None
    bleu_p: float | None = None
    chrf_p: float | None = None


def _build_metrics(language: str) -> tuple[Metric, Metric]:
    try:
        # `force` silences a warning about tokenised input, which a weak model's spacing triggers.
        bleu = BLEU(trg_lang=language, force=True)
    except RuntimeError as error:
        # The tokenisers for Japanese and Korean are sacreBLEU's extras, and its message names them.
        raise ThydaError(" ".join(str(error).split())) from None
    return bleu, CHRF()


def compute_scores(hypotheses: Sequence[str], references: Sequence[str], language: str = "") -> Scores:
    return compare_systems([hypotheses], references, language)[0]


def compare_systems(
    systems: Sequence[Sequence[str]], references: Sequence[str], language: str = ""
) -> list[Scores]:
    """Score each system, and test each after the first against the first."""
    bleu_results, chrf_results = (
        score_systems(metric, systems, references) for metric in _build_metrics(language)
    )
    return [
        Scores(
            bleu.score,
            chrf.score,
            bleu.signature,
            chrf.signature,
            bleu_interval=bleu.interval,
            chrf_interval=chrf.interval,
            bleu_p=bleu.p_value,
            chrf_p=chrf.p_value,
        )
        for bleu, chrf in zip(bleu_results, chrf_results, strict=True)
    ]


def compare_consecutive_systems(
    systems: Sequence[Sequence[str]], references: Sequence[str], language: str = ""
) -> list[Scores]:
    """Score two or more systems, testing each against the one before it."""
    tests = [compare_systems(pair, references, language) for pair in pairwise(systems)]
    return [tests[0][0], *(later for _, later in tests)]
