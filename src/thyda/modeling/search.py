"""Batched greedy search, sampling and beam search, with a key-value cache."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from thyda.inference.engine import NO_REPEAT_NGRAM_SIZE, DecodingOptions
from thyda.modeling.layers import (
    MASK_VALUE,
    NO_DROPOUT,
    Stack,
    embed_tokens,
    finish_stack,
    project_heads,
    run_layer,
    to_attention_bias,
)
from thyda.modeling.output_layer import VOCABULARY_ALIGNMENT

# The cache grows by this many steps. A multiple of 16 keeps the attention bias aligned for fused kernels.
CACHE_STEPS = 16
# Removing finished sentences copies the cache, so it waits until they are this fraction of the batch.
MIN_FINISHED_FRACTION = 0.15


class OutputLayer(NamedTuple):
    """From `align_output_layer`, with the tokens that a search treats specially."""

    weight: Tensor
    bias: Tensor
    end_id: int
    suppressed_ids: Tensor


class _LayerCache:
    """Keys and values of every beam at every step, [sentences, heads, steps * beam, head width]."""

    def __init__(self, beam_size: int) -> None:
        self._growth = CACHE_STEPS * beam_size
        self._length = 0
        self._tensors: list[Tensor] = []

    def extend(self, keys: Tensor, values: Tensor) -> list[Tensor]:
        start = self._length
        self._length = self._length + keys.shape[2]
        if start % self._growth == 0:
            shape = (*keys.shape[:2], start + self._growth, keys.shape[3])
            previous = self._tensors
            self._tensors = [keys.new_empty(shape) for _ in range(2)]
            for tensor, contents in zip(self._tensors, previous, strict=False):
                tensor[:, :, :start] = contents
        for tensor, addition in zip(self._tensors, (keys, values), strict=True):
            tensor[:, :, start : self._length] = addition
        return [tensor[:, :, : self._length] for tensor in self._tensors]

    def select_rows(self, rows: Tensor) -> None:
        self._tensors = [tensor.index_select(0, rows) for tensor in self._tensors]


class IncrementalDecoder:
    """A sentence's beams are the queries of one row.

    They share its cross-attention keys, and a bias shows each beam its own ancestors in the cache, so
    reordering beams moves no keys or values.
    """

    def __init__(self, stack: Stack, memory: Tensor, is_real: Tensor, beam_size: int, max_steps: int) -> None:
        self._stack = stack
        self._beam = beam_size
        self._dtype = memory.dtype
        self._step = 0
        self._caches = [_LayerCache(beam_size) for _ in stack.layers]
        self._memory = [
            project_heads(layer, memory, layer.cross_attention.key, layer.cross_attention.value)
            for layer in stack.layers
            if layer.cross_attention
        ]
        self._source_length = is_real.shape[1]
        aligned = functional.pad(is_real, (0, -self._source_length % CACHE_STEPS))
        self._cross_bias = to_attention_bias(aligned[:, None, None], memory.dtype)
        steps = math.ceil(max_steps / CACHE_STEPS) * CACHE_STEPS
        own_column = torch.eye(beam_size, dtype=torch.bool, device=memory.device).repeat(1, steps)
        self._ancestry = to_attention_bias(own_column, memory.dtype).repeat(len(memory), 1, 1)
        self._positions = torch.arange(steps, device=memory.device)
        self._position_bias = (
            stack.compute_position_bias(steps, steps) if stack.compute_position_bias else None
        )

    def decode_step(self, token_ids: Tensor) -> Tensor:
        """[sentences, beam] to the states that predict the next tokens, [sentences, beam, width]."""
        stack = self._stack
        step = self._step
        self._step += 1
        bias = self._ancestry[:, None, :, : self._step * self._beam] if self._beam > 1 else None
        if self._position_bias is not None:
            relative = self._position_bias[:, :, step : self._step, : self._step]
            relative = relative.repeat_interleave(self._beam, 3).contiguous()
            bias = relative if bias is None else bias + relative
        cross_bias = self._cross_bias[..., : self._source_length]
        hidden = embed_tokens(stack.embedding, token_ids, self._positions[step], self._dtype, NO_DROPOUT)
        for layer, memory, cache in zip(stack.layers, self._memory, self._caches, strict=True):
            hidden = run_layer(layer, hidden, bias, memory, cross_bias, cache=cache)
        return finish_stack(stack.final_norm, stack.output_scale, hidden)

    def reorder_beams(self, parents: Tensor) -> None:
        ancestry = self._ancestry[:, :, : self._step * self._beam]
        ancestry.copy_(_gather_beams(ancestry, parents))

    def select_rows(self, rows: Tensor) -> None:
        self._ancestry = self._ancestry[rows]
        self._cross_bias = self._cross_bias[rows]
        self._memory = [[tensor.index_select(0, rows) for tensor in pair] for pair in self._memory]
        for cache in self._caches:
            cache.select_rows(rows)


class _Hypotheses:
    """The search state of the active sentences. Every tensor's first dimension is the sentence."""

    def __init__(self, tokens: Tensor, prefix_length: int) -> None:
        sentence_count, beam_size, _ = tokens.shape
        self.tokens = tokens
        self.prefix_length = prefix_length
        self.length = prefix_length
        self.best = tokens[:, 0].clone()
        self.is_done = torch.zeros(sentence_count, dtype=torch.bool, device=tokens.device)
        self.scores = torch.zeros(sentence_count, beam_size, device=tokens.device)
        self.scores[:, 1:] = MASK_VALUE
        # Mean log-probabilities of the best finished hypotheses, in descending order.
        self.finished_scores = torch.full_like(self.scores, -math.inf)

    def select_rows(self, rows: Tensor) -> None:
        self.tokens = self.tokens[rows]
        self.best = self.best[rows]
        self.is_done = self.is_done[rows]
        self.scores = self.scores[rows]
        self.finished_scores = self.finished_scores[rows]

    def append(self, token_ids: Tensor, end_id: int) -> None:
        """One step of a search without beams."""
        self.tokens[:, 0, self.length] = self.best[:, self.length] = token_ids
        self.is_done |= token_ids == end_id
        self.length += 1

    def expand_beams(self, log_probabilities: Tensor, end_id: int) -> Tensor:
        """One step of transformers' beam search with a length penalty of 1. Returns each beam's parent."""
        beam_size = self.scores.shape[1]
        generated = self.length + 1 - self.prefix_length
        scores, parents, token_ids = _select_candidates(log_probabilities, self.scores, 2 * beam_size)
        candidates = _gather_beams(self.tokens, parents)
        candidates[:, :, self.length] = token_ids
        self.length += 1
        has_ended = (token_ids == end_id) | (self.length == self.tokens.shape[2])

        is_finishing = has_ended[:, :beam_size] & ~self.is_done[:, None]
        new_scores = torch.where(is_finishing, scores[:, :beam_size] / generated, -math.inf)
        top_score, top_index = new_scores.max(1, keepdim=True)
        is_better = top_score > self.finished_scores[:, :1]
        self.best = torch.where(is_better, _gather_beams(candidates, top_index)[:, 0], self.best)
        self.finished_scores = torch.cat([self.finished_scores, new_scores], 1).topk(beam_size).values

        self.scores, kept = scores.masked_fill(has_ended, -math.inf).topk(beam_size)
        self.tokens = _gather_beams(candidates, kept)
        self.is_done |= self.scores[:, 0] / generated <= self.finished_scores[:, -1]
        return parents.gather(1, kept)


def run_search(
    decoder: IncrementalDecoder, output: OutputLayer, prefix: Tensor, search: DecodingOptions, max_length: int
) -> Tensor:
    """From `prefix`, [sentences, beam, length], to [sentences, limit] ids, valid up to an end token."""
    prefix_length = prefix.shape[2]
    hypotheses = _Hypotheses(functional.pad(prefix, (0, max_length), value=output.end_id), prefix_length)
    results = hypotheses.best.clone()
    active = torch.arange(len(prefix), device=prefix.device)
    has_beams = prefix.shape[1] > 1
    for index in range(prefix_length - 1):
        decoder.decode_step(prefix[:, :, index])
    for step in range(max_length):
        history = hypotheses.tokens[:, :, : hypotheses.length]
        scores = functional.linear(decoder.decode_step(history[:, :, -1]), output.weight, output.bias)
        if has_beams:
            scores = scores.log_softmax(2)
        scores.index_fill_(2, output.suppressed_ids, -math.inf)
        if step == 0:
            scores[:, :, output.end_id] = -math.inf
        if search.block_repeats:
            _suppress_repeats(scores, history)
        if has_beams:
            decoder.reorder_beams(hypotheses.expand_beams(scores, output.end_id))
        elif search.sample:
            hypotheses.append(scores[:, 0].softmax(1, torch.float32).multinomial(1)[:, 0], output.end_id)
        else:
            hypotheses.append(scores[:, 0].argmax(1), output.end_id)
        rows = (~hypotheses.is_done).nonzero()[:, 0]
        if not len(rows):
            break
        if len(rows) <= (1 - MIN_FINISHED_FRACTION) * len(active):
            results[active] = hypotheses.best
            active = active[rows]
            hypotheses.select_rows(rows)
            decoder.select_rows(rows)
    results[active] = hypotheses.best
    return results[:, prefix_length:]


def _gather_beams(tensor: Tensor, index: Tensor) -> Tensor:
    """[sentences, beams, n] by [sentences, count] to [sentences, count, n]."""
    return tensor.gather(1, index[:, :, None].expand(-1, -1, tensor.shape[2]))


def _select_candidates(
    log_probabilities: Tensor, scores: Tensor, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The best `count` continuations of each sentence's beams: their scores, beams and tokens.

    topk over a vocabulary is slow. The best tokens lie in the blocks with the highest maxima.
    """
    blocks = log_probabilities.unflatten(2, (-1, VOCABULARY_ALIGNMENT))
    block_count = blocks.shape[2]
    maxima = (blocks.amax(3) + scores[:, :, None]).flatten(1)
    chosen = maxima.topk(min(count, maxima.shape[1])).indices
    totals = _gather_beams(blocks.flatten(1, 2), chosen) + scores.gather(1, chosen // block_count)[:, :, None]
    best, index = totals.flatten(1).topk(count)
    block = chosen.gather(1, index // VOCABULARY_ALIGNMENT)
    return (
        best,
        block // block_count,
        block % block_count * VOCABULARY_ALIGNMENT + index % VOCABULARY_ALIGNMENT,
    )


def _suppress_repeats(scores: Tensor, history: Tensor) -> None:
    """Forbid each token that would complete an n-gram that `history` already has."""
    if history.shape[2] >= NO_REPEAT_NGRAM_SIZE:
        ngrams = history.unfold(2, NO_REPEAT_NGRAM_SIZE, 1)
        is_repeat = (ngrams[..., :-1] == history[:, :, None, 1 - NO_REPEAT_NGRAM_SIZE :]).all(3)
        scores.scatter_add_(2, ngrams[..., -1], torch.where(is_repeat, -math.inf, 0).to(scores.dtype))
