"""One forward pass over the weights of every model family.

transformers' classes hold, load and save the weights. Their own forward passes cannot take several sentences
in a row or share a cache between beams, so training and generation both run the functions here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import Linear, Module, functional

from thyda.modeling.families import get_family

# Finite and within float16's range, since some attention kernels turn -inf into NaN.
MASK_VALUE = -3e4


class Dropout(NamedTuple):
    residual: float = 0.0
    attention: float = 0.0


NO_DROPOUT = Dropout()


class Attention(NamedTuple):
    norm: Module
    query: Linear
    key: Linear
    value: Linear
    output: Linear


class FeedForward(NamedTuple):
    norm: Module
    up: Linear
    # Multiplies the activation, in T5 1.1 and mT5.
    gate: Linear | None
    activation: Module
    down: Linear


class Layer(NamedTuple):
    self_attention: Attention
    cross_attention: Attention | None
    feed_forward: FeedForward
    head_count: int
    attention_scale: float
    pre_norm: bool


class Embedding(NamedTuple):
    tokens: Module
    scale: float
    positions: Tensor | None
    position_offset: int
    norm: Module | None


class Stack(NamedTuple):
    """An encoder or a decoder."""

    embedding: Embedding
    layers: list[Layer]
    final_norm: Module | None
    # T5's: (query length, key length) to [1, heads, query length, key length].
    compute_position_bias: Callable[[int, int], Tensor] | None
    output_scale: float


class KeyValueCache(Protocol):
    def extend(self, keys: Tensor, values: Tensor) -> list[Tensor]:
        """Append to the cache, and return all of its keys and values."""


def get_stacks(module: Any) -> tuple[Stack, Stack]:
    """Views of the encoder and decoder of a transformers model. They share its parameters."""
    config = module.config
    encoder = module.get_encoder()
    decoder = module.get_decoder()
    family = get_family(config.model_type)
    if family.architecture == "t5":
        scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0
        return _get_t5_stack(encoder, 1.0), _get_t5_stack(decoder, scale)
    return _get_bart_stack(encoder, family.pre_norm), _get_bart_stack(decoder, family.pre_norm)


def _get_bart_stack(stack: Any, pre_norm: bool) -> Stack:
    def get_attention(layer: Any, name: str) -> Attention:
        attention = getattr(layer, name)
        norm = getattr(layer, f"{name}_layer_norm")
        return Attention(norm, attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj)

    layers = [
        Layer(
            get_attention(layer, "self_attn"),
            get_attention(layer, "encoder_attn") if hasattr(layer, "encoder_attn") else None,
            FeedForward(layer.final_layer_norm, layer.fc1, None, layer.activation_fn, layer.fc2),
            layer.self_attn.num_heads,
            layer.self_attn.scaling,
            pre_norm,
        )
        for layer in stack.layers
    ]
    positions = stack.embed_positions
    embedding = Embedding(
        stack.embed_tokens,
        getattr(stack, "embed_scale", 1.0),
        positions.weight if hasattr(positions, "weight") else positions.weights,
        getattr(positions, "offset", 0),
        getattr(stack, "layernorm_embedding", None),
    )
    return Stack(embedding, layers, getattr(stack, "layer_norm", None), None, 1.0)


def _get_t5_stack(stack: Any, output_scale: float) -> Stack:
    def get_attention(sublayer: Any, attention: Any) -> Attention:
        return Attention(sublayer.layer_norm, attention.q, attention.k, attention.v, attention.o)

    layers = []
    for block in stack.block:
        first, *middle, last = block.layer
        dense = last.DenseReluDense
        up, gate = (dense.wi_0, dense.wi_1) if hasattr(dense, "wi_0") else (dense.wi, None)
        self_attention = get_attention(first, first.SelfAttention)
        cross_attention = get_attention(middle[0], middle[0].EncDecAttention) if middle else None
        feed_forward = FeedForward(last.layer_norm, up, gate, dense.act, dense.wo)
        layers.append(Layer(self_attention, cross_attention, feed_forward, stack.config.num_heads, 1.0, True))
    compute_bias = stack.block[0].layer[0].SelfAttention.compute_bias
    embedding = Embedding(stack.embed_tokens, 1.0, None, 0, None)
    return Stack(embedding, layers, stack.final_layer_norm, compute_bias, output_scale)


def to_attention_bias(is_visible: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.full_like(is_visible, MASK_VALUE, dtype=dtype).masked_fill_(is_visible, 0)


def embed_tokens(
    embedding: Embedding, token_ids: Tensor, positions: Tensor, dtype: torch.dtype, dropout: Dropout
) -> Tensor:
    """[rows, length] to [rows, length, width]."""
    hidden: Tensor = embedding.tokens(token_ids)
    if embedding.scale != 1:
        hidden = hidden * embedding.scale
    if embedding.positions is not None:
        hidden = hidden + functional.embedding(positions + embedding.position_offset, embedding.positions)
    if embedding.norm is not None:
        hidden = embedding.norm(hidden)
    return functional.dropout(hidden, dropout.residual).to(dtype)


def run_layer(
    layer: Layer,
    hidden: Tensor,
    self_bias: Tensor | None,
    memory: Tensor | list[Tensor] | None = None,
    cross_bias: Tensor | None = None,
    dropout: Dropout = NO_DROPOUT,
    cache: KeyValueCache | None = None,
) -> Tensor:
    """`hidden` is [rows, length, width]. `memory` is the encoder's output, or its keys and values."""
    attention = layer.self_attention
    states = attention.norm(hidden) if layer.pre_norm else hidden
    query, *keys_values = project_heads(layer, states, attention.query, attention.key, attention.value)
    if cache is not None:
        keys_values = cache.extend(*keys_values)
    update = attention.output(_attend(layer, query, keys_values, self_bias, dropout))
    hidden = _add_residual(layer, attention.norm, hidden, update, dropout)

    if layer.cross_attention is not None and memory is not None:
        attention = layer.cross_attention
        (query,) = project_heads(layer, attention.norm(hidden) if layer.pre_norm else hidden, attention.query)
        if isinstance(memory, Tensor):
            memory = project_heads(layer, memory, attention.key, attention.value)
        update = attention.output(_attend(layer, query, memory, cross_bias, dropout))
        hidden = _add_residual(layer, attention.norm, hidden, update, dropout)

    block = layer.feed_forward
    states = block.norm(hidden) if layer.pre_norm else hidden
    inner = block.activation(block.up(states))
    update = block.down(inner if block.gate is None else inner * block.gate(states))
    return _add_residual(layer, block.norm, hidden, update, dropout)


def finish_stack(final_norm: Module | None, output_scale: float, hidden: Tensor) -> Tensor:
    normalized: Tensor = hidden if final_norm is None else final_norm(hidden).to(hidden.dtype)
    return normalized if output_scale == 1 else normalized * output_scale


def project_heads(layer: Layer, states: Tensor, *projections: Linear) -> list[Tensor]:
    """Each result is [rows, heads, length, head width]."""
    if torch.compiler.is_compiling() and len(projections) > 1:
        # One fused matrix product. In eager mode, concatenating the weights costs more than it saves.
        weight = torch.cat([linear.weight for linear in projections])
        bias = None if projections[0].bias is None else torch.cat([linear.bias for linear in projections])
        outputs = functional.linear(states, weight, bias).chunk(len(projections), -1)
    else:
        outputs = tuple(linear(states) for linear in projections)
    return [output.unflatten(-1, (layer.head_count, -1)).transpose(1, 2) for output in outputs]


def _attend(
    layer: Layer, query: Tensor, keys_values: list[Tensor], bias: Tensor | None, dropout: Dropout
) -> Tensor:
    keys, values = keys_values
    context = functional.scaled_dot_product_attention(
        query, keys, values, bias, dropout.attention, scale=layer.attention_scale
    )
    return context.transpose(1, 2).flatten(2)


def _add_residual(layer: Layer, norm: Module, hidden: Tensor, update: Tensor, dropout: Dropout) -> Tensor:
    total = hidden + functional.dropout(update, dropout.residual)
    return total if layer.pre_norm else norm(total).to(hidden.dtype)
