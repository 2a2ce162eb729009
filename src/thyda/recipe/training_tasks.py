"""The training tasks: translation and denoising."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from thyda.config.synthetic import MixingConfig, OnlineConfig
from thyda.config.training import ENCODER_DEFAULTS, TrainSettings
from thyda.datasets.shards import ShardedDataset
from thyda.datasets.streams import Stream, build_denoising_streams, build_translation_streams
from thyda.datasets.subword_training import Texts
from thyda.errors import ThydaError
from thyda.modeling.families import ENCODER_FORMAT
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.vocabulary_adaptation import add_control_tokens
from thyda.synthetic.online import OnlineBacktranslator
from thyda.text.codec import Direction
from thyda.text.formats import FORMATS, TARGET_TAG_SLOT
from thyda.text.noise import SpanNoise
from thyda.text.special_tokens import get_style_tag
from thyda.training.state import TrainState
from thyda.training.trainer import TrainingContext, train_model

LENGTH_SAMPLE_SIZE = 1000


def train_translation(
    model: Seq2SeqModel,
    directions: Sequence[Direction],
    authentic: ShardedDataset,
    synthetic: Mapping[str, ShardedDataset],
    dev: ShardedDataset,
    settings: TrainSettings,
    mixing: MixingConfig,
    context: TrainingContext,
    online: OnlineConfig | None = None,
    monolingual: Mapping[str, ShardedDataset] | None = None,
) -> None:
    """`synthetic` is keyed by the language of its original side. `online` adds to it from `monolingual`."""
    if online:
        online.check_compatibility(mixing, len(directions))
        if not monolingual or not set(directions) <= set(model.manifest.directions):
            raise ThydaError(
                "online backtranslation requires monolingual text, and an initial model that already "
                f"translates {' and '.join(map(str, directions))}"
            )
    if len(directions) > 1 and not FORMATS[model.manifest.sequence_format].has_slot(TARGET_TAG_SLOT):
        raise ThydaError(
            f"sequence_format '{model.manifest.sequence_format}' has no target-language tags, "
            f"so it supports one direction, got {len(directions)}"
        )
    if model.manifest.directions:
        # A model that already translates has probably seen these pairs.
        settings = settings.model_copy(update={"dropout_after_epochs": 0})
    if model.manifest.sequence_format == ENCODER_FORMAT:
        settings = settings.with_defaults(ENCODER_DEFAULTS)
    if tags := set(map(get_style_tag, (settings.styles or {}).values())) - model.vocabulary.special_tokens:
        add_control_tokens(model, sorted(tags), context.seed)
    ratios = {str(direction): _compute_length_ratio(model, dev, direction) for direction in directions}
    model.manifest = replace(model.manifest, directions=list(directions), length_ratios=ratios)

    streams = build_translation_streams(
        directions,
        authentic,
        synthetic,
        mixing,
        settings.weights,
        settings.context,
        settings.styles,
        monolingual,
    )
    data_source = None
    if online and monolingual:
        data_source = OnlineBacktranslator(
            model, monolingual, authentic, synthetic, online, mixing, settings, context
        )
    dev_streams = build_translation_streams(directions, dev, {}, MixingConfig())
    state, settings = train_model(model, streams, dev_streams, settings, context, data_source)
    extra = {"online": data_source.describe()} if data_source else {}
    _record_training(model, "translate", streams, settings, state, **extra)


def train_denoising(
    model: Seq2SeqModel,
    texts: Texts,
    dev: ShardedDataset,
    settings: TrainSettings,
    noise: SpanNoise,
    context: TrainingContext,
) -> None:
    if not (streams := build_denoising_streams(texts, noise)):
        raise ThydaError(f"there is no {' or '.join(texts)} text to denoise")
    model.manifest = replace(model.manifest, directions=[], length_ratios={})
    dev_streams = build_denoising_streams({language: [dev] for language in texts}, noise)
    state, settings = train_model(model, streams, dev_streams, settings, context)
    _record_training(model, "denoise", streams, settings, state)


def _compute_length_ratio(model: Seq2SeqModel, pairs: ShardedDataset, direction: Direction) -> float:
    sequence_encoder = model.sequence_encoder
    sample = list(pairs.sample_evenly(LENGTH_SAMPLE_SIZE, *direction))
    source_length = sum(len(sequence_encoder.tokenize_source(text, direction.source)) for text, _ in sample)
    target_length = sum(len(sequence_encoder.tokenize_target(text, direction.target)) for _, text in sample)
    return round(target_length / max(source_length, 1), 2)


def _record_training(
    model: Seq2SeqModel,
    step: str,
    streams: Sequence[Stream],
    settings: TrainSettings,
    state: TrainState,
    **extra: object,
) -> None:
    model.record_provenance(
        step=step,
        updates=state.update,
        dev_loss=round(state.best_loss, 4),
        data=[{"name": stream.name, "rows": len(stream.shards), **stream.describe()} for stream in streams],
        settings=settings.model_dump(mode="json"),
        **extra,
    )
