"""Copying a finished run's model, report and synthetic pairs to fixed paths in its working directory."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.files import atomic_directory, read_json, write_atomically, write_json
from thyda.model.manifest import ORIGIN_FILE, Manifest
from thyda.recipe.plan import RecipePlan
from thyda.recipe.weight_conversion import convert_weights
from thyda.text.codec import Direction
from thyda.workflow.cache import StageCache

MODEL_DIRECTORY = "model"
REPORT_FILE = "report.html"
SYNTHETIC_DIRECTORY = "synthetic"


def check_model_replaceable(workdir: Path) -> None:
    if (workdir / MODEL_DIRECTORY).exists() and not (workdir / MODEL_DIRECTORY / ORIGIN_FILE).exists():
        raise ThydaError(
            f"{workdir / MODEL_DIRECTORY} was not made by thyda run; move it, or use another --workdir"
        )


def publish_outputs(plan: RecipePlan, cache: StageCache, workdir: Path) -> dict[str, Any]:
    """Returns the report's data."""
    for name in (REPORT_FILE, "report.json"):
        with write_atomically(workdir / name) as temporary:
            shutil.copyfile(cache.get_path(plan.report / name), temporary)
    results: dict[str, Any] = read_json(workdir / "report.json")
    _publish_model(plan, cache, workdir, results)
    for stage in plan.models.backtranslations if plan.recipe.export.synthetic else []:
        if not plan.graph.has_stage(stage):
            continue
        from thyda.corpus.writing import write_rows

        pairs = ShardedDataset(cache.get_path(stage / "shards")).iterate_rows(*plan.recipe.languages)
        write_rows(workdir / SYNTHETIC_DIRECTORY / f"{stage.name}.tsv.gz", plan.recipe.languages, pairs)
    return results


def _publish_model(plan: RecipePlan, cache: StageCache, workdir: Path, results: dict[str, Any]) -> None:
    models = plan.models.final_models
    origin = [cache.get_directory(stage).name for stage in (plan.report, *(model.export for model in models))]
    origin.append(plan.recipe.export.weights)
    evaluation = plan.recipe.evaluate
    beam = evaluation.beam if "beam" in evaluation.model_fields_set else None
    if beam:
        origin.append(f"beam {beam}")
    destination = workdir / MODEL_DIRECTORY
    if destination.exists() and read_json(destination / ORIGIN_FILE) == origin:
        return
    with atomic_directory(destination) as staging:
        for model in models:
            directory = staging if len(models) == 1 else staging / str(model.directions[0])
            # Copies, not links: a user's edit to the model must not reach the cache.
            for stage in (model.training, model.export):
                shutil.copytree(cache.get_path(stage / "model"), directory, dirs_exist_ok=True)
            scores = _collect_scores(results, model.directions)
            replace(Manifest.load(directory), scores=scores, beam=beam).save(directory)
            convert_weights(directory, plan.recipe.export.weights)
        write_json(staging / ORIGIN_FILE, origin)


def _collect_scores(results: dict[str, Any], directions: list[Direction]) -> dict[str, Any]:
    """The last model's scores, without the p-values."""
    return {
        f"{evaluation['set']} {evaluation['direction']}": {
            name: value for name, value in evaluation["scores"][-1].items() if not name.endswith("_p")
        }
        for evaluation in results["evaluations"]
        if evaluation["direction"] in map(str, directions)
    }
