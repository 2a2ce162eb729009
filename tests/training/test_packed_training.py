"""The training step that a GPU runs on packed batches, tested on a CPU."""

from collections import Counter
from dataclasses import replace

import tiny_model
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import DataPosition
from thyda.datasets.packing import PackedBatchDataset
from thyda.datasets.streams import build_translation_streams
from thyda.training import train_step
from thyda.training.device_defaults import GPU_BATCH_TOKENS, apply_device_defaults

PACKED = {"packing": True, "batch_tokens": 384, "max_tokens": 64}


def test_a_step_never_reads_a_value_from_the_device(subwords, shards, tmp_path):
    class OperatorCounter(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            counts[operator.overloadpacket.__name__] += 1
            return operator(*args, **kwargs or {})

    model = tiny_model.create_model(subwords)
    counts = Counter()
    streams = build_translation_streams([tiny_model.IS_EN], shards["train"], {}, MixingConfig())
    dataset = PackedBatchDataset(
        streams, model.sequence_encoder, TrainSettings(**PACKED, averaging=5), seed=1
    )
    step = train_step.TrainStep(
        model, dataset.settings, tiny_model.create_context(tmp_path).distributed, seed=1
    )
    batches, _ = next(dataset.iterate_updates(DataPosition()))
    with OperatorCounter():
        step.run_update(batches, 1, 1e-3)
    assert counts["mm"] and not counts.keys() & {"_local_scalar_dense", "item", "nonzero", "is_nonzero"}


def test_compilation_is_bounded_and_matches_eager_mode(subwords, shards, tmp_path, monkeypatch):
    graphs = []

    def count_graph(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    def train(name, **machine):
        model = tiny_model.create_model(subwords, encoder_layers=3, decoder_layers=2)
        settings = {**PACKED, "dropout": 0, "updates": 4, "adam_epsilon": 1e-3}
        return tiny_model.flatten_weights(
            tiny_model.train_model(model, shards, tmp_path / name, machine=machine, **settings)
        )

    compile_with_backend = torch.compile
    monkeypatch.setattr(torch, "compile", lambda *a, **k: compile_with_backend(*a, **k, backend=count_graph))
    assert torch.allclose(train("compiled", compile=True), train("eager"), atol=1e-4)
    # The embedding, an encoder layer, a decoder layer, the final norm and the loss, each without a break.
    assert len(graphs) == 5


def test_packed_training_resumes_exactly(subwords, shards, tmp_path):
    def train(name, updates):
        model = tiny_model.create_model(subwords)
        return tiny_model.flatten_weights(
            tiny_model.train_model(model, shards, tmp_path / name, updates=updates, decay=0.5, **PACKED)
        )

    train("resumed", 6)
    assert torch.equal(train("resumed", 10), train("uninterrupted", 10))


def test_defaults_follow_the_device_on_which_a_run_began(tmp_path):
    cpu = tiny_model.create_context(tmp_path).distributed
    gpu = replace(cpu, device=torch.device("cuda"), world_size=4)
    settings = TrainSettings(warmup=7)
    on_cpu, on_gpu = (apply_device_defaults(settings, distributed, None) for distributed in (cpu, gpu))
    assert on_cpu == settings
    assert (on_gpu.batch_tokens, on_gpu.accumulate, on_gpu.packing) == (GPU_BATCH_TOKENS, 4, True)
    assert on_gpu.warmup == 7
    assert apply_device_defaults(settings, cpu, on_gpu.model_dump()).model_dump() == on_gpu.model_dump()
    assert apply_device_defaults(settings, gpu, on_cpu.model_dump()).model_dump() == on_cpu.model_dump()
    assert apply_device_defaults(TrainSettings(batch_tokens=320), gpu, None).batch_tokens == 320
