"""The training loop. Translation, denoising and fine-tuning differ only in streams and initial weights."""

import json
import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import torch

from thyda.config.training import TrainSettings
from thyda.datasets.batching import BatchDataset, DataPosition, UpdateBatches
from thyda.datasets.packing import PackedBatchDataset
from thyda.datasets.permutation import derive_seed
from thyda.datasets.streams import Stream
from thyda.errors import ThydaError
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.progress import log_info, track_progress
from thyda.training.checkpoints import (
    BEFORE_DECAY_FILE,
    IS_DECAYING_KEY,
    LATEST_FILE,
    RUN_CONFIG_KEY,
    TRAIN_STATE_KEY,
    TRAIN_STEP_KEY,
    CheckpointManager,
)
from thyda.training.data_loading import DataSource, get_loader_count, prefetch_pools
from thyda.training.device_defaults import apply_device_defaults
from thyda.training.distributed import DistributedContext
from thyda.training.memory import release_freed_memory
from thyda.training.metrics import MetricsLog
from thyda.training.optim.lr_scheduler import LRScheduler
from thyda.training.signals import defer_stop_signals
from thyda.training.state import TrainState
from thyda.training.train_step import TrainStep
from thyda.training.validation import Validator

LOG_INTERVAL_UPDATES = 20
# The checkpoint interval grows so that saving takes at most this fraction of the time.
CHECKPOINT_TIME_FRACTION = 0.02


@dataclass(frozen=True)
class TrainingContext:
    """A run's log prefix, output directories, devices and seed."""

    label: str
    checkpoint_directory: Path
    log_directory: Path
    distributed: DistributedContext
    seed: int


def train_model(
    model: Seq2SeqModel,
    streams: Sequence[Stream],
    dev_streams: Sequence[Stream],
    settings: TrainSettings,
    context: TrainingContext,
    data_source: DataSource | None = None,
) -> tuple[TrainState, TrainSettings]:
    """Train `model` in place, resuming from any checkpoint, and load the best weights into it.

    The returned settings include the device's defaults.
    """
    capped = settings.model_copy(update={"max_tokens": min(settings.max_tokens, model.manifest.positions)})
    trainer = Trainer(model, streams, dev_streams, capped, context, data_source)
    try:
        return trainer.fit(), trainer.settings.model_copy(update={"max_tokens": settings.max_tokens})
    finally:
        trainer.checkpoints.wait_for_writes()


class Trainer:
    def __init__(
        self,
        model: Seq2SeqModel,
        streams: Sequence[Stream],
        dev_streams: Sequence[Stream],
        settings: TrainSettings,
        context: TrainingContext,
        data_source: DataSource | None,
    ) -> None:
        self.model = model
        self.context = context
        self.distributed = distributed = context.distributed
        self.data_source = data_source
        directory = context.checkpoint_directory
        self.checkpoints = CheckpointManager(directory, in_background=distributed.device.type == "cuda")
        checkpoint = self.checkpoints.load_latest()
        resumed_settings = checkpoint and checkpoint[RUN_CONFIG_KEY]["train"]
        self.settings = settings = apply_device_defaults(settings, distributed, resumed_settings)
        run_config = {
            "online": data_source and data_source.describe(),
            "train": settings.model_dump(),
            "seed": context.seed,
            "start": dict(enumerate(model.manifest.provenance)),
            "data": {f"{stream.name} ({index})": stream.describe() for index, stream in enumerate(streams)},
            "dev": {stream.name: stream.describe() for stream in dev_streams},
        }
        self.run_config = json.loads(json.dumps(run_config))
        checkpoint = checkpoint and self.checkpoints.choose_resume_point(checkpoint, self.run_config)
        self.dataset = self._build_dataset(streams, context.seed)
        self.train_step = TrainStep(model, settings, distributed, context.seed, directory)
        self.validator = Validator(model, dev_streams, settings, distributed)
        self.state = TrainState.from_dict(checkpoint[TRAIN_STATE_KEY]) if checkpoint else TrainState()
        if checkpoint:
            self.train_step.load_state_dict(checkpoint[TRAIN_STEP_KEY])
            self._log_message(f"resuming at update {self.state.update:,}")
        # Every rank must finish loading before rank 0 writes a checkpoint.
        distributed.barrier()
        self.metrics_log = (
            MetricsLog(context.log_directory, self.state.update) if distributed.is_main_process else None
        )
        self.next_checkpoint_time = time.monotonic() + distributed.machine.checkpoint_seconds
        self.last_saved_update: int | None = None
        # The results of `run_update` since the last log record. Reading them synchronizes with the device.
        self.step_results: list[torch.Tensor] = []

    @property
    def scheduler(self) -> LRScheduler:
        return LRScheduler(self.settings, self.state.plateau_update)

    def fit(self) -> TrainState:
        state = self.state
        if state.update < self.scheduler.last_update:
            with defer_stop_signals() as stop_event:
                self._run_training_loop(stop_event)
        self.checkpoints.wait_for_writes()
        self.distributed.barrier()
        assert state.best_checkpoint
        self.train_step.set_frozen_parts(set())
        # Free the optimizer state before loading another copy of the weights.
        del self.train_step
        self.model.module.zero_grad()
        release_freed_memory()
        self.model.module.load_state_dict(self.checkpoints.load(state.best_checkpoint)["weights"])
        return state

    def _run_training_loop(self, stop_event: threading.Event) -> None:
        state = self.state
        settings = self.settings
        start_time = time.monotonic() - state.elapsed_seconds
        last_log_seconds = state.elapsed_seconds
        updates = self._iterate_data_source(self.data_source) if self.data_source else self._iterate_dataset()
        with track_progress(
            self.context.label, settings.updates, state.update, self.distributed.is_main_process, "updates"
        ) as advance:
            while state.update < self.scheduler.last_update:
                batches, position = next(updates)
                epochs = self.dataset.count_epochs_before(position.pool)
                self.train_step.set_dropout(epochs >= settings.dropout_after_epochs)
                learning_rate = self.scheduler.get_learning_rate(state.update + 1)
                self.step_results.append(self.train_step.run_update(batches, state.update + 1, learning_rate))
                state.update += 1
                state.data_position = (position.pool, position.batch)
                state.elapsed_seconds = time.monotonic() - start_time
                should_validate = (
                    state.update % settings.validate_every == 0 or state.update == self.scheduler.last_update
                )
                if should_validate or state.update % LOG_INTERVAL_UPDATES == 0:
                    loss, token_count = self._sum_step_results()
                    state.elapsed_seconds = time.monotonic() - start_time
                    self._log_metrics(
                        loss=loss / max(token_count, 1),
                        learning_rate=learning_rate,
                        tokens_per_second=token_count / (state.elapsed_seconds - last_log_seconds),
                    )
                    self.step_results = []
                    last_log_seconds = state.elapsed_seconds
                if should_validate:
                    self._validate()
                should_stop = self.distributed.all_reduce_any(stop_event.is_set())
                self._maybe_save_checkpoint(force=should_validate or should_stop)
                if should_stop:
                    self._log_message(f"stopped at update {state.update:,}; run the same command to resume")
                    raise KeyboardInterrupt
                advance(1)

    def _sum_step_results(self) -> tuple[float, float]:
        """The total loss and token count since the last log record. Raises if an update was not finite."""
        results = torch.stack(self.step_results).tolist() if self.step_results else []
        for update, result in enumerate(results, self.state.update - len(results) + 1):
            if not all(map(math.isfinite, result)):
                raise ThydaError(
                    f"the loss or its gradient is not finite at update {update} (learning rate "
                    f"{self.scheduler.get_learning_rate(update):.2g}); lower learning_rate or increase "
                    "warmup. Earlier checkpoints are intact"
                )
        return sum(loss for loss, _, _ in results), sum(token_count for _, token_count, _ in results)

    def _build_dataset(self, streams: Sequence[Stream], seed: int) -> BatchDataset:
        dataset_class = PackedBatchDataset if self.settings.packing else BatchDataset
        return dataset_class(streams, self.model.sequence_encoder, self.settings, seed)

    def _iterate_dataset(self) -> Iterator[tuple[UpdateBatches, DataPosition]]:
        distributed = self.distributed
        load_pools = partial(prefetch_pools, loader_count=get_loader_count(distributed))
        start = DataPosition(*self.state.data_position)
        return self.dataset.iterate_updates(start, distributed.rank, distributed.world_size, load_pools)

    def _iterate_data_source(self, data_source: DataSource) -> Iterator[tuple[UpdateBatches, DataPosition]]:
        interval = data_source.refresh_interval
        while True:
            update = self.state.update
            refresh_update = update - update % interval
            if refresh_update == update:
                self.state.data_position = (0, 0)
            # A run that is killed during generation then resumes with the weights that were generating.
            self._maybe_save_checkpoint(force=True)
            before_decay = min(update, self.scheduler.decay_start)
            retained_updates = [before_decay - before_decay % interval]
            if self.checkpoints.is_writing:
                # The checkpoint on disk is still that of the previous interval.
                retained_updates.append(refresh_update - interval)
            streams = data_source.build_streams(refresh_update, retained_updates)
            self.dataset = self._build_dataset(streams, derive_seed(self.context.seed, refresh_update))
            yield from islice(self._iterate_dataset(), refresh_update + interval - update)

    def _validate(self) -> None:
        state = self.state
        state.validations_since_best += 1
        metrics = {"dev_loss": self._validate_and_save_best("")}
        if self.train_step.ema:
            with self.train_step.ema.use_averaged_weights():
                metrics["averaged_dev_loss"] = self._validate_and_save_best("-averaged")
        if not state.best_checkpoint:
            raise ThydaError(f"the validation loss is not finite at update {state.update}")
        if self.distributed.is_main_process and (chrf := self.validator.compute_chrf()) is not None:
            metrics["dev_chrf"] = chrf
        self._log_metrics(**metrics)
        summary = ", ".join(f"{name} {value:.2f}" for name, value in metrics.items())
        self._log_message(f"update {state.update:,}: {summary}")
        if self._should_stop_early():
            state.plateau_update = state.update
            self._log_message(
                f"early stopping: dev_loss has not improved in {state.validations_since_best} validations; "
                f"ending at update {self.scheduler.last_update:,}"
            )

    def _should_stop_early(self) -> bool:
        state = self.state
        # A decay in progress is completed, because it usually lowers a loss that has plateaued.
        return (
            state.plateau_update is None
            and not self._is_decaying
            and state.update < self.scheduler.last_update
            and 0 < self.settings.patience <= state.validations_since_best
        )

    def _validate_and_save_best(self, suffix: str) -> float:
        """Return the validation loss of the model's current weights, and save them if it is the lowest."""
        state = self.state
        loss = self.validator.compute_loss()
        if loss < state.best_loss:
            state.best_loss = loss
            state.validations_since_best = 0
            state.best_checkpoint = f"best-{state.update}{suffix}.pt"
            if self.distributed.is_main_process:
                weights = self.model.module.state_dict()
                self.checkpoints.save([state.best_checkpoint], self.run_config, weights=weights)
        return loss

    @property
    def _is_decaying(self) -> bool:
        return self.scheduler.decays_at_end and self.state.update > self.scheduler.decay_start

    def _maybe_save_checkpoint(self, force: bool) -> None:
        state = self.state
        start_time = time.monotonic()
        file_names = [LATEST_FILE] if force or start_time >= self.next_checkpoint_time else []
        if self.scheduler.decays_at_end and state.update == self.scheduler.decay_start:
            state.best_checkpoint_before_decay = state.best_checkpoint
            file_names = [BEFORE_DECAY_FILE, LATEST_FILE]
        if not file_names or not self.distributed.is_main_process or self.last_saved_update == state.update:
            return
        # Raises, so that non-finite weights never replace a checkpoint.
        self._sum_step_results()
        self.last_saved_update = state.update
        contents = {
            TRAIN_STATE_KEY: state.to_dict(),
            TRAIN_STEP_KEY: self.train_step.state_dict(),
            IS_DECAYING_KEY: self._is_decaying,
        }
        self.checkpoints.save(file_names, self.run_config, **contents)
        self.checkpoints.prune_best_weights(state.best_checkpoint, state.best_checkpoint_before_decay)
        now = time.monotonic()
        interval = self.distributed.machine.checkpoint_seconds
        self.next_checkpoint_time = now + (
            interval and max(interval, (now - start_time) / CHECKPOINT_TIME_FRACTION)
        )

    def _log_metrics(self, **values: float) -> None:
        if self.metrics_log:
            self.metrics_log.write(self.state.update, seconds=round(self.state.elapsed_seconds, 2), **values)

    def _log_message(self, message: str) -> None:
        if self.distributed.is_main_process:
            log_info(f"{self.context.label}: {message}")
