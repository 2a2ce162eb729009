"""The arithmetic of one update."""

import pytest
import tiny_model
import torch

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import IGNORE_INDEX, BatchDataset
from thyda.datasets.streams import build_translation_streams
from thyda.errors import ThydaError
from thyda.modeling import output_layer
from thyda.modeling.forward import copy_to_device
from thyda.training import loss, train_step
from thyda.training.memory import MemoryPlan
from thyda.training.metrics import read_metrics


@pytest.mark.parametrize("norm", ["pre", "post"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
def test_the_chunked_loss_matches_the_gradient_of_transformers(
    subwords, shards, monkeypatch, norm, dtype, tolerance
):
    monkeypatch.setattr(output_layer, "CHUNK_LOGITS", {"cpu": 1})
    model = tiny_model.create_model(subwords, norm=norm)
    model.module.eval().final_logits_bias.normal_()
    streams = build_translation_streams([tiny_model.IS_EN], shards["train"], {}, MixingConfig())
    batch = BatchDataset(
        streams, model.sequence_encoder, TrainSettings(batch_tokens=500, subword_dropout=0.2), 1
    )[0][0]
    assert batch.target_tokens > output_layer.MIN_CHUNK_ROWS
    source, decoder_input, labels = (torch.tensor(array, dtype=torch.long) for array in batch[:3])
    mask = source != model.module.config.pad_token_id
    logits = model.module(
        input_ids=source, attention_mask=mask, decoder_input_ids=decoder_input
    ).logits.flatten(0, 1)
    smoothed, unsmoothed = (
        torch.nn.functional.cross_entropy(
            logits, labels.flatten(), ignore_index=IGNORE_INDEX, label_smoothing=smoothing
        )
        for smoothing in (0.1, 0)
    )
    weights = [weight for weight in model.module.parameters() if weight.requires_grad]
    expected = torch.cat([gradient.flatten() for gradient in torch.autograd.grad(smoothed, weights)])

    objective = loss.Objective(model, 0.1, dtype)
    tensors = copy_to_device(batch, model.device)
    total = train_step.backpropagate(objective, tensors, torch.tensor(1 / batch.target_tokens))
    actual = torch.cat([weight.grad.flatten() for weight in weights])
    assert (actual - expected).norm() < tolerance * expected.norm()
    assert total.item() / batch.target_tokens == pytest.approx(unsmoothed.item(), rel=tolerance)


@pytest.mark.parametrize(("schedule", "last_update"), [("inverse_sqrt", 12), ("constant_then_decay", 15)])
def test_training_stops_on_a_plateau(subwords, shards, tmp_path, schedule, last_update):
    frozen = {"learning_rate": 1e-30, "updates": 1000, "validate_every": 4, "patience": 2}
    model = tiny_model.train_model(
        tiny_model.create_model(subwords), shards, tmp_path, schedule=schedule, **frozen
    )
    assert model.manifest.provenance[-1]["updates"] == read_metrics(tmp_path)[-1]["update"] == last_update


def test_the_averaged_weights_are_kept_when_they_validate_better(subwords, shards, tmp_path):
    noisy = {"schedule": "inverse_sqrt", "learning_rate": 0.3, "updates": 60, "warmup": 50}
    model = tiny_model.train_model(tiny_model.create_model(subwords), shards, tmp_path, averaging=10, **noisy)
    last = read_metrics(tmp_path)[-1]
    assert last["averaged_dev_loss"] < last["dev_loss"]
    assert model.manifest.provenance[-1]["dev_loss"] == round(last["averaged_dev_loss"], 4)


def test_dropout_starts_after_dropout_after_epochs(subwords, shards, tmp_path):
    def train(name, **settings):
        return tiny_model.flatten_weights(
            tiny_model.train_model(tiny_model.create_model(subwords), shards, tmp_path / name, **settings)
        )

    no_dropout = train("without", dropout=0)
    assert torch.equal(train("waiting", dropout=0.3, dropout_after_epochs=1), no_dropout)
    assert not torch.equal(train("at once", dropout=0.3), no_dropout)
    long = {"updates": 40, "dropout_after_epochs": 1}
    assert not torch.equal(train("later", dropout=0.3, **long), train("never", dropout=0, **long))


def test_a_non_finite_loss_stops_with_a_message(subwords, shards, tmp_path):
    with pytest.raises(ThydaError, match=r"not finite at update \d+.*lower learning_rate"):
        tiny_model.train_model(
            tiny_model.create_model(subwords), shards, tmp_path, learning_rate=1e30, optimizer="adamw"
        )


def test_gradient_checkpointing_and_microbatching_preserve_the_result(
    subwords, shards, tmp_path, monkeypatch
):
    def train(name, **machine):
        settings = {"dropout": 0, "updates": 3, "max_tokens": 32, "adam_epsilon": 1e-3}
        return tiny_model.flatten_weights(
            tiny_model.train_model(
                tiny_model.create_model(subwords), shards, tmp_path / name, machine=machine, **settings
            )
        )

    expected = train("plain")
    assert torch.allclose(train("checkpointed", gradient_checkpointing=True), expected, atol=1e-5)

    sizes = []

    def copy_or_raise_oom(batch, device):
        sizes.append(batch.padded_tokens)
        if batch.padded_tokens > 70:
            raise torch.OutOfMemoryError
        return copy_to_device(batch, device)

    monkeypatch.setattr(train_step, "copy_to_device", copy_or_raise_oom)
    assert torch.allclose(train("halved"), expected, atol=1e-4)
    assert sizes[0] > 70 > sizes[-1]


def test_the_microbatch_size_follows_the_available_memory(subwords, tmp_path):
    model = tiny_model.create_model(subwords, encoder_layers=6, decoder_layers=6)

    def create_plan(gigabytes):
        return MemoryPlan.from_model(
            model, TrainSettings(), tiny_model.create_context(tmp_path, memory_gb=gigabytes).distributed
        )

    assert create_plan(8).max_microbatch_tokens > 1000 > create_plan(0.03).max_microbatch_tokens
    assert [create_plan(size).gradient_checkpointing for size in (8, 0.03, 0.01)] == [False, False, True]
    with pytest.raises(ThydaError, match="needs about"):
        create_plan(0.001)
