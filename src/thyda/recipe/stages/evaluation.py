"""The last stage, which scores every step against the previous one and collects the report's data."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from thyda.files import read_json, write_json
from thyda.model.manifest import Manifest
from thyda.progress import track_progress
from thyda.recipe.estimates import (
    estimate_startup,
)
from thyda.recipe.report import SIGNIFICANCE_LEVEL, write_report_page
from thyda.recipe.settings import DEV
from thyda.recipe.stages.data import find_evaluation_sets
from thyda.text.codec import Direction
from thyda.training.metrics import read_metrics
from thyda.workflow.stage import StageContext, define_stage

FORMAT = 1
SAMPLE_COUNT = 6
# Samples are evenly spaced among sources of this many words, never selected by score.
SAMPLE_WORD_RANGE = range(4, 31)


@define_stage(version=1, estimator=estimate_startup)
def build_report(
    context: StageContext,
    languages: list[str],
    sets: Path,
    cleanings: Mapping[str, Path],
    steps: Sequence[Mapping[str, Any]],
    curves: Mapping[str, Path],
    arms: Sequence[Mapping[str, Any]],
) -> None:
    translations = {step["name"]: _read_translations(step) for step in steps}
    first = Direction(*languages)
    evaluation_sets = [
        (direction, name, pairs)
        for direction in (first, first.reverse)
        for name, pairs in find_evaluation_sets(sets, direction).items()
    ]
    evaluations = []
    with track_progress("scoring", len(evaluation_sets)) as advance:
        for direction, name, shards in evaluation_sets:
            by_step = {
                step: by_direction.get(str(direction), {}).get(name)
                for step, by_direction in translations.items()
            }
            outputs = {step: output for step, output in by_step.items() if output is not None}
            if outputs:
                evaluations.append(
                    _evaluate_set(direction, name, list(shards.iterate_rows(*direction)), outputs)
                )
            advance(1)
    results = {
        "format": FORMAT,
        "languages": languages,
        "corpora": {name: _get_corpus_counts(read_json(path)) for name, path in cleanings.items()},
        "steps": [
            {"name": step["name"], "title": step["title"], "models": _describe_models(step["models"])}
            for step in steps
        ],
        "evaluations": evaluations,
        "comparisons": _compare_variants(arms, sets),
        "curves": {name: read_metrics(directory) for name, directory in curves.items()},
    }
    write_json(context.directory / "report.json", results)
    write_report_page(results, context.directory / "report.html")


def _read_translations(step: Mapping[str, Any]) -> dict[str, dict[str, list[str]]]:
    """By direction, then by set."""
    return {
        direction: by_set for path in step["translations"] for direction, by_set in read_json(path).items()
    }


def _compare_variants(arms: Sequence[Mapping[str, Any]], sets: Path) -> list[dict[str, Any]]:
    """In each direction, test every arm against the first, and against the range of the seeds' scores."""
    from thyda.evaluation.scores import compare_systems

    outputs = [_read_translations(arm) for arm in arms]
    comparisons = []
    for name in outputs[0] if arms else ():
        direction = Direction(*name.split("-"))
        references = [
            text for (text,) in find_evaluation_sets(sets, direction)[DEV].iterate_rows(direction.target)
        ]
        scores = compare_systems([output[name][DEV] for output in outputs], references, direction.target)
        seeds = [score.chrf for score, arm in zip(scores, arms, strict=True) if not arm["is_variant"]]
        spread = max(seeds) - min(seeds)
        rows = []
        for arm, score in zip(arms, scores, strict=True):
            gain = score.chrf - fmean(seeds)
            is_significant = abs(gain) > spread and (score.chrf_p or 1) < SIGNIFICANCE_LEVEL
            verdict = ("better" if gain > 0 else "worse") if is_significant else "within noise"
            rows.append(
                {
                    "name": arm["name"],
                    "seconds": sum(
                        read_metrics(directory)[-1].get("seconds", 0) for directory in arm["logs"]
                    ),
                    **asdict(score),
                    "gain": gain,
                    "verdict": verdict if arm["is_variant"] else "",
                }
            )
        comparisons.append({"direction": name, "spread": spread, "arms": rows})
    return comparisons


def _get_corpus_counts(cleaning: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{key: corpus[key] for key in ("name", "rows", "kept")} for corpus in cleaning["corpora"]]


def _describe_models(directories: Sequence[Path]) -> list[dict[str, Any]]:
    models = []
    for manifest in map(Manifest.load, directories):
        *_, training, export = manifest.provenance
        agreement = {key: export[key] for key in ("quantization", "identical_share", "log_probability_gap")}
        models.append(
            {"directions": list(map(str, manifest.directions)), "updates": training["updates"], **agreement}
        )
    return models


def _evaluate_set(
    direction: Direction, name: str, pairs: Sequence[Sequence[str]], outputs: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """Score the copy baseline and then each step, with a significance test against the previous system."""
    from thyda.evaluation.breakdown import break_down
    from thyda.evaluation.scores import compare_consecutive_systems

    sources = [pair[0] for pair in pairs]
    references = [pair[1] for pair in pairs]
    copying, *scores = map(
        asdict, compare_consecutive_systems([sources, *outputs.values()], references, direction.target)
    )
    candidates = [
        index for index, text in enumerate(sources) if len(text.split()) in SAMPLE_WORD_RANGE
    ] or range(len(sources))
    sample_indices = (
        candidates[:: max(1, len(candidates) // SAMPLE_COUNT)][:SAMPLE_COUNT] if name == DEV else []
    )
    return {
        "direction": str(direction),
        "set": name,
        "sentences": len(pairs),
        "copying": copying,
        "steps": list(outputs),
        "scores": scores,
        "breakdown": asdict(break_down(sources, list(outputs.values())[-1], references, direction)),
        "samples": [
            {
                "source": sources[index],
                "reference": references[index],
                "outputs": [output[index] for output in outputs.values()],
            }
            for index in sample_indices
        ],
    }
