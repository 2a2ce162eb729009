"""Synthetic pairs that the weights in training make for themselves."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from thyda.config.synthetic import MixingConfig, OnlineConfig
from thyda.config.training import TrainSettings
from thyda.datasets.permutation import derive_seed
from thyda.datasets.shards import ShardedDataset, is_prepared, write_shards
from thyda.datasets.streams import Stream, build_translation_streams
from thyda.inference.generator import SequenceGenerator
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.partitions import WorkerPartition
from thyda.synthetic.backtranslation import Backtranslator
from thyda.synthetic.engine_selection import GeneratorLoader
from thyda.synthetic.selection import find_hard_words
from thyda.training.distributed import set_thread_count
from thyda.training.trainer import TrainingContext

SYNTHETIC_DIRECTORY = "synthetic"


@dataclass(frozen=True)
class OnlineBacktranslator:
    """A `DataSource`. Each refresh stays on disk while a checkpoint needs it, so resuming is exact."""

    model: Seq2SeqModel
    # By language.
    monolingual: Mapping[str, ShardedDataset]
    authentic: ShardedDataset
    # Synthetic pairs that were generated before training, by the language of their original side.
    offline_synthetic: Mapping[str, ShardedDataset]
    settings: OnlineConfig
    mixing: MixingConfig
    train_settings: TrainSettings
    context: TrainingContext

    @property
    def refresh_interval(self) -> int:
        return self.settings.every

    def describe(self) -> dict[str, Any]:
        checksums = {language: text.checksums for language, text in self.monolingual.items()}
        return {**self.settings.model_dump(), "text": checksums, **self.mixing.model_dump()}

    def build_streams(self, update: int, retained_updates: Collection[int]) -> list[Stream]:
        root = self.context.checkpoint_directory / SYNTHETIC_DIRECTORY
        if self.context.distributed.is_main_process:
            for directory in root.glob("[0-9]*"):
                if int(directory.name) not in (update, *retained_updates):
                    shutil.rmtree(directory)
        synthetic = dict(self.offline_synthetic)
        for language, directory in self._generate_pairs(update, root / str(update)).items():
            offline_directories = synthetic[language].directories if language in synthetic else ()
            synthetic[language] = ShardedDataset(directory, *offline_directories)
        return build_translation_streams(
            self.model.manifest.directions,
            self.authentic,
            synthetic,
            self.mixing,
            self.train_settings.weights,
            self.train_settings.context,
            self.train_settings.styles,
            self.monolingual,
        )

    def _generate_pairs(self, update: int, output_directory: Path) -> dict[str, Path]:
        """Return a directory of shards for each monolingual language. Complete ones are reused."""
        distributed = self.context.distributed
        directions = [item for item in self.model.manifest.directions if item.source in self.monolingual]
        directories = {direction.source: output_directory / direction.source for direction in directions}
        if all(map(is_prepared, directories.values())):
            return directories
        settings = self.settings.generation
        with self._open_loader(output_directory / f"model-{distributed.rank}") as load_generator:
            for direction in directions:
                directory = directories[direction.source]
                difficulty = None
                if settings.select == "hard words":
                    difficulty = find_hard_words(
                        load_generator(None), self.authentic, direction.reverse, settings.sentences or 0
                    )
                seed = derive_seed(self.context.seed, direction.source, update)
                text = self.monolingual[direction.source]
                backtranslator = Backtranslator(
                    load_generator, text, direction, settings, directory / "parts", seed, difficulty
                )
                backtranslator.generate_shards(
                    partition=WorkerPartition(distributed.rank, distributed.world_size)
                )
                distributed.barrier()
                if distributed.is_main_process and not is_prepared(directory):
                    write_shards(directory, backtranslator.columns, backtranslator.iterate_rows())
        distributed.barrier()
        return directories

    @contextmanager
    def _open_loader(self, snapshot: Path) -> Iterator[GeneratorLoader]:
        """On a CPU, CTranslate2 is so much the faster that converting the weights pays."""
        model = self.model
        distributed = self.context.distributed
        if distributed.device.type != "cpu" or not find_spec("ctranslate2"):
            yield partial(create_generator, model, mixed_precision=distributed.machine.mixed_precision)
            return
        from thyda.training.export import convert_to_ctranslate2

        shutil.rmtree(snapshot, ignore_errors=True)
        snapshot.mkdir(parents=True)
        convert_to_ctranslate2(replace(model, module=deepcopy(model.module)), snapshot, "int8")
        yield partial(SequenceGenerator.load, snapshot, "cpu", distributed.machine.threads)
        shutil.rmtree(snapshot)
        set_thread_count(distributed.machine)
