"""Sentence embeddings from a pretrained encoder such as LaBSE."""

import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from thyda.devices import MachineConfig
from thyda.errors import ThydaError
from thyda.inference.length_batching import batch_by_length
from thyda.modeling.seq2seq import load_module
from thyda.text.similarity import Embeddings
from thyda.training.distributed import DistributedContext
from thyda.training.memory import release_freed_memory
from thyda.training.sentence_layout import Dense, locate_sentence_encoder

# Includes padding. Larger batches have more of it, and are no faster on a CPU.
BATCH_TOKENS = {"cpu": 512, "cuda": 32_768}
# From padded ids and their mask, each [sentence, token], to states [sentence, token, width].
Backend = Callable[[Tensor, Tensor], Tensor]


class SentenceEncoder:
    """Runs in float16 on a GPU and in int8 on a CPU, or in float32 without `machine.mixed_precision`."""

    def __init__(self, model: str | Path, machine: MachineConfig) -> None:
        self._device = DistributedContext.initialise(machine).device
        self._layout = layout = locate_sentence_encoder(model)
        module = load_module(layout.transformer, transformers.AutoModel, add_pooling_layer=False).eval()
        self._tokenizer = _load_tokenizer(layout.transformer, module.config.vocab_size)
        positions = module.embeddings.position_embeddings
        # XLM-R's positions start after its padding index.
        position_count = positions.num_embeddings - (positions.padding_idx or -1) - 1
        self._max_tokens = min(layout.max_tokens or self._tokenizer.model_max_length, position_count)
        self._head, self.width = _load_head(layout.dense_layers, module.config.hidden_size)
        self._head.to(self._device)
        if self._device.type == "cpu" and machine.mixed_precision and find_spec("ctranslate2"):
            self._backend = _build_int8_backend(module, torch.get_num_threads())
        else:
            is_half = self._device.type == "cuda" and machine.mixed_precision
            self._backend = _build_torch_backend(module.to(self._device, torch.half if is_half else None))
        del module
        release_freed_memory()

    @torch.inference_mode()
    def embed_sentences(self, sentences: Sequence[str]) -> Embeddings:
        """A unit vector for each sentence. Tokens beyond the model's limit are ignored."""
        rows = {sentence: row for row, sentence in enumerate(dict.fromkeys(sentences))}
        embeddings = np.empty((len(rows), self.width), np.float32)
        if not rows:
            return embeddings
        texts = [(self._layout.prompt + sentence).strip() for sentence in rows]
        texts = [text.lower() for text in texts] if self._layout.lowercase else texts
        ids = self._tokenizer(texts, truncation=True, max_length=self._max_tokens)["input_ids"]
        for batch in batch_by_length(list(map(len, ids)), BATCH_TOKENS[self._device.type]):
            embeddings[batch] = self._embed_batch([ids[row] for row in batch]).cpu().numpy()
        return embeddings[[rows[sentence] for sentence in sentences]]

    def _embed_batch(self, ids: list[list[int]]) -> Tensor:
        lengths = torch.tensor(list(map(len, ids)), device=self._device)[:, None]
        longest = max(map(len, ids))
        padding = [self._tokenizer.pad_token_id]
        padded = torch.tensor([row + padding * (longest - len(row)) for row in ids], device=self._device)
        mask = torch.arange(longest, device=self._device) < lengths
        states = self._backend(padded, mask).float()
        if self._layout.pooling == "cls":
            pooled = states[:, 0]
        else:
            pooled = states.masked_fill(~mask[..., None], 0).sum(1) / lengths
        return nn.functional.normalize(self._head(pooled))


def _load_tokenizer(directory: Path, vocabulary_size: int) -> Any:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    except Exception as error:  # The exception type depends on the tokenizer class.
        reason = str(error).partition("\n")[0]
        raise ThydaError(f"cannot load the tokenizer in {directory}: {reason}") from None
    # Without its files, transformers builds a tokenizer of special tokens alone.
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= vocabulary_size:
        raise ThydaError(
            f"the tokenizer in {directory} has {len(tokenizer):,} tokens, "
            f"but the model's vocab_size is {vocabulary_size:,}"
        )
    return tokenizer


def _load_head(layers: Sequence[Dense], width: int) -> tuple[nn.Sequential, int]:
    """The Dense modules that follow pooling, and the width of their output."""
    head = nn.Sequential()
    for dense in layers:
        try:
            if (path := dense.directory / "model.safetensors").exists():
                weights = safetensors.torch.load_file(path)
            else:
                weights = torch.load(dense.directory / "pytorch_model.bin", "cpu", weights_only=True)
            linear = nn.Linear(width, len(weights["linear.weight"]), bias="linear.bias" in weights)
            linear.load_state_dict({key.removeprefix("linear."): value for key, value in weights.items()})
        except Exception as error:  # The exception type depends on the file format.
            reason = " ".join(str(error).split())
            raise ThydaError(f"cannot load the weights in {dense.directory}: {reason}") from None
        head.extend([linear, getattr(nn, dense.activation)()])
        width = linear.out_features
    return head, width


def _build_torch_backend(module: Any) -> Backend:
    return lambda ids, mask: module(input_ids=ids, attention_mask=mask).last_hidden_state


def _build_int8_backend(module: Any, threads: int) -> Backend:
    """Quantisation overwrites the weights of `module`."""
    import ctranslate2
    from ctranslate2.converters.transformers import XLMRobertaLoader

    # The two families differ only in the positions' offset, and this loader does not require a pooler.
    positions = module.embeddings.position_embeddings
    positions.padding_idx = positions.padding_idx or 0
    spec = XLMRobertaLoader().get_model_spec(SimpleNamespace(config=module.config, roberta=module))
    # The input is token ids, so the token strings are unused.
    spec.register_vocabulary(list(map(str, range(module.config.vocab_size))))
    spec.config.unk_token = "0"
    spec.config.layer_norm_epsilon = module.config.layer_norm_eps
    spec.validate()
    spec.optimize("int8")
    with tempfile.TemporaryDirectory() as directory:
        spec.save(directory)
        encoder = ctranslate2.Encoder(directory, compute_type="int8", intra_threads=threads)

    def compute_states(ids: Tensor, mask: Tensor) -> Tensor:
        output = encoder.forward_batch(
            [row[is_real].tolist() for row, is_real in zip(ids, mask, strict=True)]
        )
        return torch.from_numpy(np.array(output.last_hidden_state))

    return compute_states


def check_sentence_encoder(model: str | Path) -> None:
    """Download `model` if it is a hub name, and raise ThydaError if it cannot be loaded."""
    SentenceEncoder(model, MachineConfig(device="cpu", mixed_precision=False))
