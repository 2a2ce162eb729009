"""Evaluating files of translations, or a model, against a file of references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from thyda.errors import ThydaError
from thyda.evaluation.breakdown import Breakdown, break_down
from thyda.evaluation.comet import CometScore, CometScorer
from thyda.evaluation.robustness import RobustnessScores, measure_robustness
from thyda.evaluation.scores import Scores, compare_systems
from thyda.progress import track_progress
from thyda.text.codec import Direction
from thyda.text.language_id import UNKNOWN_LANGUAGE, identify_language
from thyda.text.languages import get_language, require_cld2
from thyda.text.lines import read_lines

# The translator returns a whole batch at once, so this is the granularity of progress updates.
LINES_PER_BATCH = 600


@dataclass(frozen=True)
class Evaluation:
    """All results for one system."""

    scores: Scores
    breakdown: Breakdown | None = None
    robustness: list[RobustnessScores] | None = None
    comet: CometScore | None = None


@dataclass(frozen=True)
class _TestSet:
    sources: list[str]
    references: list[str]
    domains: list[str] | None


def evaluate_files(
    reference: Path,
    hypotheses: Sequence[Path],
    sources: Path | None = None,
    source: str | None = None,
    target: str | None = None,
    *,
    domains: Path | None = None,
    comet: CometScorer | None = None,
) -> list[Evaluation]:
    """Score each of `hypotheses`. With `sources`, add a breakdown, detecting any unspecified language."""
    if sources:
        require_cld2("the error breakdown", "omit --src")
        test_set, systems = _read_test_set(reference, sources, domains, hypotheses)
        direction = Direction(
            _resolve_language_code(source, test_set.sources, "--from"),
            _resolve_language_code(target, test_set.references, "--to"),
        )
        return _evaluate_systems(test_set, systems, direction, comet)
    if domains or comet:
        raise ThydaError("--domains and --comet require the source file; pass --src FILE")
    references, *systems = _read_parallel_lines([reference, *hypotheses])
    return list(
        map(Evaluation, compare_systems(systems, references, get_language(target).code if target else ""))
    )


def evaluate_model(
    reference: Path,
    model: Path,
    sources: Path,
    source: str | None = None,
    target: str | None = None,
    *,
    domains: Path | None = None,
    comet: CometScorer | None = None,
    robustness: bool = False,
) -> Evaluation:
    from thyda.translation.translator import Translator

    require_cld2("the error breakdown")
    test_set, _ = _read_test_set(reference, sources, domains)
    translator = Translator(model)
    direction = translator.resolve_direction(source, target)

    def translate_lines(lines: list[str]) -> list[str]:
        translations: list[str] = []
        with track_progress("translate", len(lines)) as advance:
            for start in range(0, len(lines), LINES_PER_BATCH):
                batch = lines[start : start + LINES_PER_BATCH]
                translations += translator.translate_lines(batch, *direction)
                advance(len(batch))
        return translations

    translations = translate_lines(test_set.sources)
    (evaluation,) = _evaluate_systems(test_set, [translations], direction, comet)
    if not robustness:
        return evaluation
    robustness_scores = measure_robustness(
        translate_lines, test_set.sources, translations, test_set.references, direction
    )
    return replace(evaluation, robustness=robustness_scores)


def _evaluate_systems(
    test_set: _TestSet, systems: list[list[str]], direction: Direction, comet: CometScorer | None
) -> list[Evaluation]:
    if direction.source == direction.target:
        raise ThydaError(
            f"the sources and the references are both identified as {get_language(direction.source).name}; "
            "check --src and --ref, or pass --from and --to"
        )
    comet_scores = (
        comet.score_systems(test_set.sources, systems, test_set.references)
        if comet
        else [None] * len(systems)
    )
    scores = compare_systems(systems, test_set.references, direction.target)
    breakdowns = [
        break_down(test_set.sources, system, test_set.references, direction, test_set.domains)
        for system in systems
    ]
    return [
        Evaluation(system_scores, breakdown, comet=comet_score)
        for system_scores, breakdown, comet_score in zip(scores, breakdowns, comet_scores, strict=True)
    ]


def _resolve_language_code(specified: str | None, lines: list[str], option: str) -> str:
    # `expected` only has to be a language that CLD2 supports.
    code = specified or identify_language(" ".join(lines), "en")
    if code == UNKNOWN_LANGUAGE:
        raise ThydaError(f"cannot detect the language of the text; pass {option}")
    return get_language(code).code


def _read_test_set(
    reference: Path, sources: Path, domains: Path | None, hypotheses: Sequence[Path] = ()
) -> tuple[_TestSet, list[list[str]]]:
    references, lines, *systems = _read_parallel_lines(
        [reference, sources, *hypotheses, *([domains] if domains else [])]
    )
    if not domains:
        return _TestSet(lines, references, None), systems
    labels = [" ".join(label.split()) for label in systems.pop()]
    for line_number, (label, line) in enumerate(zip(labels, lines, strict=True), 1):
        if line.strip() and not label:
            raise ThydaError(f"line {line_number} of {domains} has no domain")
    return _TestSet(lines, references, labels), systems


def _read_parallel_lines(paths: Sequence[Path]) -> list[list[str]]:
    """Read files that must have equal line counts, ignoring trailing blank lines."""
    files = [read_lines(path) for path in paths]
    line_count = max(
        (line_number for lines in files for line_number, line in enumerate(lines, 1) if line.strip()),
        default=0,
    )
    if not any(line.strip() for line in files[0]):
        raise ThydaError(f"{paths[0]} is empty")
    if any(len(lines) < line_count for lines in files):
        counts = ", ".join(f"{path} has {len(lines):,}" for path, lines in zip(paths, files, strict=True))
        raise ThydaError(f"the files must have the same number of lines: {counts}")
    return [lines[:line_count] for lines in files]
