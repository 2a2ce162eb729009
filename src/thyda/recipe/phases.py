"""The settings of each training phase, for `thyda run` and for the single-stage commands."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal

from thyda.config.model import ModelConfig, VocabularySettings
from thyda.config.synthetic import BacktranslationConfig, MixingConfig, OnlineConfig
from thyda.config.training import ENCODER_DEFAULTS, PRETRAINED_DEFAULTS, TrainSettings
from thyda.errors import ThydaError
from thyda.recipe.settings import PipelineConfig, SyntheticDataConfig
from thyda.settings import Settings, merge_settings
from thyda.text.codec import Direction

PhaseName = Literal["base", "round", "pretrain", "denoise", "adapted", "continued", "finish", "student"]
# Each layer is the dotted key of a recipe table, or fixed values. A later layer overrides an earlier one.
Layers = tuple[str | Mapping[str, Any], ...]

# Seven sentences in eight then have their whole context.
PASSAGE_PER_CONTEXT = 8
# The decoder runs at every step of every hypothesis, and the encoder only once.
STUDENT_MODEL_DEFAULTS = {"encoder_layers": 6, "decoder_layers": 1}
STUDENT_MIXING_DEFAULTS = {"ratio": "1:9", "self_training": 1, "tag": False, "noise": False}
AUTHENTIC_ONLY = {"ratio": "1:0", "denoising": None}
# Unless they are stated, a GPU replaces the defaults of these at run time, and so does a pretrained encoder.
DEVICE_DEPENDENT_KEYS = frozenset({"batch_tokens", "accumulate", "warmup"})
MODEL_DEPENDENT_KEYS = DEVICE_DEPENDENT_KEYS.union(ENCODER_DEFAULTS)


@dataclass(frozen=True)
class Phase:
    """The layers of each group of settings. They give both its values and the recipe keys that it applies."""

    config: PipelineConfig
    train_layers: tuple[str, ...] = ()
    mixing_layers: Layers = ()
    synthetic_layers: Layers = ()
    # For a phase that starts from random weights.
    model_layers: Layers = ("model",)
    vocabulary_layers: Layers = ("vocabulary",)
    # These count as unstated, so that `runtime_dependent_keys` can still be replaced.
    train_defaults: Mapping[str, Any] = field(default_factory=dict)
    runtime_dependent_keys: frozenset[str] = DEVICE_DEPENDENT_KEYS

    @property
    def mixing(self) -> MixingConfig:
        return self._merge_layers(MixingConfig, self.mixing_layers)

    @property
    def synthetic(self) -> SyntheticDataConfig:
        return self._merge_layers(SyntheticDataConfig, self.synthetic_layers)

    @property
    def model(self) -> ModelConfig:
        return self._merge_layers(ModelConfig, self.model_layers)

    @property
    def vocabulary(self) -> VocabularySettings:
        return self._merge_layers(VocabularySettings, self.vocabulary_layers)

    def get_train_settings(self, directions: Sequence[Direction] = ()) -> TrainSettings:
        """The settings of a model that trains in `directions`."""
        settings = self._merge_layers(TrainSettings, self._list_train_tables(directions))
        return settings.with_defaults(self.train_defaults)

    def list_explicit_defaults(self, directions: Sequence[Direction] = ()) -> list[str]:
        """The training keys whose effect depends on being stated, and that are stated as their default."""
        settings = self.get_train_settings(directions)
        defaults = TrainSettings().with_defaults(self.train_defaults)
        stated = settings.model_fields_set & self.runtime_dependent_keys
        return sorted(key for key in stated if getattr(settings, key) == getattr(defaults, key))

    def get_backtranslation_settings(self, *overrides: Mapping[str, Any]) -> BacktranslationConfig:
        context = self._get_max_context()
        defaults = {"passage": PASSAGE_PER_CONTEXT * context} if context else {}
        settings = self._merge_layers(BacktranslationConfig, (defaults, *self.synthetic_layers, *overrides))
        if settings.select != "random" and not settings.sentences:
            raise ThydaError(f'select = "{settings.select}" requires sentences, the number to select')
        settings.check_encoder()
        return settings

    def get_online_settings(self) -> OnlineConfig | None:
        if not (refresh := self.synthetic.online):
            return None
        generation = self.get_backtranslation_settings({"sentences": refresh.sentences})
        return OnlineConfig(every=refresh.every, generation=generation)

    def list_training_keys(self, directions: Sequence[Direction], has_synthetic: bool) -> set[str]:
        """The recipe keys that training applies, with or without synthetic pairs."""
        mixing_keys = MixingConfig.model_fields if has_synthetic else ["denoising"]
        train_keys = _qualify_keys(self._list_train_tables(directions), TrainSettings.model_fields)
        return train_keys | _qualify_keys(self.mixing_layers, mixing_keys)

    def list_backtranslation_keys(self, is_online: bool = False) -> set[str]:
        keys = set(BacktranslationConfig.model_fields)
        if is_online:
            keys = (keys - {"sentences"}) | {"online"}
        return _qualify_keys(self.synthetic_layers, keys) | _qualify_keys(self.train_layers, ["context"])

    def list_initialisation_keys(self) -> set[str]:
        return {layer for layer in (*self.model_layers, *self.vocabulary_layers) if isinstance(layer, str)}

    def _list_train_tables(self, directions: Sequence[Direction]) -> tuple[str, ...]:
        """A per-direction table applies only to a model of that one direction."""
        suffixes = ["", f".direction.{directions[0]}"] if len(directions) == 1 else [""]
        return tuple(table + suffix for table in self.train_layers for suffix in suffixes)

    def _get_max_context(self) -> int:
        tables = (self._get_table(f"{table}.direction") or {} for table in self.train_layers)
        contexts = (settings.context for table in tables for settings in table.values())
        return max([self.get_train_settings().context, *contexts])

    def _merge_layers[T: Settings](self, settings_type: type[T], layers: Layers) -> T:
        tables = (self._get_table(layer) if isinstance(layer, str) else layer for layer in layers)
        return merge_settings(settings_type, *tables)

    def _get_table(self, key: str) -> Any:
        """None if the recipe has no such table."""

        def get_child(table: Any, name: str) -> Any:
            return table.get(name) if isinstance(table, Mapping) else getattr(table, name, None)

        return reduce(get_child, key.split("."), self.config)


def resolve_phase(config: PipelineConfig, name: PhaseName) -> Phase:
    """A phase that continues a model derives its settings from the phase that trained that model."""
    pretrained_defaults = {} if config.pretrain else PRETRAINED_DEFAULTS
    match name:
        case "base":
            # Word-by-word glosses are usable as sources, but never as targets.
            gloss_mixing: Layers = ("backtranslation", {"self_training": 0}, "dictionary.mixing")
            return Phase(config, ("train",), gloss_mixing if config.dictionary else (), ("backtranslation",))
        case "round":
            return _derive_phase(resolve_base_without_glosses(config), "backtranslation.train")
        case "pretrain":
            return Phase(
                config,
                ("pretrain.train",),
                model_layers=("model", "pretrain.model"),
                vocabulary_layers=("vocabulary", {"pretokenize": False}, "pretrain.vocabulary"),
            )
        case "denoise":
            return Phase(config, ("adapt.denoise.train",), train_defaults=pretrained_defaults)
        case "adapted":
            return Phase(
                config,
                # [train] describes the model from scratch, if there is one.
                ("adapt.train",) if config.from_scratch else ("train", "adapt.train"),
                ("backtranslation", "adapt.mixing"),
                ("backtranslation",),
                train_defaults=pretrained_defaults,
                runtime_dependent_keys=MODEL_DEPENDENT_KEYS,
            )
        case "continued":
            adapted = resolve_phase(config, "adapted")
            return _derive_phase(adapted, "continuation.train", "continuation.mixing")
        case "finish":
            previous = _resolve_last_phase(config)
            if not (config.finish and config.finish.backtranslation):
                return _derive_phase(previous, "finish.train", AUTHENTIC_ONLY, "finish.mixing")
            phase = _derive_phase(previous, "finish.train", "finish.mixing")
            return replace(phase, synthetic_layers=(*phase.synthetic_layers, "finish.backtranslation"))
        case "student":
            is_pruned = config.student and config.student.start == "teacher"
            return Phase(
                config,
                ("train", "student.train"),
                (STUDENT_MIXING_DEFAULTS, "student.mixing"),
                ("student",),
                model_layers=("model", STUDENT_MODEL_DEFAULTS, "student.model"),
                vocabulary_layers=("vocabulary", "student.vocabulary"),
                runtime_dependent_keys=MODEL_DEPENDENT_KEYS if is_pruned else DEVICE_DEPENDENT_KEYS,
            )


def _derive_phase(previous: Phase, train_table: str, *mixing_layers: str | Mapping[str, Any]) -> Phase:
    return replace(
        previous,
        train_layers=(*previous.train_layers, train_table),
        mixing_layers=(*previous.mixing_layers, *mixing_layers),
    )


def _resolve_last_phase(config: PipelineConfig) -> Phase:
    """The phase that [finish] continues."""
    if config.adapt:
        return resolve_phase(config, "continued" if config.continuation else "adapted")
    return resolve_phase(config, "round") if config.round_count else resolve_base_without_glosses(config)


def resolve_base_without_glosses(config: PipelineConfig) -> Phase:
    """The base phase, with synthetic pairs mixed as [backtranslation] says rather than [dictionary]."""
    return replace(resolve_phase(config, "base"), mixing_layers=("backtranslation",))


def _qualify_keys(layers: Layers, keys: Iterable[str]) -> set[str]:
    return {f"{table}.{key}" for key in keys for table in layers if isinstance(table, str)}
