"""GPU-only code: compiled kernels, CUDA graphs, bfloat16, and resuming on another device."""

import pytest
import tiny_model
import torch
import toy_corpus

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import DataPosition
from thyda.datasets.packing import PackedBatchDataset
from thyda.datasets.streams import build_translation_streams
from thyda.inference.engine import DecodingOptions
from thyda.modeling.torch_engine import create_generator
from thyda.training.metrics import read_metrics
from thyda.training.train_step import TrainStep

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
SETTINGS = {"packing": True, "batch_tokens": 1024, "max_tokens": 64, "dropout": 0}
MODEL_CONFIG = {"width": 128, "heads": 2, "quick_start": True}


def train(subwords, shards, directory, machine, **settings):
    model = tiny_model.create_model(subwords, **MODEL_CONFIG)
    return tiny_model.train_model(model, shards, directory, machine=machine, **SETTINGS, **settings)


@pytest.mark.parametrize("should_compile", [False, True])
def test_the_gpu_validation_loss_matches_the_cpu(subwords, shards, tmp_path, should_compile):
    train(subwords, shards, tmp_path / "cpu", {"device": "cpu"}, updates=20)
    train(subwords, shards, tmp_path / "cuda", {"device": "cuda", "compile": should_compile}, updates=20)
    expected, actual = (read_metrics(tmp_path / name)[-1]["dev_loss"] for name in ("cpu", "cuda"))
    assert actual == pytest.approx(expected, rel=0.1)


def test_a_step_does_not_synchronize(subwords, shards, tmp_path):
    model = tiny_model.create_model(subwords, **MODEL_CONFIG)
    settings = TrainSettings(**SETTINGS, averaging=5)
    streams = build_translation_streams([tiny_model.IS_EN], shards["train"], {}, MixingConfig())
    batches, _ = next(
        PackedBatchDataset(streams, model.sequence_encoder, settings, 1).iterate_updates(DataPosition())
    )
    train_step = TrainStep(
        model, settings, tiny_model.create_context(tmp_path, device="cuda", compile=False).distributed, 1
    )
    first = train_step.run_update(batches, 1, 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = train_step.run_update(batches, 2, 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert second[0] < first[0]


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")], ids="-".join)
def test_a_run_resumes_on_another_device(subwords, shards, tmp_path, devices, capsys):
    for device, updates in zip(devices, (6, 12), strict=True):
        train(subwords, shards, tmp_path, {"device": device, "compile": False}, updates=updates, decay=0.5)
    assert "resuming at update 3" in capsys.readouterr().err


def test_gpu_translations_match_the_cpu(subwords, shards, tmp_path):
    model = train(subwords, shards, tmp_path, {"device": "cuda", "compile": False}, updates=200)
    sentences = [icelandic for _, icelandic in toy_corpus.DEV]

    def translate(device, search):
        model.module.to(device)
        return create_generator(model).translate(sentences, tiny_model.IS_EN, search)

    for search in (DecodingOptions(1), DecodingOptions(4), DecodingOptions(4, block_repeats=True)):
        pairs = zip(translate("cuda", search), translate("cpu", search), strict=True)
        assert sum(actual == expected for actual, expected in pairs) >= 0.9 * len(sentences)
