"""chrF and speed of a distilled student and of its teacher, at the same beam size and quantisation.

recipes/student.toml trains both: the teacher is the last model of recipes/small.toml.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from thyda import Translator
from thyda.evaluation.scores import compute_scores
from thyda.recipe.plan import RecipePlan
from thyda.recipe.run import run_recipe
from thyda.recipe.settings import Recipe, load_recipe
from thyda.text.codec import Direction
from thyda.text.lines import read_lines
from thyda.workflow.cache import StageCache

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
REPEAT_COUNT = 3
LATENCY_SENTENCE_COUNT = 100


def find_teacher_export(recipe: Recipe, workdir: Path) -> Path:
    """Return the cached export of the step before the student. Only the student is copied to model/."""
    *_, teacher_step, _student_step = RecipePlan(recipe).models.steps.values()
    (teacher,) = teacher_step.models
    return StageCache(workdir).get_path(teacher.export / "model")


def translate_in_bulk(translator: Translator, sources: list[str], direction: Direction) -> list[str]:
    return list(translator.translate_lines(sources, *direction))


def translate_individually(translator: Translator, sources: list[str], direction: Direction) -> list[str]:
    return [translator.translate(source, *direction) for source in sources]


def time_translators(
    translators: dict[str, Translator], translate: Callable[[Translator], list[str]]
) -> tuple[dict[str, float], dict[str, list[str]]]:
    """Return each translator's minimum time and outputs. Runs alternate, so system load affects all alike."""
    durations: dict[str, list[float]] = {name: [] for name in translators}
    outputs = {}
    for name in [*translators] * REPEAT_COUNT:
        start_time = time.perf_counter()
        outputs[name] = translate(translators[name])
        durations[name].append(time.perf_counter() - start_time)
    return {name: min(seconds) for name, seconds in durations.items()}, outputs


def compare_models(teacher_directory: Path, student_directory: Path, test_directory: Path) -> None:
    translators = {"teacher": Translator(teacher_directory), "student": Translator(student_directory)}
    for translator in translators.values():
        translator.load()
    print("| newstest2021 | model | BLEU | chrF | sentences per second | single-sentence latency, ms |")
    print("|---|---|--:|--:|--:|--:|")
    total_seconds = dict.fromkeys(translators, 0.0)
    for direction in translators["student"].directions:
        sources, references = (
            read_lines(test_directory / f"newstest2021.{direction}.{code}") for code in direction
        )
        bulk_seconds, outputs = time_translators(
            translators, partial(translate_in_bulk, sources=sources, direction=direction)
        )
        latency_sources = sources[:LATENCY_SENTENCE_COUNT]
        individual_seconds, _ = time_translators(
            translators, partial(translate_individually, sources=latency_sources, direction=direction)
        )
        for name in translators:
            scores = compute_scores(outputs[name], references, direction.target)
            throughput = len(sources) / bulk_seconds[name]
            latency_ms = 1000 * individual_seconds[name] / len(latency_sources)
            print(
                f"| {direction} | {name} | {scores.bleu:.1f} | {scores.chrf:.1f} "
                f"| {throughput:.0f} | {latency_ms:.1f} |",
                flush=True,
            )
            total_seconds[name] += bulk_seconds[name]
    print(f"ratio: {total_seconds['teacher'] / total_seconds['student']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the data directory of recipes/small.toml")
    parser.add_argument("--workdir", type=Path, default=REPOSITORY_ROOT / "work" / "student")
    arguments = parser.parse_args()
    recipe = load_recipe(REPOSITORY_ROOT / "recipes" / "student.toml", [f"data.folder={arguments.data}"])
    run_recipe(recipe, arguments.workdir)
    teacher_directory = find_teacher_export(recipe, arguments.workdir)
    compare_models(teacher_directory, arguments.workdir / "model", arguments.data / "test")


if __name__ == "__main__":
    main()
