"""Planning a recipe's training phases, in order."""

from pathlib import Path

from thyda.config.model import VocabularyAdaptationConfig
from thyda.config.synthetic import SamplingConfig
from thyda.datasets.sampling import check_weights
from thyda.errors import ThydaError
from thyda.model.registry import resolve_model_directories, resolve_path_or_hub_name
from thyda.recipe.phases import PhaseName, resolve_phase
from thyda.recipe.plan_steps import (
    ModelsByDirection,
    PlannedModel,
    Planner,
    SyntheticData,
    build_train_arguments,
    find_trainable,
    get_models_by_direction,
)
from thyda.recipe.settings import (
    DEV,
    AdaptationPhase,
    DistillationPhase,
    FinalPhase,
    PretrainingPhase,
    Recipe,
)
from thyda.recipe.stages import dictionary as dictionary_stages
from thyda.recipe.stages import model as model_stages
from thyda.settings import merge_settings
from thyda.text.codec import Direction
from thyda.text.noise import SpanNoise
from thyda.text.vocabulary import DICTIONARY_FILE
from thyda.workflow.stage import StageOutput


class ModelPlan(Planner):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.pretrained: Path | str | None = None
        # The models that student.teacher names.
        self.teachers: dict[Direction, Path] = {}
        # The models of the last phase that has been planned.
        self.final_models: list[PlannedModel] = []
        # The synthetic data that they train on.
        self._synthetic = SyntheticData(
            {code: [pairs] for code, pairs in self.data.provided_synthetic.items()}
        )
        self._dictionary: StageOutput | Path | None = None

        check_weights(recipe.backtranslation.weights, self.data.get_monolingual_names())
        if recipe.student and recipe.student.teacher:
            self._find_teachers(recipe.student)
            self._plan_student(recipe.student, self.teachers)
            return
        if recipe.from_scratch:
            self._plan_from_scratch()
        if recipe.adapt:
            self._plan_adaptation(recipe.adapt)
        if recipe.continuation:
            self._plan_continuation()
        if recipe.finish:
            self._plan_finish(recipe.finish)
        if recipe.student:
            self._plan_student(recipe.student, get_models_by_direction(self.final_models))

    def _plan_from_scratch(self) -> None:
        glosses = self._plan_dictionary()
        phase = resolve_phase(self.recipe, "base")
        random_weights = self.plan_initialisation("", phase, self._dictionary)
        self.final_models = self.plan_training("base", "Transformer", phase, random_weights, glosses)
        settings = self.recipe.backtranslation
        if self.recipe.round_count == settings.rounds:
            self.applied_keys.add("backtranslation.rounds")
        phase = resolve_phase(self.recipe, "round")
        for number in range(1, self.recipe.round_count + 1):
            self.applied_keys.add("backtranslation.warm_start")
            self._synthetic = self.plan_synthetic_data(f"backtranslate-{number}", phase, self.final_models)
            title = "+ backtranslation" if number == 1 else f"+ iterated backtranslation ({number})"
            start = self.final_models if settings.warm_start else random_weights
            self.final_models = self.plan_training(f"round-{number}", title, phase, start, self._synthetic)

    def _plan_dictionary(self) -> SyntheticData:
        """Returns the monolingual text, glossed word by word."""
        if not (settings := self.recipe.dictionary):
            return SyntheticData()
        self.applied_keys |= {f"dictionary.{key}" for key in settings.model_fields_set - {"mixing"}}
        self.applied_keys |= {"dictionary.glosses", "backtranslation.weights"}
        check_weights(dict.fromkeys(settings.without, 0), self.data.get_corpus_names("clean"))
        weights = self.recipe.backtranslation.weights
        dictionary = dictionary_stages.learn_dictionary(
            "dictionary",
            languages=self.languages,
            authentic=self.data.authentic,
            monolingual=self.data.monolingual,
            choice=SamplingConfig(weights=weights, sentences=settings.sentences),
            without=settings.without,
            common_words=settings.common_words,
            seed=self.derive_stage_seed("dictionary"),
        )
        self._dictionary = dictionary / DICTIONARY_FILE
        glosses = {}
        for direction in self.recipe.directions:
            if settings.glosses and (code := direction.source) in self.data.monolingual:
                stage = dictionary_stages.gloss_text(
                    f"gloss.{code}",
                    dictionary=self._dictionary,
                    glosses=dictionary / f"glosses.{code}.json",
                    text=self.data.monolingual[code],
                    direction=direction,
                    choice=SamplingConfig(weights=weights, sentences=settings.glosses),
                    seed=self.derive_stage_seed(f"gloss.{code}"),
                )
                glosses[code] = [stage / "shards"]
        return SyntheticData(glosses)

    def _plan_adaptation(self, adapt: AdaptationPhase) -> None:
        recipe = self.recipe
        self.applied_keys |= {f"adapt.{key}" for key in ("model", *VocabularyAdaptationConfig.model_fields)}
        self.pretrained = resolve_path_or_hub_name(adapt.model) if adapt.model else None
        retarget = model_stages.retarget_model(
            "retarget",
            model=self._plan_pretraining(recipe.pretrain) if recipe.pretrain else self.pretrained,
            texts=self.data.get_texts(self.languages),
            settings=merge_settings(VocabularyAdaptationConfig, adapt),
            seed=recipe.seed,
            two_way=recipe.shared_model,
        )
        start = retarget / "model"
        if adapt.denoise:
            self.applied_keys.add("adapt.denoise")
            start = self._plan_denoising("denoise", start, self.languages, adapt.denoise.noise)
        phase = resolve_phase(recipe, "adapted")
        if self._synthetic.online:
            # The pretrained model cannot translate yet, so the last model from scratch backtranslates.
            name = f"backtranslate-{recipe.backtranslation.rounds + 1}"
            self._synthetic = self.plan_synthetic_data(name, phase, self.final_models, allow_online=False)
        self.final_models = self.plan_training("adapted", "Adapted", phase, start, self._synthetic)

    def _plan_continuation(self) -> None:
        phase = resolve_phase(self.recipe, "continued")
        self._synthetic = self.plan_synthetic_data("backtranslate-adapted", phase, self.final_models)
        self.final_models = self.plan_training(
            "continued", "Adapted and continued", phase, self.final_models, self._synthetic
        )

    def _plan_pretraining(self, pretrain: PretrainingPhase) -> StageOutput:
        self.applied_keys.add("pretrain")
        languages = pretrain.languages or self.languages
        phase = resolve_phase(self.recipe, "pretrain")
        start = self.plan_initialisation("pretrain", phase, self._dictionary, languages, "mbart25")
        return self._plan_denoising("pretrain", start, languages, pretrain.noise)

    def _plan_denoising(
        self, name: PhaseName, start: StageOutput, languages: list[str], noise: SpanNoise
    ) -> StageOutput:
        stage = model_stages.train_denoiser(
            name,
            start=start,
            **build_train_arguments(resolve_phase(self.recipe, name)),
            noise=noise,
            texts=self.data.get_texts(languages),
            dev=self.data.held_out / DEV,
            seed=self.derive_stage_seed(name),
        )
        self.curves[name] = stage / "logs"
        return stage / "model"

    def _plan_finish(self, finish: FinalPhase) -> None:
        phase = resolve_phase(self.recipe, "finish")
        if finish.backtranslation:
            self._synthetic = self.plan_synthetic_data("backtranslate-finish", phase, self.final_models)
        self.final_models = self.plan_training(
            "finish", "+ last phase", phase, self.final_models, self._synthetic
        )

    def _find_teachers(self, student: DistillationPhase) -> None:
        available = resolve_model_directories(student.teacher)
        directions = self.recipe.directions
        self.teachers = {
            direction: available[direction] for direction in directions if direction in available
        }
        if not self.teachers:
            raise ThydaError(
                f"student.teacher translates {' and '.join(map(str, available))}, "
                f"not {' or '.join(map(str, directions))}"
            )
        # A student can imitate its teacher only if it gets the same hints.
        dictionaries = (directory / DICTIONARY_FILE for directory in self.teachers.values())
        self._dictionary = next(filter(Path.exists, dictionaries), None)
        if not self._dictionary:
            self._plan_dictionary()

    def _plan_student(self, student: DistillationPhase, teachers: ModelsByDirection) -> None:
        phase = resolve_phase(self.recipe, "student")
        self.applied_keys |= {"student.teacher", "student.start", "student.model"}
        self.applied_keys |= phase.list_backtranslation_keys()
        check_weights(
            student.weights, self.data.get_corpus_names("clean") + self.data.get_monolingual_names()
        )
        texts = self.data.get_texts(self.languages)
        translations = self.plan_translations("teach", teachers, texts, phase.get_backtranslation_settings())
        start: StageOutput | dict[Direction, StageOutput]
        if student.start == "teacher":
            start = self._plan_pruning(student, teachers)
        else:
            start = self.plan_initialisation("student", phase, self._dictionary)
        self.final_models = self.plan_training(
            "student", "Student", phase, start, SyntheticData(translations), list(teachers)
        )

    def _plan_pruning(
        self, student: DistillationPhase, teachers: ModelsByDirection
    ) -> dict[Direction, StageOutput]:
        is_shared = len(set(teachers.values())) == 1
        if self.recipe.shared_model and not is_shared:
            raise ThydaError(
                'student.start = "teacher" with a teacher per direction requires shared_model = false'
            )
        stages = {
            model: model_stages.prune_teacher(
                "student.prune" if is_shared else f"student.prune.{direction}",
                model=find_trainable(model),
                sizes=student.model.model_dump(exclude_unset=True),
                pairs=self.data.authentic,
                seed=self.derive_stage_seed("student.prune"),
            )
            for direction, model in teachers.items()
        }
        return {direction: stages[model] / "model" for direction, model in teachers.items()}
