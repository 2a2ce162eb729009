"""Running a recipe."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from thyda.config.synthetic import BacktranslationConfig
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.devices import MachineConfig
from thyda.files import lock_directory
from thyda.progress import format_duration, log_info
from thyda.recipe.delivery import check_model_replaceable, publish_outputs
from thyda.recipe.estimates import CostEstimate, estimate_cost
from thyda.recipe.plan import RecipePlan
from thyda.recipe.settings import Recipe
from thyda.recipe.unused_settings import log_unused_keys
from thyda.workflow.cache import StageCache
from thyda.workflow.executors.profile import ClusterProfile
from thyda.workflow.executors.scheduler import Scheduler
from thyda.workflow.stage import Stage
from thyda.workflow.status import write_run_manifest


class PlannedStage(NamedTuple):
    # Why the stage would run, or None if it is cached.
    reason: str | None
    estimate: CostEstimate


def plan_recipe(recipe: Recipe, workdir: Path, until: str | None = None) -> dict[str, PlannedStage]:
    """Each stage's reason to run and estimated cost. Nothing is written or downloaded."""
    plan = RecipePlan(recipe)
    log_unused_keys("run", plan.list_unused_keys())
    cache = StageCache(workdir)
    check_model_replaceable(workdir)
    _check_inputs(plan, download=False)
    stages = plan.graph.get_stages_until(until)
    return {
        label: PlannedStage(cache.get_run_reason(stage), estimate_cost(stage))
        for label, stage in stages.items()
    }


def run_recipe(
    recipe: Recipe, workdir: Path, until: str | None = None, profile: ClusterProfile | None = None
) -> dict[str, Any] | None:
    """Run every stage that is not cached. Returns the report's data, or None if `until` is given.

    With a `profile` the stages are jobs, and otherwise they run in this process, one at a time.
    """
    plan = RecipePlan(recipe)
    log_unused_keys("run", plan.list_unused_keys())
    stages = plan.graph.get_stages_until(until)
    check_model_replaceable(workdir)
    with lock_directory(workdir):
        cache = StageCache(workdir)
        if any(map(cache.get_run_reason, stages.values())):
            _check_inputs(plan, download=True)
            if not profile:
                from thyda.training.distributed import DistributedContext

                DistributedContext.initialise(recipe.machine)
        else:
            log_info(f"All {len(stages)} stages are cached.")
        if profile:
            Scheduler(stages, cache, workdir, profile, recipe.machine).run()
        else:
            _run_in_process(stages, cache, workdir, recipe.machine)
        if until:
            log_info(f"The result of {until} is in {cache.get_directory(stages[until])}")
            return None
        return publish_outputs(plan, cache, workdir)


def _run_in_process(
    stages: Mapping[str, Stage], cache: StageCache, workdir: Path, machine: MachineConfig
) -> None:
    for number, (label, stage) in enumerate(stages.items(), 1):
        if reason := cache.get_run_reason(stage):
            log_info(f"[{number}/{len(stages)}] {label}: {reason}")
            write_run_manifest(workdir, stages, cache)
            start_time = time.monotonic()
            cache.create_task(stage, machine).run()
            cache.invalidate_pending()
            if (seconds := time.monotonic() - start_time) >= 5:
                log_info(f"{label}: done in {format_duration(seconds)}")
    write_run_manifest(workdir, stages, cache)


def _find_sentence_encoders(plan: RecipePlan) -> set[Path | str]:
    encoders = set()
    for stage in plan.graph.stages.values():
        match stage.arguments:
            case {"encoder": encoder}:
                encoders.add(encoder)
            case {"settings": CleanSettings() as cleaning, "languages": languages}:
                encoders.add(cleaning.get_encoder(languages))
            case {"settings": BacktranslationConfig() as generation} if generation.ranks_by_encoder:
                encoders.add(generation.encoder)
    return encoders - {None}


def _check_inputs(plan: RecipePlan, download: bool) -> None:
    """Validate corpora and models before any stage runs. Local inputs come first, as they are cheapest."""
    from thyda.corpus.reading import validate_source

    inputs = {
        (repr(source), *codes): (source, codes)
        for variant in plan.variants
        for source, codes in variant.data.inputs
    }.values()
    for source, languages in inputs:
        if not source.is_remote:
            validate_source(source, languages)
    if download and any(variant.recipe.vocabulary.pretokenize for variant in plan.variants):
        from thyda.text.pretokens import get_word_tokenizer

        for code in plan.recipe.languages:
            get_word_tokenizer(code)
    for variant in {
        (variant.pretrained, repr(variant.recipe.adapt)): variant for variant in plan.variants
    }.values():
        if variant.recipe.adapt and (
            isinstance(variant.pretrained, Path) or (variant.pretrained and download)
        ):
            from thyda.modeling.pretrained import check_pretrained

            check_pretrained(variant.pretrained, variant.languages, variant.recipe.adapt)
    for encoder in _find_sentence_encoders(plan):
        if download or isinstance(encoder, Path):
            from thyda.training.sentence_encoder import check_sentence_encoder

            check_sentence_encoder(encoder)
    if download:
        for source, languages in inputs:
            if source.is_remote:
                log_info(f"Fetching {source}")
                validate_source(source, languages)
