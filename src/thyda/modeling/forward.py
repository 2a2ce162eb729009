"""The teacher-forced forward pass, on rows that hold one sentence or several."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from thyda.datasets.batching import Batch
from thyda.modeling.layers import (
    NO_DROPOUT,
    Dropout,
    Stack,
    embed_tokens,
    finish_stack,
    get_stacks,
    run_layer,
    to_attention_bias,
)

# Takes a function, and returns it or a compiled equivalent.
Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]


class BatchTensors(NamedTuple):
    """A `Batch` on a device."""

    source: Tensor
    decoder_input: Tensor
    labels: Tensor
    source_segments: Tensor
    target_segments: Tensor


def copy_to_device(batch: Batch, device: torch.device) -> BatchTensors:
    tensors = (torch.tensor(array, dtype=torch.long) for array in batch)
    if device.type == "cuda":
        # A copy from pinned memory does not wait for queued kernels.
        tensors = (tensor.pin_memory().to(device, non_blocking=True) for tensor in tensors)
    return BatchTensors(*tensors)


def skip_compilation(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


@contextmanager
def select_kernels(device: torch.device, dtype: torch.dtype, static_shapes: bool = False) -> Iterator[None]:
    """Mixed precision in `dtype`, with the attention kernels that are fastest for it."""
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    if static_shapes:
        # cuDNN builds a plan for every new shape.
        backends.insert(0, SDPBackend.CUDNN_ATTENTION)
    if device.type == "cpu" and dtype == torch.bfloat16 and torch.is_grad_enabled():
        # The fused kernel's backward pass is several times slower in bfloat16 on a CPU.
        backends = [SDPBackend.MATH]
    # Each weight is used once per pass, and a CUDA graph must not capture cached casts.
    autocast = torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False)
    with autocast, sdpa_kernel(backends, set_priority=True):
        yield


class ForwardPass:
    def __init__(
        self,
        module: Any,
        dtype: torch.dtype = torch.float32,
        compiler: Compiler = skip_compilation,
        gradient_checkpointing: bool = False,
    ) -> None:
        self.encoder, self.decoder = get_stacks(module)
        self._dtype = dtype
        # bfloat16 halves the residual stream's memory traffic on a GPU. float16 would overflow in T5's.
        is_gpu_bfloat16 = dtype == torch.bfloat16 and module.device.type == "cuda"
        self._residual_dtype = dtype if is_gpu_bfloat16 else module.dtype
        self._embed = compiler(embed_tokens)
        self._finish = compiler(finish_stack)
        self._run_layer = compiler(run_layer)
        if gradient_checkpointing:
            self._run_layer = partial(checkpoint, self._run_layer, use_reentrant=False)

    def encode(self, source: Tensor, segments: Tensor, dropout: Dropout = NO_DROPOUT) -> Tensor:
        """[rows, source length] to [rows, source length, width]."""
        return self._run_stack(self.encoder, source, segments, _match_segments(segments, segments), dropout)

    def compute_states(
        self, batch: BatchTensors, dropout: Dropout = NO_DROPOUT, memory: Tensor | None = None
    ) -> Tensor:
        """The decoder's output, [rows, target length, width]. `memory` is a cached encoder output."""
        if memory is None:
            memory = self.encode(batch.source, batch.source_segments, dropout)
        segments = batch.target_segments
        cross_bias = to_attention_bias(_match_segments(segments, batch.source_segments), self._dtype)
        is_visible = _match_segments(segments, segments).tril()
        return self._run_stack(
            self.decoder, batch.decoder_input, segments, is_visible, dropout, memory, cross_bias
        )

    def _run_stack(
        self,
        stack: Stack,
        token_ids: Tensor,
        segments: Tensor,
        is_visible: Tensor,
        dropout: Dropout,
        memory: Tensor | None = None,
        cross_bias: Tensor | None = None,
    ) -> Tensor:
        bias = to_attention_bias(is_visible, self._dtype)
        length = token_ids.shape[1]
        if stack.compute_position_bias:
            bias = (bias + stack.compute_position_bias(length, length)).to(self._dtype).contiguous()
        positions = _compute_positions(segments)
        hidden: Tensor = self._embed(stack.embedding, token_ids, positions, self._residual_dtype, dropout)
        for layer in stack.layers:
            hidden = self._run_layer(layer, hidden, bias, memory, cross_bias, dropout)
        return (
            hidden if stack.final_norm is None else self._finish(stack.final_norm, stack.output_scale, hidden)
        )


def _match_segments(queries: Tensor, keys: Tensor) -> Tensor:
    """[rows, 1, queries, keys]. Padding attends to everything, so that no softmax row is fully masked."""
    queries = queries[:, None, :, None]
    return (queries == keys[:, None, None, :]) | (queries == 0)


def _compute_positions(segments: Tensor) -> Tensor:
    """Each token's index within its own sentence; 0 for padding."""
    index = torch.arange(segments.shape[1], device=segments.device)
    first_index = (index * (segments != segments.roll(1, 1))).cummax(1).values
    return (index - first_index) * (segments != 0)
