"""Label-smoothed cross-entropy, fused with the output layer and computed a chunk of logits at a time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from thyda.datasets.batching import IGNORE_INDEX
from thyda.modeling.forward import (
    BatchTensors,
    Compiler,
    ForwardPass,
    select_kernels,
    skip_compilation,
)
from thyda.modeling.layers import NO_DROPOUT
from thyda.modeling.output_layer import align_output_layer, get_chunk_rows
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.training.encoder_cache import EncoderCache


def _compute_logit_gradient(
    logits: Tensor, labels: Tensor, smoothing: float, vocabulary_size: int
) -> tuple[Tensor, Tensor]:
    """The gradient, which is softmax minus the smoothed target, and each token's negative log-likelihood."""
    is_predicted = (labels != IGNORE_INDEX)[:, None]
    labels = labels.clamp_min(0)[:, None]
    if torch.compiler.is_compiling():
        # This form compiles to one kernel. In eager mode the in-place form below is faster.
        log_total = logits.float().logsumexp(1, keepdim=True)
        losses = log_total - logits.gather(1, labels)
        is_label = torch.arange(logits.shape[1], device=logits.device) == labels
        gradient = (logits - log_total).exp() - is_label * (1 - smoothing)
    else:
        gradient = torch.softmax(logits, 1, dtype=torch.float32)
        likelihoods = gradient.gather(1, labels)
        losses = -likelihoods.clamp_min(torch.finfo(torch.float32).tiny).log()
        gradient.scatter_(1, labels, likelihoods - (1 - smoothing))
    gradient = gradient.sub_(smoothing / vocabulary_size).mul_(is_predicted)
    return gradient.to(logits.dtype), losses * is_predicted


class _FusedCrossEntropy(torch.autograd.Function):
    """Each chunk's gradient is computed in the forward pass, so the full logits are never materialized."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, table: Tensor, labels: Tensor, objective: "Objective") -> Tensor:
        dtype = objective.dtype
        states = hidden.to(dtype)
        weight = table.to(dtype)
        bias = None if objective.output_bias is None else objective.output_bias.to(dtype)
        if table.is_cuda:
            weight, bias = align_output_layer(weight, bias)
        table_gradient = torch.zeros_like(table) if table.requires_grad else None
        state_gradients = []
        losses = []
        rows = get_chunk_rows(table, len(labels))
        for chunk, ids in zip(states.split(rows), labels.split(rows), strict=True):
            gradient, chunk_losses = objective.compute_logit_gradient(
                functional.linear(chunk, weight, bias), ids, objective.smoothing, len(table)
            )
            losses.append(chunk_losses)
            state_gradients.append(gradient @ weight)
            if table_gradient is not None and weight is table:
                table_gradient.addmm_(gradient.T, chunk)
            elif table_gradient is not None:
                table_gradient += (gradient.T @ chunk)[: len(table)]
        ctx.gradients = (torch.cat(state_gradients), table_gradient)
        ctx.hidden_dtype = hidden.dtype
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        state_gradient, table_gradient = ctx.gradients
        del ctx.gradients
        table_gradient = None if table_gradient is None else table_gradient.mul_(scale)
        return state_gradient.to(ctx.hidden_dtype) * scale, table_gradient, None, None


class Objective(torch.nn.Module):
    """A batch's summed negative log-likelihood. Its gradient is that of the label-smoothed loss."""

    def __init__(
        self,
        model: Seq2SeqModel,
        smoothing: float,
        dtype: torch.dtype,
        compiler: Compiler = skip_compilation,
        gradient_checkpointing: bool = False,
        static_shapes: bool = False,
    ) -> None:
        super().__init__()
        self.transformer = model.module
        self.output_bias = model.output_bias
        self.smoothing = smoothing
        self.dtype = dtype
        self.dropout = NO_DROPOUT
        self.compute_logit_gradient = compiler(_compute_logit_gradient)
        self.forward_pass = ForwardPass(model.module, dtype, compiler, gradient_checkpointing)
        self._static_shapes = static_shapes
        self.encoder_cache: EncoderCache | None = None

    def forward(self, batch: BatchTensors) -> Tensor:
        labels = batch.labels.flatten()
        with select_kernels(labels.device, self.dtype, self._static_shapes):
            cache = self.encoder_cache
            memory = cache.encode(batch.source, batch.source_segments) if cache else None
            hidden = self.forward_pass.compute_states(batch, self.dropout, memory).flatten(0, 1)
        table = self.transformer.get_output_embeddings().weight
        loss: Tensor = _FusedCrossEntropy.apply(hidden, table, labels, self)
        return loss
