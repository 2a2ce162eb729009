"""Tiny models, and short runs of the real training loop."""

import torch

from thyda.config.model import ModelConfig
from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.devices import MachineConfig
from thyda.modeling import initialization
from thyda.recipe.training_tasks import train_translation
from thyda.text.codec import Direction
from thyda.training.distributed import DistributedContext
from thyda.training.trainer import TrainingContext

IS_EN = Direction("is", "en")
MODEL_CONFIG = {"encoder_layers": 1, "decoder_layers": 1, "width": 32, "feed_forward": 80, "positions": 64}
SETTINGS = {
    "updates": 12,
    "batch_tokens": 200,
    "accumulate": 2,
    "warmup": 2,
    "dropout_after_epochs": 0,
    "validate_sentences": 0,
}


def create_model(subwords, **overrides):
    return initialization.create_model(
        ModelConfig(**{**MODEL_CONFIG, "quick_start": False, **overrides}),
        subwords,
        {"en": [], "is": []},
        seed=1,
    )


def create_context(directory, **machine):
    return TrainingContext(
        "test",
        directory,
        directory,
        DistributedContext.initialise(MachineConfig(**{"device": "cpu", **machine})),
        seed=1,
    )


def train_model(model, shards, directory, *, mixing=None, machine=None, directions=(IS_EN,), **settings):
    synthetic = {"en": shards["synthetic"]} if mixing else {}
    settings = TrainSettings.parse({**SETTINGS, **settings})
    data = (shards["train"], synthetic, shards["dev"])
    train_translation(
        model,
        directions,
        *data,
        settings,
        mixing or MixingConfig(),
        create_context(directory, **machine or {}),
    )
    return model


def flatten_weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.module.parameters()])
