"""Assigning parameters to optimizers and learning-rate groups."""

from collections import defaultdict
from typing import Any

import torch
from torch.nn import Parameter

from thyda.config.training import TrainSettings
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.training.optim.muon import Muon

# The learning-rate factor of biases and norms with Muon. At the full rate, feed-forward units die.
VECTOR_RATE_FACTOR = 0.25


def get_freezable_parameters(model: Seq2SeqModel) -> dict[str, list[Parameter]]:
    """The trainable parameters of each part that `train.freeze` can name."""
    table = model.module.get_input_embeddings().weight
    encoder = [weight for weight in model.module.get_encoder().parameters() if weight is not table]
    return {"embeddings": [table], "encoder": [weight for weight in encoder if weight.requires_grad]}


def build_optimizers(
    model: Seq2SeqModel, weights: list[Parameter], settings: TrainSettings, muon_dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Each group's `rate_factor` multiplies the schedule's learning rate."""
    linear_ids = {id(layer.weight) for layer in model.module.modules() if isinstance(layer, torch.nn.Linear)}
    linear_ids.discard(id(model.output_weight))
    matrices = [weight for weight in weights if id(weight) in linear_ids]
    tables = [weight for weight in weights if weight.ndim == 2 and id(weight) not in linear_ids]
    vectors = [weight for weight in weights if weight.ndim < 2]
    encoder_factors = dict.fromkeys(
        map(id, get_freezable_parameters(model)["encoder"]), settings.encoder_rate or 1
    )

    def build_groups(
        parameters: list[Parameter], weight_decay: float, factor: float = 1
    ) -> list[dict[str, Any]]:
        by_factor = defaultdict(list)
        for weight in parameters:
            by_factor[factor * encoder_factors.get(id(weight), 1)].append(weight)
        return [
            {"params": group, "weight_decay": weight_decay, "rate_factor": rate_factor}
            for rate_factor, group in by_factor.items()
        ]

    decay = settings.weight_decay
    optimizers: list[torch.optim.Optimizer] = []
    if settings.optimizer == "muon":
        optimizers.append(Muon(build_groups(matrices, decay), muon_dtype))
        groups = build_groups(tables, decay, settings.embedding_rate) + build_groups(
            vectors, 0.0, VECTOR_RATE_FACTOR
        )
    else:
        groups = build_groups([*matrices, *tables], decay) + build_groups(vectors, 0.0)
    adam = torch.optim.AdamW(groups, betas=settings.adam_betas, eps=settings.adam_epsilon, fused=True)
    return [*optimizers, adam]
