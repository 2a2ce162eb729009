"""Planning the stages that phases have in common: vocabulary, initialisation, synthetic data and training."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thyda.config.model import VocabularySettings
from thyda.config.synthetic import BacktranslationConfig, OnlineConfig
from thyda.datasets.permutation import derive_seed
from thyda.datasets.sampling import check_weights
from thyda.errors import ThydaError
from thyda.recipe.phases import Phase
from thyda.recipe.plan_data import DataPlan
from thyda.recipe.settings import DEV, Recipe
from thyda.recipe.stages import data as data_stages
from thyda.recipe.stages import model as model_stages
from thyda.text.codec import Direction
from thyda.workflow.stage import Stage, StageOutput, UnkeyedOutput

# The model directory that translates each direction.
ModelsByDirection = Mapping[Direction, StageOutput | Path]


@dataclass(frozen=True)
class SyntheticData:
    # By the language of the original side.
    generated: dict[str, list[StageOutput]] = field(default_factory=dict)
    online: OnlineConfig | None = None


@dataclass(frozen=True)
class PlannedModel:
    """One model of one step of the recipe."""

    directions: list[Direction]
    training: Stage
    export: Stage


@dataclass(frozen=True)
class RecipeStep:
    title: str
    models: list[PlannedModel]
    # Plans the step again for the given directions. A repeat index above 0 changes the seed.
    plan_model: Callable[[list[Direction], int], PlannedModel]


def get_models_by_direction(models: Sequence[PlannedModel]) -> ModelsByDirection:
    return {direction: model.export / "model" for model in models for direction in model.directions}


def find_trainable(model: StageOutput | Path) -> StageOutput | Path:
    """The trainable model that `model` was exported from."""
    trainable: StageOutput | Path = (
        model.stage.arguments["model"] if isinstance(model, StageOutput) else model
    )
    return trainable


def build_model_arguments(model: StageOutput | Path) -> dict[str, StageOutput | Path]:
    """A GPU decodes from the trainable weights, and a CPU from their export."""
    if isinstance(trainable := find_trainable(model), StageOutput):
        return {"model": model, "trainable": UnkeyedOutput(trainable.stage, trainable.entry)}
    return {"model": model}


def build_train_arguments(phase: Phase, directions: Sequence[Direction] = ()) -> dict[str, Any]:
    arguments: dict[str, Any] = {"settings": phase.get_train_settings(directions)}
    if keys := phase.list_explicit_defaults(directions):
        arguments["explicit_defaults"] = keys
    return arguments


class Planner:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.data = DataPlan(recipe)
        self.languages = list(recipe.languages)
        self.backtranslations: list[Stage] = []
        self.steps: dict[str, RecipeStep] = {}
        self.curves: dict[str, StageOutput] = {}
        # The dotted recipe keys that the planned stages apply.
        self.applied_keys: set[str] = set()

    def derive_stage_seed(self, name: str) -> int:
        return derive_seed(self.recipe.seed, name)

    def plan_vocabulary(self, step: str, settings: VocabularySettings) -> StageOutput:
        """The recipe's shared vocabulary, unless `settings` differ from its."""
        name = "vocabulary" if dict(settings) == dict(self.recipe.vocabulary) else f"{step}.vocabulary"
        texts = self.data.get_texts(self.languages, settings.monolingual)
        return model_stages.train_vocabulary(name, texts=texts, settings=settings) / "subwords.model"

    def plan_initialisation(
        self,
        step: str,
        phase: Phase,
        dictionary: StageOutput | Path | None,
        languages: list[str] | None = None,
        sequence_format: str | None = None,
    ) -> StageOutput:
        self.applied_keys |= phase.list_initialisation_keys()
        vocabulary = phase.vocabulary
        name = f"{step}.initialise" if step else "initialise"
        stage = model_stages.initialise_model(
            name,
            subwords=self.plan_vocabulary(step, vocabulary),
            dictionary=dictionary,
            shape=phase.model,
            texts=self.data.get_texts(self.languages, vocabulary.monolingual),
            languages=languages or self.languages,
            seed=self.derive_stage_seed(name),
            pretokenized=vocabulary.pretokenize,
            sequence_format=sequence_format,
        )
        return stage / "model"

    def plan_training(
        self,
        name: str,
        title: str,
        phase: Phase,
        start: StageOutput | Mapping[Direction, StageOutput] | list[PlannedModel],
        synthetic: SyntheticData,
        directions: Sequence[Direction] | None = None,
    ) -> list[PlannedModel]:
        """Train and export one shared model, or one model for each direction."""
        if isinstance(start, list):
            start = {direction: model.training / "model" for model in start for direction in model.directions}

        def plan_model(group: list[Direction], repeat: int = 0) -> PlannedModel:
            label = name if len(group) > 1 else f"{name}.{group[0]}"
            seed = self.derive_stage_seed(f"{label} {repeat}" if repeat else label)
            weights = start if isinstance(start, StageOutput) else start[group[0]]
            training = self._plan_training_stage(label, phase, weights, group, synthetic, seed)
            return PlannedModel(group, training, self._plan_export(training))

        selected = [
            direction for direction in self.recipe.directions if not directions or direction in directions
        ]
        groups = [selected] if self.recipe.shared_model else [[direction] for direction in selected]
        models = [plan_model(group) for group in groups]
        self.steps[name] = RecipeStep(title, models, plan_model)
        self.curves |= {model.training.name: model.training / "logs" for model in models}
        return models

    def _plan_training_stage(
        self,
        name: str,
        phase: Phase,
        start: StageOutput,
        directions: list[Direction],
        synthetic: SyntheticData,
        seed: int,
    ) -> Stage:
        has_synthetic = bool(synthetic.generated or synthetic.online)
        self.applied_keys |= phase.list_training_keys(directions, has_synthetic)
        mixing = phase.mixing
        if not mixing.synthetic_fraction:
            synthetic = SyntheticData()
        languages = {direction.target for direction in directions if mixing.self_training < 1}
        languages |= {direction.source for direction in directions if mixing.self_training}
        generated = {code: outputs for code, outputs in synthetic.generated.items() if code in languages}
        arguments = build_train_arguments(phase, directions)
        corpus_names = self.data.get_corpus_names("clean")
        check_weights(arguments["settings"].weights, corpus_names)
        check_weights(arguments["settings"].styles or {}, corpus_names, "style pattern")
        if synthetic.online:
            synthetic.online.check_compatibility(mixing, len(directions))
        reads_monolingual = synthetic.online or mixing.denoising
        return model_stages.train_translator(
            name,
            start=start,
            directions=directions,
            authentic=self.data.authentic,
            synthetic=generated,
            dev=self.data.held_out / DEV,
            **arguments,
            mixing=mixing if generated or reads_monolingual else None,
            online=synthetic.online,
            monolingual=self.data.monolingual if reads_monolingual else {},
            seed=seed,
        )

    def _plan_export(self, training: Stage) -> Stage:
        settings = self.recipe.export
        shortlist = {"shortlist": settings.shortlist, "texts": self.data.get_texts(self.languages)}
        return model_stages.export_model(
            f"{training.name}.export",
            model=training / "model",
            dev=self.data.held_out / DEV,
            quantization=settings.quantization,
            **(shortlist if settings.shortlist else {}),
        )

    def plan_synthetic_data(
        self, name: str, phase: Phase, models: list[PlannedModel], allow_online: bool = True
    ) -> SyntheticData:
        """The data of `phase`: the monolingual text as `models` translate it, and `data.synthetic`."""
        check_weights(phase.synthetic.weights, self.data.get_monolingual_names())
        provided = {code: [pairs] for code, pairs in self.data.provided_synthetic.items()}
        online = phase.get_online_settings() if allow_online and self.data.monolingual else None
        if self.data.monolingual:
            self.applied_keys |= phase.list_backtranslation_keys(is_online=bool(online))
        if online:
            return SyntheticData(provided, online)
        texts = {code: [text] for code, text in self.data.monolingual.items()}
        settings = phase.get_backtranslation_settings()
        generated = self.plan_translations(name, get_models_by_direction(models), texts, settings)
        return SyntheticData(
            {code: [*provided.get(code, []), *generated.get(code, [])] for code in provided | generated}
        )

    def plan_translations(
        self,
        step: str,
        models: ModelsByDirection,
        texts: Mapping[str, list[StageOutput]],
        settings: BacktranslationConfig,
    ) -> dict[str, list[StageOutput]]:
        """Translate each language's `texts`. Returns the pairs by that language."""
        generated = {}
        for direction in self.recipe.directions:
            if direction not in models or direction.source not in texts:
                continue
            name = f"{step}.{direction.source}"
            difficulty = None
            if settings.select == "hard words":
                if direction.reverse not in models:
                    raise ThydaError(
                        f'{name}: select = "hard words" requires a model for {direction.reverse}'
                    )
                scoring = data_stages.score_hard_words(
                    f"{name}.hard-words",
                    **build_model_arguments(models[direction.reverse]),
                    authentic=self.data.authentic,
                    direction=direction.reverse,
                    sentences=settings.sentences,
                )
                difficulty = scoring / "losses.json"
            stage = data_stages.backtranslate_text(
                name,
                **build_model_arguments(models[direction]),
                text=texts[direction.source],
                direction=direction,
                settings=settings,
                difficulty=difficulty,
                seed=self.derive_stage_seed(name),
            )
            self.backtranslations.append(stage)
            generated[direction.source] = [stage / "shards"]
        return generated
