"""The schema of a recipe."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from thyda.config.model import PRUNED_KEYS, ModelConfig, VocabularyAdaptationConfig, VocabularySettings
from thyda.config.synthetic import BacktranslationConfig, MixingConfig, RefreshConfig
from thyda.config.training import TrainSettings
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.devices import MachineConfig
from thyda.recipe.loader import FORMAT, read_explicit_values
from thyda.settings import Settings, deep_merge, merge_settings, optional_field
from thyda.text.codec import Direction
from thyda.text.languages import get_language
from thyda.text.noise import SpanNoise
from thyda.text.similarity import EncoderLocation

BOTH_DIRECTIONS = "both"
DEV = "dev"


def _coerce_per_direction(value: Any) -> Any:
    is_split = (
        isinstance(value, Mapping) and value and all("-" in key or key == BOTH_DIRECTIONS for key in value)
    )
    return value if is_split else {BOTH_DIRECTIONS: value}


def _coerce_to_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Sources = Annotated[list[Source], BeforeValidator(_coerce_to_list)]


class SplitConfig(Settings):
    """The number of pairs to take from the parallel corpora as held-out or monolingual text."""

    dev: int = Field(default=0, ge=0)
    test: int = Field(default=0, ge=0)
    # For each language, this many pairs lose their other side.
    monolingual: int = Field(default=0, ge=0)

    @property
    def pair_count(self) -> int:
        return self.dev + self.test + 2 * self.monolingual


class DataConfig(Settings):
    # The base directory of relative paths; the recipe's own directory if unset.
    folder: Path = Path()
    parallel: Sources = Field(default_factory=list)
    documents: Sources = Field(default_factory=list)
    monolingual: dict[str, Sources] = Field(default_factory=dict)
    # Pre-generated synthetic pairs, by the language of their original side.
    synthetic: dict[str, Sources] = Field(default_factory=dict)
    dev: Source | None = None
    # Each test set is one corpus, or a corpus per direction.
    test: dict[str, Annotated[dict[str, Source], BeforeValidator(_coerce_per_direction)]] = Field(
        default_factory=dict
    )
    split: SplitConfig = SplitConfig()

    @model_validator(mode="after")
    def _check_required_data(self) -> Self:
        if not self.parallel and not self.documents:
            raise ValueError("parallel or documents must list at least one corpus")
        if bool(self.dev) == bool(self.split.dev):
            raise ValueError(
                "set either dev (a validation set) or split.dev (a number of pairs to hold out), and not both"
            )
        for name in self.test:
            if not re.fullmatch(r"\w[\w.-]*", name) or name == DEV or (name == "test" and self.split.test):
                raise ValueError(
                    f"test.{name}: the name is reserved, or has characters other than letters, digits, _ . -"
                )
        return self


class AlignmentConfig(Settings):
    # A sentence encoder, by hub name or directory, whose similarities help to align `data.documents`.
    encoder: EncoderLocation | None = optional_field()


class PhaseTrainSettings(TrainSettings):
    # Overrides for one direction's model: `direction.en-is.updates = 36_000`.
    direction: dict[str, TrainSettings] = Field(default_factory=dict)


class SyntheticDataConfig(BacktranslationConfig):
    # Generate synthetic pairs during training, instead of in a stage before it.
    online: RefreshConfig | None = None


class BacktranslationPhase(SyntheticDataConfig, MixingConfig):
    # After two, each direction has trained on text from a model that had itself seen backtranslations.
    rounds: int = Field(default=2, ge=0, le=20)
    # Whether each round starts from the previous round's weights, or from random ones.
    warm_start: bool = True
    train: PhaseTrainSettings = PhaseTrainSettings()

    @model_validator(mode="after")
    def _check_warm_start(self) -> Self:
        if self.online and not self.warm_start:
            raise ValueError("online requires warm_start = true, since it needs a trained model")
        return self


class DictionaryConfig(Settings):
    # This many of the most frequent words of each language get no hint.
    common_words: int = Field(default=300, ge=0)
    # Name patterns of the parallel corpora to exclude.
    without: list[str] = Field(default_factory=list)
    # The maximum number of monolingual sentences per language that word frequencies are counted on.
    sentences: int = Field(default=500_000, ge=1)
    # The first model also trains on this many sentences of each language, backtranslated word by word.
    glosses: int = Field(default=200_000, ge=0)
    mixing: MixingConfig = MixingConfig()


class FinalPhase(Settings):
    """Final fine-tuning, on authentic pairs alone unless `mixing.ratio` or `backtranslation` is set."""

    # Overrides of [backtranslation], with which the last model generates new synthetic pairs.
    backtranslation: SyntheticDataConfig | None = None
    mixing: MixingConfig = MixingConfig()
    train: PhaseTrainSettings = PhaseTrainSettings()


class DistillationPhase(BacktranslationConfig):
    """Knowledge distillation: a student model trains on a teacher's translations."""

    # Model directories or installed models, which replace all the recipe's other phases.
    teacher: Annotated[list[str], BeforeValidator(_coerce_to_list)] = Field(default_factory=list)
    # From random weights, or from the teacher's, pruned to the sizes that `model` states.
    start: Literal["random", "teacher"] = "random"
    vocabulary: VocabularySettings = VocabularySettings()
    model: ModelConfig = ModelConfig()
    mixing: MixingConfig = MixingConfig()
    train: PhaseTrainSettings = PhaseTrainSettings()

    @model_validator(mode="after")
    def _check_pruned_keys(self) -> Self:
        unused = [f"model.{key}" for key in sorted(self.model.model_fields_set.difference(PRUNED_KEYS))]
        unused += [f"vocabulary.{key}" for key in sorted(self.vocabulary.model_fields_set)]
        if self.start == "teacher" and unused:
            raise ValueError(f'{unused[0]} is inherited from the teacher with start = "teacher"; remove it')
        return self


class DenoisingPhase(Settings):
    noise: SpanNoise = SpanNoise()
    train: TrainSettings = TrainSettings()


class PretrainingPhase(DenoisingPhase):
    # The languages to denoise; both if unset. The vocabulary always covers both.
    languages: list[str] | None = Field(default=None, min_length=1)
    vocabulary: VocabularySettings = VocabularySettings()
    model: ModelConfig = ModelConfig()


class AdaptationPhase(VocabularyAdaptationConfig):
    # A hub name or a directory; the model from [pretrain] if unset.
    model: str | None = None
    denoise: DenoisingPhase | None = None
    mixing: MixingConfig = MixingConfig()
    train: PhaseTrainSettings = PhaseTrainSettings()


class ContinuationPhase(Settings):
    mixing: MixingConfig = MixingConfig()
    train: PhaseTrainSettings = PhaseTrainSettings()


class ExportConfig(Settings):
    quantization: Literal["int8", "float16", "float32"] = "int8"
    # The precision of the published model's trainable weights.
    weights: Literal["float32", "float16", "int8"] = "float32"
    # The output layer holds only the tokens that make up this fraction of the target language's text.
    shortlist: float | None = Field(default=None, gt=0, le=1)
    # Also write each round's backtranslations to the working directory.
    synthetic: bool = False

    @model_validator(mode="after")
    def _check_int8_weights(self) -> Self:
        if self.weights == "int8" and self.quantization != "int8":
            raise ValueError(f'weights = "int8" requires quantization = "int8", not "{self.quantization}"')
        return self


class EvaluationConfig(Settings):
    beam: int = Field(default=4, ge=1, le=64)
    # Which models translate the test sets.
    tests: Literal["every step", "last step", "none"] = "every step"


class ComparisonConfig(Settings):
    """Variants of the recipe, scored on the validation set."""

    # The step whose models are compared; each variant's last if unset.
    step: str | None = None
    # That step trains this direction alone.
    direction: str | None = None
    # The unchanged step runs with this many seeds, to measure the variance between runs.
    seeds: int = Field(default=3, ge=1, le=20)
    # Each is a table of overrides of the recipe.
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)


class PipelineConfig(Settings):
    """A recipe without its data: the settings of a single-stage command."""

    format: int = FORMAT
    seed: int = Field(default=1, ge=0, lt=2**32)
    # One model for both directions, or one for each as in the paper.
    shared_model: bool = True
    # Whether a model from scratch and its rounds of backtranslation come before [adapt].
    from_scratch: bool = True
    align: AlignmentConfig | None = optional_field()
    clean: CleanSettings = Field(default_factory=CleanSettings)
    vocabulary: VocabularySettings = VocabularySettings()
    dictionary: DictionaryConfig | None = None
    model: ModelConfig = ModelConfig()
    train: PhaseTrainSettings = PhaseTrainSettings()
    backtranslation: BacktranslationPhase = BacktranslationPhase()
    pretrain: PretrainingPhase | None = None
    adapt: AdaptationPhase | None = None
    continuation: ContinuationPhase | None = None
    finish: FinalPhase | None = None
    student: DistillationPhase | None = None
    export: ExportConfig = ExportConfig()
    evaluate: EvaluationConfig = EvaluationConfig()
    machine: MachineConfig = MachineConfig()

    @property
    def round_count(self) -> int:
        """The number of backtranslation rounds that run."""
        return self.backtranslation.rounds


class SingleStageConfig(PipelineConfig):
    """The keys that only `thyda run` validates are kept, so that they can be reported as unused."""

    languages: Any = None
    data: Any = None
    compare: Any = None


class Recipe(PipelineConfig):
    languages: tuple[str, str]
    data: DataConfig
    compare: ComparisonConfig | None = None

    def build_variant(self, name: str) -> "Recipe":
        assert self.compare
        stated = self.model_dump(exclude_unset=True, exclude={"compare"})
        return Recipe.parse(deep_merge(stated, self.compare.variants[name]), f"compare.variants.{name}")

    @property
    def directions(self) -> list[Direction]:
        return [Direction(*self.languages), Direction(*self.languages).reverse]

    def has_monolingual(self, code: str) -> bool:
        return bool(self.data.monolingual.get(code) or self.data.split.monolingual)

    @property
    def round_count(self) -> int:
        if any(map(self.has_monolingual, self.languages)):
            return self.backtranslation.rounds
        # With nothing to backtranslate, a second round would see the same data as the first.
        return min(self.backtranslation.rounds, 1) if any(self.data.synthetic.values()) else 0

    @field_validator("languages")
    @classmethod
    def _validate_languages(cls, codes: tuple[str, str]) -> tuple[str, str]:
        first, second = (get_language(code).code for code in codes)
        if first == second:
            raise ValueError(f"expected two different languages, got '{first}' twice")
        return first, second

    @model_validator(mode="after")
    def _check_language_keys(self) -> Self:
        directions = [str(direction) for direction in self.directions]
        sections = {
            "backtranslation": self.backtranslation,
            "adapt": self.adapt,
            "continuation": self.continuation,
            "finish": self.finish,
            "student": self.student,
        }
        by_direction = {"train.direction": self.train.direction} | {
            f"{name}.train.direction": section.train.direction
            for name, section in sections.items()
            if section
        }
        constraints: list[tuple[str, Iterable[str], Iterable[str]]] = [
            ("data.monolingual", self.data.monolingual, self.languages),
            ("data.synthetic", self.data.synthetic, self.languages),
            ("pretrain.languages", (self.pretrain and self.pretrain.languages) or (), self.languages),
            ("compare.direction", filter(None, [self.compare.direction] if self.compare else []), directions),
            ("adapt.markers", self.adapt.markers if self.adapt else (), self.languages),
            *(
                (f"data.test.{name}", sets.keys() - {BOTH_DIRECTIONS}, directions)
                for name, sets in self.data.test.items()
            ),
            *((key, table, directions) for key, table in by_direction.items()),
        ]
        for key, actual, allowed in constraints:
            if unknown := sorted(set(actual) - set(allowed)):
                raise ValueError(f"{key}: '{unknown[0]}' is not one of {', '.join(allowed)}")
        for key, table in by_direction.items():
            if table and self.shared_model:
                raise ValueError(f"{key} requires a model per direction; set shared_model = false")
        return self

    @model_validator(mode="after")
    def _check_phase_dependencies(self) -> Self:
        if self.pretrain and (not self.adapt or self.adapt.model):
            raise ValueError("[pretrain] requires [adapt] without adapt.model, since it trains that model")
        if self.adapt and not self.adapt.model and not self.pretrain:
            raise ValueError("[adapt] requires adapt.model or [pretrain]")
        if not self.from_scratch and (not self.adapt or self.dictionary):
            raise ValueError("from_scratch = false requires [adapt], and cannot use [dictionary]")
        if self.continuation and not self.adapt:
            raise ValueError("[continuation] requires [adapt], whose model it continues")
        if self.continuation and not any(map(self.has_monolingual, self.languages)):
            raise ValueError("[continuation] requires data.monolingual or data.split.monolingual")
        if self.finish and self.finish.backtranslation and not any(map(self.has_monolingual, self.languages)):
            raise ValueError("[finish.backtranslation] requires data.monolingual or data.split.monolingual")
        if self.pretrain and merge_settings(ModelConfig, self.model, self.pretrain.model).norm != "pre":
            raise ValueError('[pretrain] trains an mBART, which requires pretrain.model.norm = "pre"')
        return self


def load_recipe(path: Path, assignments: Iterable[str] = ()) -> Recipe:
    return Recipe.parse(read_explicit_values(path, assignments), str(path))


def load_pipeline_config(path: Path | None = None, assignments: Iterable[str] = ()) -> SingleStageConfig:
    """The settings of a recipe, or the defaults, for a single-stage command."""
    values = read_explicit_values(path, assignments)
    # The loader adds data.folder to every file.
    if isinstance(data := values.get("data"), Mapping) and data.keys() == {"folder"}:
        del values["data"]
    return SingleStageConfig.parse(values, str(path or "--set"))
