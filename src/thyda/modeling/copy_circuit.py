"""Initializing a model with a copy circuit, which otherwise takes thousands of updates to learn.

The hidden state is divided into head-sized blocks: the position, the previous token, and the current token in
the rest. The encoder's first head fetches the previous token. The decoder then attends to the source token
after the one it last generated, as an induction head does (Olsson et al. 2022), and copies it to the output.
"""

import math
from typing import Any

import torch

from thyda.config.model import ModelConfig

# Large enough that the token embeddings, which grow in training, do not dominate the positions.
POSITION_AMPLITUDE = 3.2
# In radians per position. The maximum separates adjacent tokens, and the minimum spans a long sentence.
MAX_FREQUENCY = 2.5
MIN_FREQUENCY = 0.02
NEIGHBOUR_SHARPNESS = 1.5
MATCHED_WEIGHT = 0.75
NEARBY_WEIGHT = 0.25


@torch.no_grad()
def initialise_copy_circuit(module: Any, model_config: ModelConfig) -> None:
    head_size = model_config.width // model_config.heads
    position, previous, token = (slice(block * head_size, (block + 1) * head_size) for block in range(3))
    tokens = slice(2 * head_size, None)
    head_identity = torch.eye(head_size)
    # Makes the attention's sharpness independent of the head size.
    gain = (32 / head_size) ** 0.25
    encoder = module.get_encoder()
    decoder = module.get_decoder()

    module.get_input_embeddings().weight[:, : 2 * head_size] = 0
    frequencies = torch.exp(torch.linspace(math.log(MAX_FREQUENCY), math.log(MIN_FREQUENCY), head_size // 2))
    for table in (encoder.embed_positions.weight.zero_(), decoder.embed_positions.weight.zero_()):
        angles = torch.arange(len(table))[:, None] * frequencies
        table[:, position] = POSITION_AMPLITUDE * torch.cat([angles.sin(), angles.cos()], dim=1)

    cosines = torch.diag(frequencies.cos())
    sines = torch.diag(frequencies.sin())
    shift_back = torch.cat([torch.cat([cosines, -sines], dim=1), torch.cat([sines, cosines], dim=1)])
    first_attention = encoder.layers[0].self_attn
    for projection in (first_attention.q_proj, first_attention.k_proj, first_attention.v_proj):
        projection.weight[:head_size] = 0
    first_attention.q_proj.weight[:head_size, position] = NEIGHBOUR_SHARPNESS * gain * shift_back
    first_attention.k_proj.weight[:head_size, position] = NEIGHBOUR_SHARPNESS * gain * head_identity
    first_attention.v_proj.weight[:head_size, token] = head_identity
    first_attention.out_proj.weight[previous, :head_size] = head_identity

    low_frequencies = torch.diag((torch.arange(head_size) % (head_size // 2) >= head_size // 4).float())
    for attention in (layer.encoder_attn for layer in decoder.layers):
        # Head 0 attends near the same position in the source. Head 1 keeps its random weights.
        for projection in (attention.q_proj, attention.k_proj):
            projection.weight[:head_size] = projection.weight[tokens] = 0
            projection.weight[:head_size, position] = low_frequencies
        attention.q_proj.weight[tokens, token] = gain * head_identity.repeat(model_config.heads - 2, 1)
        attention.k_proj.weight[tokens, previous] = gain * head_identity.repeat(model_config.heads - 2, 1)
        identity = torch.eye(model_config.width)
        attention.v_proj.weight.copy_(torch.cat([identity[2 * head_size : 4 * head_size], identity[tokens]]))
        output_scales = torch.where(
            torch.arange(model_config.width) < 2 * head_size, NEARBY_WEIGHT, MATCHED_WEIGHT
        )
        attention.out_proj.weight.copy_(attention.v_proj.weight.T * output_scales)
