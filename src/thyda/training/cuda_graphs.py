"""Replaying a forward and backward pass as one CUDA graph, to avoid a thousand kernel launches."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from thyda.modeling.forward import BatchTensors

# Accumulates the gradient of (loss * scale) for a batch, and returns the loss.
Backpropagation = Callable[[BatchTensors, Tensor], Tensor]
WARMUP_PASSES = 2


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor


class GraphedBackpropagation:
    """One graph for each batch shape. Graphs hold the gradients' addresses, so zero those in place."""

    def __init__(self, backpropagate: Backpropagation) -> None:
        self._backpropagate = backpropagate
        self._captures: dict[torch.Size, _Capture] = {}
        self._stream = torch.cuda.Stream()
        self._memory_pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: BatchTensors, scale: Tensor) -> Tensor:
        if batch.source.shape not in self._captures:
            self._captures[batch.source.shape] = self._capture(batch, scale)
        capture = self._captures[batch.source.shape]
        for destination, tensor in zip(capture.inputs, (*batch, scale), strict=True):
            destination.copy_(tensor)
        capture.graph.replay()
        return capture.loss

    def _capture(self, batch: BatchTensors, scale: Tensor) -> _Capture:
        batch = BatchTensors(*(tensor.clone() for tensor in batch))
        scale = torch.zeros_like(scale)
        # Warmup compiles the kernels and allocates the gradients. A scale of 0 leaves them unchanged.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), torch.random.fork_rng([scale.device]):
            for _ in range(WARMUP_PASSES):
                self._backpropagate(batch, scale)
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory_pool, self._stream, capture_error_mode="thread_local"):
            loss = self._backpropagate(batch, scale)
        return _Capture(graph, [*batch, scale], loss)
