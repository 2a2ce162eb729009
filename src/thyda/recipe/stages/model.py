"""The stages that build, train and test models. Each imports torch only when it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thyda.config.model import ModelConfig, VocabularyAdaptationConfig, VocabularySettings
from thyda.config.synthetic import MixingConfig, OnlineConfig
from thyda.config.training import TrainSettings
from thyda.datasets.shards import ShardedDataset
from thyda.files import read_json, write_json
from thyda.partitions import ALL_SHARDS
from thyda.progress import track_progress
from thyda.recipe.estimates import (
    SENTENCE_TOKENS,
    STARTUP_SECONDS,
    CostEstimate,
    estimate_cost,
    estimate_decoding,
    estimate_parameter_count,
    estimate_text_bytes,
)
from thyda.recipe.stages.data import find_evaluation_sets
from thyda.text.codec import Direction
from thyda.text.dictionary import Dictionary
from thyda.text.noise import SpanNoise
from thyda.text.subwords import SubwordTokenizer
from thyda.workflow.stage import StageContext, StageOutput, define_stage

if TYPE_CHECKING:
    from thyda.modeling.seq2seq import Seq2SeqModel
    from thyda.training.trainer import TrainingContext

ROWS_PER_SCORING_SHARD = 1000
VOCABULARY_BYTES_PER_SECOND = 6e6
TRAINING_FLOPS = 60e9
# Each language's shard directories.
TextDirectories = Mapping[str, Sequence[Path]]


def _open_texts(directories: TextDirectories) -> dict[str, list[ShardedDataset]]:
    return {code: [ShardedDataset(directory) for directory in paths] for code, paths in directories.items()}


def _create_training_context(context: StageContext, seed: int) -> "TrainingContext":
    from thyda.training.distributed import DistributedContext
    from thyda.training.trainer import TrainingContext

    return TrainingContext(
        context.name, context.scratch, context.logs, DistributedContext.initialise(context.machine), seed
    )


def _save_model(seq2seq: "Seq2SeqModel", context: StageContext, training_context: "TrainingContext") -> None:
    # The other ranks must have read the best weights before the directory is renamed.
    training_context.distributed.barrier()
    if training_context.distributed.is_main_process:
        seq2seq.save(context.directory / "model")


def _estimate_vocabulary(
    texts: Mapping[str, list[StageOutput]], settings: VocabularySettings
) -> CostEstimate:
    size = sum(
        estimate_text_bytes(text, settings.sentences) for outputs in texts.values() for text in outputs
    )
    return CostEstimate(size / VOCABULARY_BYTES_PER_SECOND, vocabulary_size=settings.size)


@define_stage(version=1, estimator=_estimate_vocabulary)
def train_vocabulary(context: StageContext, texts: TextDirectories, settings: VocabularySettings) -> None:
    from thyda.datasets.subword_training import train_tokenizer

    (context.directory / "subwords.model").write_bytes(train_tokenizer(_open_texts(texts), settings).model)


def _estimate_initialisation(subwords: StageOutput, shape: ModelConfig, **_: Any) -> CostEstimate:
    attention = 4 * shape.width**2
    feed_forward = 2 * shape.width * shape.feed_forward
    parameter_count = (
        shape.encoder_layers * (attention + feed_forward)
        + shape.decoder_layers * (2 * attention + feed_forward)
        + estimate_cost(subwords.stage).vocabulary_size * shape.width
    )
    return CostEstimate(STARTUP_SECONDS, 4 * parameter_count, parameter_count=parameter_count)


@define_stage(version=1, estimator=_estimate_initialisation)
def initialise_model(
    context: StageContext,
    subwords: Path,
    dictionary: Path | None,
    shape: ModelConfig,
    texts: TextDirectories,
    languages: list[str],
    seed: int,
    pretokenized: bool,
    sequence_format: str | None,
) -> None:
    from thyda.modeling.initialization import create_model

    tokenizer = SubwordTokenizer(subwords.read_bytes())
    seq2seq = create_model(
        shape, tokenizer, _open_texts(texts), seed, pretokenized, sequence_format, languages
    )
    if dictionary:
        seq2seq.vocabulary = replace(seq2seq.vocabulary, dictionary=Dictionary.load(dictionary))
    seq2seq.save(context.directory / "model")


def _estimate_model_copy(model: StageOutput | Path | str, **_: Any) -> CostEstimate:
    parameter_count = estimate_parameter_count(model)
    return CostEstimate(STARTUP_SECONDS, 4 * parameter_count, parameter_count=parameter_count)


@define_stage(version=1, estimator=_estimate_model_copy)
def retarget_model(
    context: StageContext,
    model: Path | str,
    texts: TextDirectories,
    settings: VocabularyAdaptationConfig,
    seed: int,
    two_way: bool,
) -> None:
    from thyda.modeling.pretrained import load_pretrained
    from thyda.modeling.vocabulary_adaptation import adapt_vocabulary

    seq2seq = load_pretrained(model, settings)
    adapt_vocabulary(seq2seq, _open_texts(texts), settings, seed, two_way).save(context.directory / "model")


@define_stage(version=1, estimator=_estimate_model_copy)
def prune_teacher(
    context: StageContext, model: Path, sizes: Mapping[str, int], pairs: Path, seed: int
) -> None:
    from thyda.modeling.pruning import prune_network
    from thyda.modeling.seq2seq import Seq2SeqModel

    seq2seq = Seq2SeqModel.load(model)
    prune_network(seq2seq, sizes, ShardedDataset(pairs), seed)
    seq2seq.save(context.directory / "model")


def _estimate_training(start: StageOutput, settings: TrainSettings, **_: Any) -> CostEstimate:
    parameter_count = estimate_parameter_count(start)
    if settings.update_sentences:
        tokens_per_update = settings.update_sentences * SENTENCE_TOKENS
    else:
        tokens_per_update = settings.batch_tokens * settings.accumulate
    seconds = 6 * parameter_count * settings.updates * tokens_per_update / TRAINING_FLOPS
    return CostEstimate(seconds, 4 * parameter_count, parameter_count=parameter_count)


@define_stage(version=1, estimator=_estimate_training, kind="train")
def train_denoiser(
    context: StageContext,
    start: Path,
    texts: TextDirectories,
    dev: Path,
    settings: TrainSettings,
    noise: SpanNoise,
    seed: int,
    explicit_defaults: Sequence[str] = (),
) -> None:
    from thyda.modeling.seq2seq import Seq2SeqModel
    from thyda.recipe.training_tasks import train_denoising

    seq2seq = Seq2SeqModel.load(start)
    training_context = _create_training_context(context, seed)
    train_denoising(seq2seq, _open_texts(texts), ShardedDataset(dev), settings, noise, training_context)
    _save_model(seq2seq, context, training_context)


@define_stage(version=1, estimator=_estimate_training, kind="train")
def train_translator(
    context: StageContext,
    start: Path,
    directions: list[Direction],
    authentic: Path,
    synthetic: TextDirectories,
    dev: Path,
    settings: TrainSettings,
    mixing: MixingConfig | None,
    online: OnlineConfig | None,
    monolingual: Mapping[str, Path],
    seed: int,
    explicit_defaults: Sequence[str] = (),
) -> None:
    """`explicit_defaults` is for the key, which has the values of `settings` but not which are stated."""
    from thyda.modeling.seq2seq import Seq2SeqModel
    from thyda.recipe.training_tasks import train_translation

    seq2seq = Seq2SeqModel.load(start)
    training_context = _create_training_context(context, seed)
    train_translation(
        seq2seq,
        directions,
        ShardedDataset(authentic),
        {code: ShardedDataset(*paths) for code, paths in synthetic.items()},
        ShardedDataset(dev),
        settings,
        mixing or MixingConfig(),
        training_context,
        online,
        {code: ShardedDataset(path) for code, path in monolingual.items()},
    )
    _save_model(seq2seq, context, training_context)


def _estimate_export(model: StageOutput, **_: Any) -> CostEstimate:
    parameter_count = estimate_parameter_count(model)
    return CostEstimate(STARTUP_SECONDS, parameter_count, parameter_count=parameter_count)


@define_stage(version=1, estimator=_estimate_export)
def export_model(
    context: StageContext,
    model: Path,
    dev: Path,
    quantization: str,
    shortlist: float | None = None,
    texts: TextDirectories | None = None,
) -> None:
    from thyda.training.export import export, sample_sentences

    export(
        model,
        context.directory / "model",
        quantization,
        sample_sentences(ShardedDataset(dev)),
        _open_texts(texts or {}),
        shortlist,
    )


def _estimate_translation(
    model: StageOutput | Path, sets: StageOutput, only: str | None, beam: int, **_: Any
) -> CostEstimate:
    corpora = sets.stage.arguments["sets"]
    return estimate_decoding(model, estimate_text_bytes(corpora.get(only, corpora)), beam)


@define_stage(version=1, estimator=_estimate_translation, kind="score")
def translate_sets(
    context: StageContext,
    model: Path,
    directions: list[Direction],
    sets: Path,
    only: str | None,
    beam: int,
    trainable: Path | None = None,
) -> None:
    """Translate with the same Translator as `thyda translate`, so that the scores describe its output."""
    from thyda.synthetic.engine_selection import create_translator

    translator = create_translator(model, context.machine, beam, trainable)
    shards = [
        (direction, name, pairs, range(first, min(first + ROWS_PER_SCORING_SHARD, len(pairs))))
        for direction in directions
        for name, pairs in find_evaluation_sets(sets, direction).items()
        if only in (None, name)
        for first in range(0, len(pairs), ROWS_PER_SCORING_SHARD)
    ]
    owned_shards = {
        context.scratch / f"{index}.json": shard
        for index, shard in enumerate(shards)
        if (context.partition or ALL_SHARDS).owns_shard(index)
    }
    translations: dict[str, dict[str, list[str]]] = {}
    with track_progress(
        context.name, sum(len(rows) for *_, rows in owned_shards.values()), unit="sentences"
    ) as advance:
        for path, (direction, name, pairs, rows) in owned_shards.items():
            if not path.exists():
                sources = (text for (text,) in pairs.read(rows, direction.source))
                write_json(path, list(translator.translate_lines(sources, *direction)))
            translations.setdefault(str(direction), {}).setdefault(name, []).extend(read_json(path))
            advance(len(rows))
    if not context.partition:
        write_json(context.directory / "translations.json", translations)
