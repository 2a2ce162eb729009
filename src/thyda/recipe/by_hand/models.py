"""`thyda train` and `thyda adapt` as functions, for one process or under torchrun."""

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from thyda.config.model import VocabularyAdaptationConfig
from thyda.config.synthetic import OnlineConfig
from thyda.corpus.sources import Source
from thyda.datasets.shards import ShardedDataset
from thyda.datasets.subword_training import train_tokenizer
from thyda.errors import ThydaError
from thyda.files import lock_directory, require_empty_directory
from thyda.model.checksums import CHECKSUMS_FILE
from thyda.model.integrity import verify_trainable_weights
from thyda.model.manifest import ENGINE_DIRECTORY, MANIFEST_FILE
from thyda.modeling.initialization import create_model
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.progress import log_info
from thyda.recipe.by_hand.data import prepared_shards
from thyda.recipe.phases import Phase, resolve_base_without_glosses, resolve_phase
from thyda.recipe.settings import AdaptationPhase, PipelineConfig
from thyda.recipe.training_tasks import train_denoising, train_translation
from thyda.recipe.unused_settings import find_unused_keys, log_unused_keys
from thyda.recipe.weight_conversion import convert_weights
from thyda.settings import merge_settings
from thyda.text.codec import Direction
from thyda.training.distributed import DistributedContext
from thyda.training.memory import release_freed_memory
from thyda.training.trainer import TrainingContext

# The subdirectory of the output that holds prepared text, checkpoints and metrics.
TRAINING_DIRECTORY = "training"


@dataclass(frozen=True)
class TrainingCorpora:
    """The training data. A source may be a directory from `prepare`, which needs no corpus libraries."""

    languages: tuple[str, str]
    directions: Sequence[Direction]
    parallel: Sequence[Source]
    dev: Sequence[Source]
    # By the language of the original side.
    synthetic: Mapping[str, Sequence[Source]] = field(default_factory=dict)
    monolingual: Mapping[str, Sequence[Source]] = field(default_factory=dict)


def train(corpora: TrainingCorpora, output: Path, config: PipelineConfig, start: Path | None = None) -> None:
    """Train a model from scratch, or from the Thyda model `start`. The same call resumes it.

    It trains with the base model's settings, and mixes in synthetic pairs as a backtranslation round does.
    """
    phase = resolve_base_without_glosses(config)
    applied_keys = set() if start else phase.list_initialisation_keys()
    online = None
    if start and corpora.monolingual and phase.mixing.synthetic_fraction:
        online = phase.get_online_settings()
    with _open_training_session(corpora, output, config, start) as session:
        session.log_unused_settings("train", phase, applied_keys, online)
        if start:
            model = Seq2SeqModel.load(start)
        else:
            vocabulary = phase.vocabulary
            texts = {code: [session.authentic] for code in corpora.languages}
            if vocabulary.monolingual:
                texts = session.texts
            tokenizer = train_tokenizer(texts, vocabulary)
            model = create_model(phase.model, tokenizer, texts, config.seed, vocabulary.pretokenize)
        session.train_and_export(model, phase, online)


def adapt(model: Path | str, corpora: TrainingCorpora, output: Path, config: PipelineConfig) -> None:
    """Adapt a pretrained model's vocabulary, denoise if `adapt.denoise` is set, and train it to translate."""
    from thyda.modeling.pretrained import load_pretrained
    from thyda.modeling.vocabulary_adaptation import adapt_vocabulary

    settings = config.adapt or AdaptationPhase()
    # `model` replaces the model that [pretrain] would train.
    effective_config = config.model_copy(update={"pretrain": None})
    phase = resolve_phase(effective_config, "adapted")
    applied_keys = {"from_scratch", "adapt.denoise"}
    applied_keys |= {f"adapt.{key}" for key in VocabularyAdaptationConfig.model_fields}
    if settings.model == str(model):
        applied_keys.add("adapt.model")
    start = model if isinstance(model, Path) else None
    with _open_training_session(corpora, output, config, start) as session:
        session.log_unused_settings("adapt", phase, applied_keys)
        vocabulary = merge_settings(VocabularyAdaptationConfig, settings)
        is_bidirectional = len(corpora.directions) > 1
        seq2seq = load_pretrained(model, vocabulary)
        seq2seq = adapt_vocabulary(seq2seq, session.texts, vocabulary, config.seed, is_bidirectional)
        if settings.denoise:
            denoising = resolve_phase(effective_config, "denoise").get_train_settings()
            context = session.create_context("denoise")
            train_denoising(seq2seq, session.texts, session.dev, denoising, settings.denoise.noise, context)
        session.train_and_export(seq2seq, phase)


@contextmanager
def _open_training_session(
    corpora: TrainingCorpora, output: Path, config: PipelineConfig, start: Path | None
) -> Iterator["_TrainingSession"]:
    if start and output.exists() and start.exists() and output.samefile(start):
        raise ThydaError(f"{output} is the model to start from; write the new one to another directory")
    if start:
        verify_trainable_weights(start)
    if not (output / TRAINING_DIRECTORY).is_dir():
        require_empty_directory(output)
    distributed = DistributedContext.initialise(config.machine)
    distributed.barrier()
    with lock_directory(output / TRAINING_DIRECTORY) if distributed.is_main_process else nullcontext():
        yield _TrainingSession(corpora, output, config, distributed)


class _TrainingSession:
    def __init__(
        self, corpora: TrainingCorpora, output: Path, config: PipelineConfig, distributed: DistributedContext
    ) -> None:
        self._corpora = corpora
        self._output = output
        self._config = config
        self._distributed = distributed
        self._can_export = find_spec("ctranslate2") is not None
        languages = corpora.languages
        self.dev = self._prepare_shards(corpora.dev, languages)
        self.authentic = self._prepare_shards(corpora.parallel, languages)
        self._synthetic = {
            code: self._prepare_shards(sources, languages) for code, sources in corpora.synthetic.items()
        }
        self._monolingual = {
            code: self._prepare_shards(corpora.monolingual[code], [code])
            for code in languages
            if code in corpora.monolingual
        }
        self.texts = {code: [self.authentic] for code in languages}
        for code, text in self._monolingual.items():
            self.texts[code].append(text)

    def log_unused_settings(
        self, command: str, phase: Phase, extra_keys: Collection[str], online: OnlineConfig | None = None
    ) -> None:
        """`extra_keys` are those that `command` applies outside `train_and_export`."""
        directions = self._corpora.directions
        applied_keys = {"seed", "machine", *extra_keys}
        has_synthetic = bool(self._synthetic or online)
        applied_keys |= phase.list_training_keys(directions, has_synthetic)
        if online:
            applied_keys |= phase.list_backtranslation_keys(is_online=True)
        if self._can_export:
            applied_keys |= {"export.quantization", "export.weights", "export.shortlist"}
        # The command's arguments decide these, so they apply only where they agree.
        if self._config.shared_model == (len(directions) > 1):
            applied_keys.add("shared_model")
        languages = self._corpora.languages
        if getattr(self._config, "languages", None) in (tuple(languages), list(languages)):
            applied_keys.add("languages")
        if self._distributed.is_main_process:
            log_unused_keys(command, find_unused_keys(self._config, applied_keys))

    def create_context(self, label: str) -> TrainingContext:
        directory = self._output / TRAINING_DIRECTORY / label
        return TrainingContext(label, directory, directory, self._distributed, self._config.seed)

    def train_and_export(self, model: Seq2SeqModel, phase: Phase, online: OnlineConfig | None = None) -> None:
        directions = self._corpora.directions
        train_translation(
            model,
            directions,
            self.authentic,
            self._synthetic,
            self.dev,
            phase.get_train_settings(directions),
            phase.mixing,
            self.create_context("translate"),
            online,
            self._monolingual,
        )
        if self._distributed.is_main_process:
            # Without a manifest the directory is not a model, so a kill cannot leave a mix of two models.
            for name in (MANIFEST_FILE, CHECKSUMS_FILE):
                (self._output / name).unlink(missing_ok=True)
            shutil.rmtree(self._output / ENGINE_DIRECTORY, ignore_errors=True)
            model.module.cpu()
            model.save(self._output)
            # The export loads its own copy of the weights.
            model.module.to("meta")
            release_freed_memory()
            self._export_model()

    def _export_model(self) -> None:
        output = self._output
        if not self._can_export:
            log_info(f"CTranslate2 is not installed here. Before translating, run: thyda export {output}")
            return
        from thyda.training.export import export, sample_sentences

        settings = self._config.export
        export(
            output, output, settings.quantization, sample_sentences(self.dev), self.texts, settings.shortlist
        )
        convert_weights(output, settings.weights)

    def _prepare_shards(self, sources: Sequence[Source], languages: Sequence[str]) -> ShardedDataset:
        """The main process writes the shards, and the others then open them."""
        cache = self._output / TRAINING_DIRECTORY / "prepared"
        shards = prepared_shards(sources, languages, cache) if self._distributed.is_main_process else None
        self._distributed.barrier()
        return prepared_shards(sources, languages, cache) if shards is None else shards
