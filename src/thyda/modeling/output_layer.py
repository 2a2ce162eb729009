"""The output layer, computed a chunk of logits at a time."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from thyda.datasets.batching import IGNORE_INDEX, Batch
from thyda.modeling.forward import (
    ForwardPass,
    copy_to_device,
    select_kernels,
)
from thyda.modeling.layers import MASK_VALUE
from thyda.modeling.seq2seq import Seq2SeqModel

# Logits per chunk: sized to fit a CPU's cache, and to saturate a GPU.
CHUNK_LOGITS = {"cpu": 2_000_000, "cuda": 256_000_000}
MIN_CHUNK_ROWS = 128
# A GPU multiplies several times faster when the vocabulary size is a multiple of this.
VOCABULARY_ALIGNMENT = 128


def align_output_layer(weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """Padded to a multiple of VOCABULARY_ALIGNMENT with tokens of zero probability."""
    padding = -len(weight) % VOCABULARY_ALIGNMENT
    bias = weight.new_zeros(len(weight)) if bias is None else bias.to(weight.dtype)
    return functional.pad(weight, (0, 0, 0, padding)), functional.pad(bias, (0, padding), value=MASK_VALUE)


def get_chunk_rows(table: Tensor, token_count: int) -> int:
    """Chunks are of equal size where that is possible, so that one compiled kernel serves them all."""
    max_rows = max(MIN_CHUNK_ROWS, CHUNK_LOGITS[table.device.type] // len(table))
    return max(1, math.ceil(token_count / 2 ** math.ceil(math.log2(max(1, token_count / max_rows)))))


@torch.no_grad()
def compute_log_probabilities(
    model: Seq2SeqModel, batch: Batch, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The log-probability of each label that is not IGNORE_INDEX, in row-major order."""
    tensors = copy_to_device(batch, model.device)
    is_predicted = tensors.labels != IGNORE_INDEX
    weight = model.output_weight
    bias = model.output_bias
    labels = tensors.labels[is_predicted]
    rows = get_chunk_rows(weight, len(labels))
    with select_kernels(model.device, dtype):
        states = ForwardPass(model.module, dtype).compute_states(tensors)[is_predicted]
        losses = [
            functional.cross_entropy(functional.linear(chunk, weight, bias).float(), ids, reduction="none")
            for chunk, ids in zip(states.split(rows), labels.split(rows), strict=True)
        ]
    return -torch.cat(losses)
