"""A recipe as a graph of stages: its models, their tests, the variants to compare, and the report."""

from pathlib import Path
from typing import Any

from thyda.errors import ThydaError
from thyda.recipe.plan_models import ModelPlan
from thyda.recipe.plan_steps import PlannedModel, build_model_arguments
from thyda.recipe.settings import DEV, ComparisonConfig, Recipe
from thyda.recipe.stages import model as model_stages
from thyda.recipe.stages.evaluation import build_report
from thyda.recipe.unused_settings import find_unused_keys
from thyda.settings import format_suggestion
from thyda.text.codec import Direction
from thyda.workflow.graph import StageGraph
from thyda.workflow.stage import StageOutput

# The keys that every run applies, whichever phases it has.
RUN_KEYS = {
    "languages",
    "data",
    "compare",
    "seed",
    "shared_model",
    "from_scratch",
    "clean",
    "export",
    "evaluate",
    "machine",
}


class RecipePlan:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.models = ModelPlan(recipe)
        self.graph = StageGraph()
        data = self.models.data
        # The recipe's own plan, then one for each of compare.variants.
        self.variants = [self.models]
        for cleaning in data.cleaning_stages:
            self.graph.add_stage(cleaning)
        steps = [self._plan_teacher_step()] if self.models.teachers else []
        for name, step in self.models.steps.items():
            is_last = step.models is self.models.final_models
            is_tested = recipe.evaluate.tests in ("every step", "last step" if is_last else None)
            tests = [
                self._plan_evaluation(self.models, model, None if is_tested else DEV) for model in step.models
            ]
            exports = [model.export / "model" for model in step.models]
            steps.append({"name": name, "title": step.title, "models": exports, "translations": tests})
        self.report = build_report(
            "report",
            languages=data.languages,
            sets=data.held_out / "sets",
            cleanings={stage.name: stage / "report.json" for stage in data.cleaning_stages},
            steps=steps,
            curves=self.models.curves,
            arms=self._plan_comparison(recipe.compare) if recipe.compare else [],
        )
        self.graph.add_stage(self.report)

    def list_unused_keys(self) -> list[str]:
        """The stated keys that no stage of the recipe or of its variants applies."""
        applied = [
            RUN_KEYS | plan.applied_keys | ({"align"} if plan.recipe.data.documents else set())
            for plan in self.variants
        ]
        unused = find_unused_keys(self.recipe, set().union(*applied))
        variants = self.recipe.compare.variants if self.recipe.compare else {}
        for (name, overrides), keys in zip(variants.items(), applied[1:], strict=True):
            unused += [f"compare.variants.{name}.{key}" for key in find_unused_keys(overrides, keys)]
        return unused

    def _plan_teacher_step(self) -> dict[str, Any]:
        set_name = DEV if self.recipe.evaluate.tests == "none" else None
        teachers = self.models.teachers
        tests = [
            self._plan_translation(self.models, f"teacher.{direction}", model, [direction], set_name)
            for direction, model in teachers.items()
        ]
        return {"name": "teacher", "title": "Teacher", "models": [], "translations": tests}

    def _plan_evaluation(
        self, plan: ModelPlan, model: PlannedModel, set_name: str | None, variant: str = ""
    ) -> StageOutput:
        return self._plan_translation(
            plan, model.training.name, model.export / "model", model.directions, set_name, variant
        )

    def _plan_translation(
        self,
        plan: ModelPlan,
        name: str,
        model: StageOutput | Path,
        directions: list[Direction],
        set_name: str | None,
        variant: str = "",
    ) -> StageOutput:
        stage = model_stages.translate_sets(
            f"{name}.test",
            **build_model_arguments(model),
            directions=directions,
            sets=self.models.data.held_out / "sets",
            only=set_name,
            beam=plan.recipe.evaluate.beam,
        )
        self.graph.add_stage(stage, variant)
        return stage / "translations.json"

    def _plan_comparison(self, compare: ComparisonConfig) -> list[dict[str, Any]]:
        """The recipe's own step under each seed, then each variant's under the first."""
        variant_plans = {name: ModelPlan(self.recipe.build_variant(name)) for name in compare.variants}
        self.variants += variant_plans.values()
        seeds = [(f"seed {repeat + 1}", self.models, repeat) for repeat in range(compare.seeds)]
        arms = []
        for name, plan, repeat in [*seeds, *((name, plan, 0) for name, plan in variant_plans.items())]:
            step = plan.steps.get(compare.step or list(plan.steps)[-1])
            if not step:
                suggestion = format_suggestion(str(compare.step), plan.steps)
                raise ThydaError(f"compare.step: {name} has no step '{compare.step}'; {suggestion}")
            groups = [
                [direction] for direction in self.recipe.directions if str(direction) == compare.direction
            ]
            models = [
                step.plan_model(group, repeat)
                for group in groups or [model.directions for model in step.models]
            ]
            arms.append(
                {
                    "name": name,
                    "is_variant": plan is not self.models,
                    "translations": [self._plan_evaluation(plan, model, DEV, name) for model in models],
                    "logs": [model.training / "logs" for model in models],
                }
            )
        return arms
