"""Device selection, with a stub in place of CTranslate2's CUDA translator."""

import shutil
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import ctranslate2
import pytest
import torch
from fake_engines import TINY_MODEL_DIRECTORY

from thyda import ThydaError, Translator
from thyda.devices import MachineConfig
from thyda.inference import cuda
from thyda.inference.ctranslate2_engine import BATCH_TOKENS, CTranslate2Engine, report_cpu_fallback
from thyda.model.manifest import Manifest
from thyda.modeling.torch_engine import TorchEngine
from thyda.synthetic.engine_selection import create_translator
from thyda.training import distributed

MISSING_CUBLAS = "Library libcublas.so.12 is not found or cannot be loaded"
PASCAL_TYPES = {"float32", "int8", "int8_float32"}
TURING_TYPES = {*PASCAL_TYPES, "float16", "int8_float16"}
AMPERE_TYPES = {*TURING_TYPES, "bfloat16", "int8_bfloat16"}


@pytest.fixture
def gpu(monkeypatch):
    """`failure` is None, "load" or "translate"."""
    state = SimpleNamespace(count=1, failure=None, compute_type=None, supported=AMPERE_TYPES)
    real_translator = ctranslate2.Translator

    def raise_missing_cublas(*args, **options):
        raise RuntimeError(MISSING_CUBLAS)

    def create_stub(path, device, compute_type, **options):
        if device == "cuda":
            state.compute_type = compute_type
            if state.failure == "load":
                raise RuntimeError("CUDA failed with error out of memory")
            if state.failure == "translate":
                return SimpleNamespace(translate_batch=raise_missing_cublas)
        return real_translator(path, "cpu", **options)

    monkeypatch.setattr(ctranslate2, "Translator", create_stub)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: state.count)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda device: state.supported)
    report_cpu_fallback.cache_clear()
    return state


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_gpu_that_passes_the_trial_is_used(gpu, device, capsys, tmp_path):
    model = shutil.copytree(TINY_MODEL_DIRECTORY, tmp_path / "model")
    replace(Manifest.load(model), provenance=[{"step": "export", "quantization": "int8"}]).save(model)
    engine = CTranslate2Engine(model, device, threads=2)
    assert (engine.batch_tokens, engine.worker_count, gpu.compute_type) == (
        BATCH_TOKENS["cuda"],
        1,
        "int8_float16",
    )
    assert not capsys.readouterr().err


@pytest.mark.parametrize("failure", ["load", "translate"])
def test_auto_falls_back_to_the_cpu_with_one_notice(gpu, failure, capsys):
    gpu.failure = failure
    engine = CTranslate2Engine(TINY_MODEL_DIRECTORY, threads=2)
    assert (engine.batch_tokens, engine.worker_count) == (BATCH_TOKENS["cpu"], 2)
    assert Translator(TINY_MODEL_DIRECTORY).translate("Takk fyrir.", "is")
    (line,) = capsys.readouterr().err.splitlines()
    assert "on the CPU" in line and "gpu extra" in line


def test_auto_without_a_gpu_prints_nothing(gpu, capsys):
    gpu.count = 0
    assert CTranslate2Engine(TINY_MODEL_DIRECTORY).batch_tokens == BATCH_TOKENS["cpu"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("count", "failure", "reason"),
    [(0, None, "finds no GPU"), (1, "load", "out of memory"), (1, "translate", MISSING_CUBLAS)],
)
def test_cuda_fails_at_loading_and_names_the_extra(gpu, count, failure, reason):
    gpu.count = count
    gpu.failure = failure
    with pytest.raises(ThydaError, match=f"{reason}.*gpu extra"):
        Translator(TINY_MODEL_DIRECTORY, device="cuda").load()


@pytest.mark.parametrize(
    ("sequence_format", "quantization", "supported", "expected"),
    [
        ("thyda", "int8", PASCAL_TYPES, "int8_float32"),
        ("thyda", "int8", {"float32", "float16"}, "float16"),
        ("thyda", "float16", AMPERE_TYPES, "float16"),
        ("thyda", "float32", AMPERE_TYPES, "float32"),
        ("t5", "int8", AMPERE_TYPES, "int8_bfloat16"),
        ("t5-prefixed", "float16", TURING_TYPES, "float32"),
    ],
)
def test_the_compute_type_follows_the_export_and_the_gpu(
    gpu, sequence_format, quantization, supported, expected
):
    gpu.supported = supported
    manifest = Manifest(
        sequence_format, {}, 64, provenance=[{"step": "export", "quantization": quantization}]
    )
    assert cuda.choose_compute_type(manifest) == expected


def test_cublas_is_preloaded_from_the_nvidia_package(monkeypatch, tmp_path):
    loaded = []
    monkeypatch.setattr(
        cuda, "find_spec", lambda name: SimpleNamespace(submodule_search_locations=[tmp_path])
    )
    monkeypatch.setattr(cuda.ctypes, "CDLL", lambda path, mode: loaded.append(path))
    cuda.preload_cublas.__wrapped__()
    assert loaded == [str(tmp_path / name) for name in cuda.CUBLAS_LIBRARIES]


def test_scoring_uses_the_pytorch_engine_on_a_gpu_that_only_pytorch_can_use(gpu, monkeypatch):
    gpu.failure = "translate"
    monkeypatch.setattr(
        distributed.DistributedContext,
        "initialise",
        lambda machine: SimpleNamespace(device=torch.device("meta")),
    )
    monkeypatch.setattr(torch.nn.Module, "to", lambda module, device: module)
    translator = create_translator(TINY_MODEL_DIRECTORY, MachineConfig(), beam=1, trainable=None)
    assert isinstance(translator.load_generator(TINY_MODEL_DIRECTORY).engine, TorchEngine)


def test_pytorch_uses_a_gpu_only_after_a_trial_computation(monkeypatch, capsys):
    def fail_trial():
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")

    monkeypatch.setattr(distributed, "run_trial_computation", fail_trial)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(distributed, "_select_device", cache(distributed._select_device.__wrapped__))
    contexts = [distributed.DistributedContext.initialise(MachineConfig()) for _ in range(2)]
    assert [context.device.type for context in contexts] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count("no kernel image") == 1
    with pytest.raises(ThydaError, match=r"the GPU is unusable: CUDA error: no kernel image is available$"):
        distributed.DistributedContext.initialise(MachineConfig(device="cuda"))
