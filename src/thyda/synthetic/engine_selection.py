"""Choosing between CTranslate2 and the PyTorch engine for a stage. Torch is imported only if it is needed."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from thyda.devices import MachineConfig
from thyda.inference.generator import SequenceGenerator
from thyda.model.manifest import ENGINE_DIRECTORY, TRANSFORMERS_FILE

if TYPE_CHECKING:
    from thyda.modeling.seq2seq import Seq2SeqModel
    from thyda.translation.translator import Translator

# Returns a generator whose sampling is determined by the seed, or an unseeded one for None.
GeneratorLoader = Callable[[int | None], SequenceGenerator]


def create_loader(model: Path, machine: MachineConfig, trainable: Path | None = None) -> GeneratorLoader:
    """A loader of the PyTorch engine on a GPU and CTranslate2 on a CPU, if the weights for it exist.

    `trainable` is the directory that `model` was exported from, if `model` has only CTranslate2 weights.
    """
    candidates = (path for path in (model, trainable) if path and (path / TRANSFORMERS_FILE).exists())
    weights = next(candidates, None)
    is_exported = (model / ENGINE_DIRECTORY).exists()

    @cache
    def load_torch_model() -> "Seq2SeqModel | None":
        if is_exported and (machine.device == "cpu" or not weights or not find_spec("transformers")):
            return None
        from thyda.modeling.seq2seq import Seq2SeqModel
        from thyda.training.distributed import DistributedContext

        device = DistributedContext.initialise(machine).device
        if is_exported and device.type == "cpu":
            return None
        seq2seq = Seq2SeqModel.load(weights or model)
        seq2seq.module.to(device)
        return seq2seq

    def load_generator(seed: int | None) -> SequenceGenerator:
        if not (seq2seq := load_torch_model()):
            return SequenceGenerator.load(model, machine.device, machine.threads, seed)
        from thyda.modeling.torch_engine import create_generator

        return create_generator(seq2seq, seed, machine.mixed_precision)

    return load_generator


def create_translator(model: Path, machine: MachineConfig, beam: int, trainable: Path | None) -> "Translator":
    """A `Translator` that falls back to the PyTorch engine on a GPU that CTranslate2 cannot use."""
    import ctranslate2

    from thyda.inference.cuda import UnusableGpuError
    from thyda.translation.translator import Translator

    class FallbackTranslator(Translator):
        def load_generator(self, directory: Path) -> SequenceGenerator:
            try:
                return super().load_generator(directory)
            except UnusableGpuError:
                return create_loader(directory, machine, trainable)(None)

    has_gpu = machine.device == "auto" and ctranslate2.get_cuda_device_count()
    return FallbackTranslator(
        model, beam=beam, device="cuda" if has_gpu else machine.device, threads=machine.threads
    )
