"""Pruning a teacher to initialize a student: fewer layers, and narrower feed-forward blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thyda.config.model import PRUNED_KEYS
from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import BatchDataset
from thyda.datasets.shards import ShardedDataset
from thyda.datasets.streams import build_translation_streams
from thyda.errors import ThydaError
from thyda.modeling.forward import ForwardPass, copy_to_device
from thyda.modeling.seq2seq import Seq2SeqModel

CALIBRATION_BATCHES = 24
CALIBRATION_BATCH_TOKENS = 400


@torch.no_grad()
def prune_network(model: Seq2SeqModel, sizes: Mapping[str, int], pairs: ShardedDataset, seed: int) -> None:
    """`sizes` has any of PRUNED_KEYS. The activations on `pairs` decide which feed-forward units are kept."""
    module = model.module
    config = model.module.config
    if model.family.architecture != "bart":
        raise ThydaError(f'student.start = "teacher" cannot prune a {config.model_type} model')
    current = (
        config.encoder_layers,
        config.decoder_layers,
        min(config.encoder_ffn_dim, config.decoder_ffn_dim),
    )
    limits = dict(zip(PRUNED_KEYS, current, strict=True))
    for key, size in sizes.items():
        if size > limits[key]:
            raise ThydaError(f"student.model.{key} = {size}, but the teacher has only {limits[key]}")
    sizes = {**limits, **sizes}
    encoder = module.get_encoder()
    decoder = module.get_decoder()
    # Each encoder layer needs the one below it, and the output layer needs the decoder's last.
    decoder_indices = np.linspace(config.decoder_layers - 1, 0, sizes["decoder_layers"]).round().astype(int)
    encoder_layers = list(encoder.layers[: sizes["encoder_layers"]])
    decoder_layers = [decoder.layers[index] for index in sorted(decoder_indices.tolist())]
    if sizes["feed_forward"] < limits["feed_forward"]:
        layers = encoder_layers + decoder_layers
        for layer, activations in zip(layers, _record_activations(model, layers, pairs, seed), strict=True):
            _prune_units(layer, activations, sizes["feed_forward"])
        config.encoder_ffn_dim = config.decoder_ffn_dim = sizes["feed_forward"]
    encoder.layers = torch.nn.ModuleList(encoder_layers)
    decoder.layers = torch.nn.ModuleList(decoder_layers)
    config.encoder_layers = len(encoder_layers)
    config.decoder_layers = len(decoder_layers)
    model.record_provenance(step="prune", **sizes)


def _record_activations(
    model: Seq2SeqModel, layers: list[Any], pairs: ShardedDataset, seed: int
) -> list[Tensor]:
    """For each layer, the inputs of its second feed-forward matrix, [tokens, units]."""
    settings = TrainSettings(
        batch_tokens=CALIBRATION_BATCH_TOKENS, max_tokens=model.manifest.max_trained_tokens
    )
    streams = build_translation_streams(model.manifest.directions, pairs, {}, MixingConfig())
    recorded: dict[torch.nn.Module, list[Tensor]] = {layer.fc2: [] for layer in layers}
    hooks = [
        linear.register_forward_pre_hook(
            lambda module, inputs: recorded[module].append(inputs[0].flatten(0, 1))
        )
        for linear in recorded
    ]
    forward_pass = ForwardPass(model.module)
    for batch in BatchDataset(streams, model.sequence_encoder, settings, seed)[0][:CALIBRATION_BATCHES]:
        forward_pass.compute_states(copy_to_device(batch, model.device))
    for hook in hooks:
        hook.remove()
    return [torch.cat(parts) for parts in recorded.values()]


def _prune_units(layer: Any, activations: Tensor, unit_count: int) -> None:
    """Keep the units whose contribution to the output varies most. The others' means move into the bias."""
    up = layer.fc1
    down = layer.fc2
    deviation, mean = torch.std_mean(activations, 0)
    order = (deviation * down.weight.norm(dim=0)).argsort(descending=True, stable=True)
    kept = order[:unit_count]
    dropped = order[unit_count:]
    down.bias += down.weight[:, dropped] @ mean[dropped]
    up.weight.data = up.weight[kept]
    up.bias.data = up.bias[kept]
    down.weight.data = down.weight[:, kept]
    up.out_features = down.in_features = unit_count
