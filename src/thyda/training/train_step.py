"""One optimizer update, and the state that persists between updates.

A step never reads a value from the device, so the host queues kernels while the GPU computes.
"""

import math
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from thyda.config.training import TrainSettings
from thyda.datasets.batching import UpdateBatches
from thyda.datasets.permutation import derive_seed
from thyda.errors import ThydaError
from thyda.modeling.forward import BatchTensors, copy_to_device, skip_compilation
from thyda.modeling.layers import NO_DROPOUT, Dropout
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.text.special_tokens import PAD
from thyda.training.cuda_graphs import Backpropagation, GraphedBackpropagation
from thyda.training.distributed import DistributedContext
from thyda.training.encoder_cache import EncoderCache
from thyda.training.kernels import can_compile, compile_function, select_dtype
from thyda.training.loss import Objective
from thyda.training.memory import MemoryPlan
from thyda.training.optim.builder import build_optimizers, get_freezable_parameters
from thyda.training.optim.ema import ExponentialMovingAverage


def backpropagate(objective: torch.nn.Module, batch: BatchTensors, scale: Tensor) -> Tensor:
    loss: Tensor = objective(batch)
    loss.backward(scale)
    return loss.detach()


class TrainStep:
    def __init__(
        self,
        model: Seq2SeqModel,
        settings: TrainSettings,
        distributed: DistributedContext,
        seed: int,
        cache_directory: Path | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.distributed = distributed
        self.seed = seed
        self.memory = MemoryPlan.from_model(model, settings, distributed)
        module = model.module.to(distributed.device).eval()
        dtype = select_dtype(model, distributed)
        is_gpu = distributed.device.type == "cuda"
        has_static_shapes = bool(settings.packing)
        should_compile = distributed.machine.compile
        if should_compile is None:
            should_compile = has_static_shapes and can_compile(distributed.device)
        compiler = (
            partial(compile_function, dynamic=not has_static_shapes) if should_compile else skip_compilation
        )
        checkpointing = self.memory.gradient_checkpointing
        self.objective = Objective(
            model, settings.label_smoothing, dtype, compiler, checkpointing, is_gpu and has_static_shapes
        )
        self._uses_graphs = is_gpu and has_static_shapes and distributed.world_size == 1 and not checkpointing
        self.weights = [weight for weight in module.parameters() if weight.requires_grad]
        self._freezable_parameters = get_freezable_parameters(model)
        muon_dtype = dtype if is_gpu and dtype == torch.bfloat16 else torch.float32
        self.optimizers = build_optimizers(model, self.weights, settings, muon_dtype)
        self.scaler = torch.amp.GradScaler(distributed.device.type, enabled=dtype == torch.float16)
        self._frozen_parts: set[str] = set()
        # On a GPU, recomputing the encoder's output is faster than reading it from disk.
        self._cache_directory = None if is_gpu or has_static_shapes else cache_directory
        self._build_backpropagation()
        self.ema = ExponentialMovingAverage(self.weights, settings.averaging) if settings.averaging else None

    def set_dropout(self, enabled: bool) -> None:
        dropout = Dropout(self.settings.dropout, self.settings.attention_dropout) if enabled else NO_DROPOUT
        if dropout != self.objective.dropout:
            self.objective.dropout = dropout
            self._build_backpropagation()

    def set_frozen_parts(self, names: set[str]) -> None:
        if names != self._frozen_parts:
            self._frozen_parts = names
            for name, weights in self._freezable_parameters.items():
                for weight in weights:
                    weight.requires_grad_(name not in names)
            objective = self.objective
            if objective.encoder_cache:
                objective.encoder_cache.delete()
                objective.encoder_cache = None
            elif self._cache_directory and names == self._freezable_parameters.keys():
                path = self._cache_directory / f"encoder-states-{self.distributed.rank}.sqlite"
                objective.encoder_cache = EncoderCache(path, objective.forward_pass.encode)
            self._build_backpropagation()

    def _build_backpropagation(self) -> None:
        """A CUDA graph fixes the dropout rate, and both it and DDP fix which weights have gradients."""
        self._ddp: DistributedDataParallel | None = None
        self._backpropagate: Backpropagation = partial(backpropagate, self.objective)
        self.model.module.zero_grad()
        if self.distributed.world_size > 1:
            # DDP broadcasts rank 0's weights, since processors can round the initialization differently.
            # find_unused_parameters stops DDP from reordering its buckets, so a CPU run resumes exactly.
            is_cpu = self.distributed.device.type == "cpu"
            self._ddp = DistributedDataParallel(self.objective, find_unused_parameters=is_cpu)
            self._backpropagate = partial(backpropagate, self._ddp)
        elif self._uses_graphs:
            self._backpropagate = GraphedBackpropagation(self._backpropagate)

    def run_update(self, update_batches: UpdateBatches, update: int, learning_rate: float) -> Tensor:
        """Train on this rank's batches. Returns the update's total loss, token count and gradient norm."""
        freeze = self.settings.freeze or {}
        self.set_frozen_parts({name for name, last_update in freeze.items() if update <= last_update})
        local_token_count = float(sum(batch.target_tokens for batch in update_batches.batches))
        token_count = self.distributed.all_reduce_sum(
            torch.full((), local_token_count, device=self.distributed.device)
        )
        # DDP averages over ranks.
        scale = self.scaler.scale(self.distributed.world_size / token_count.clamp_min(1))
        loss = self.distributed.all_reduce_sum(self._accumulate_with_oom_retry(update_batches, update, scale))
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self.weights, self.settings.clip_norm, norm)
        self._step_optimizers(update, learning_rate)
        # Gradient overflow is expected in float16: the scaler skips the step and reduces the scale.
        return torch.stack([loss, token_count, norm.nan_to_num() if self.scaler.is_enabled() else norm])

    def _accumulate_with_oom_retry(self, update_batches: UpdateBatches, update: int, scale: Tensor) -> Tensor:
        while True:
            try:
                return self._accumulate_gradients(update_batches, update, scale)
            except torch.OutOfMemoryError:
                self.memory.max_microbatch_tokens = (
                    min(self.memory.max_microbatch_tokens, self.settings.batch_tokens) // 2
                )
                if self.memory.max_microbatch_tokens < self.settings.max_tokens // 2:
                    raise ThydaError("out of memory; set machine.gradient_checkpointing = true") from None
            self.model.module.zero_grad()
            if self._uses_graphs:
                self._build_backpropagation()

    def _accumulate_gradients(self, update_batches: UpdateBatches, update: int, scale: Tensor) -> Tensor:
        loss = torch.zeros_like(scale)
        for index, batch in zip(update_batches.indices, update_batches.batches, strict=True):
            torch.manual_seed(derive_seed(self.seed, update, index))
            microbatches = batch.split(math.ceil(batch.padded_tokens / self.memory.max_microbatch_tokens))
            for microbatch in microbatches:
                is_last = index == update_batches.indices[-1] and microbatch is microbatches[-1]
                # Gradients are reduced once, overlapped with the last backward pass.
                with self._ddp.no_sync() if self._ddp and not is_last else nullcontext():
                    loss += self._backpropagate(copy_to_device(microbatch, self.distributed.device), scale)
        return loss

    @torch.no_grad()
    def _step_optimizers(self, update: int, learning_rate: float) -> None:
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group.get("rate_factor", 1)
            self.scaler.step(optimizer)
        self.scaler.update()
        if self._uses_graphs:
            torch._foreach_zero_([weight.grad for weight in self.weights if weight.grad is not None])
        else:
            for optimizer in self.optimizers:
                optimizer.zero_grad()
        if self.model.family.has_zero_start_embedding:
            self.model.module.get_input_embeddings().weight[self.model.vocabulary.token_to_id[PAD]].zero_()
        if self.ema:
            self.ema.update_averages(update)

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.model.module.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
            "average": self.ema.averages if self.ema else [],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.module.load_state_dict(state["weights"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        for average, saved in zip(self.ema.averages if self.ema else [], state["average"], strict=True):
            average.copy_(saved)
