"""A transformers model with its vocabulary and manifest."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor

from thyda.errors import ThydaError
from thyda.model.compaction import is_compact
from thyda.model.manifest import TRANSFORMERS_FILE, Manifest
from thyda.modeling.dequantization import load_quantized_module
from thyda.modeling.families import ModelFamily, get_family
from thyda.modeling.tokenizer_files import write_tokenizer_files
from thyda.text.codec import SequenceEncoder
from thyda.text.special_tokens import END, PAD
from thyda.text.vocabulary import Vocabulary

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass
class Seq2SeqModel:
    module: Any  # One of transformers' sequence-to-sequence classes.
    vocabulary: Vocabulary
    manifest: Manifest

    def __post_init__(self) -> None:
        token_to_id = self.vocabulary.token_to_id
        config = self.module.config
        config.pad_token_id = token_to_id[PAD]
        config.eos_token_id = token_to_id[END]
        # A published checkpoint's own search settings and forced tokens would override Thyda's.
        self.module.generation_config = transformers.GenerationConfig(
            pad_token_id=token_to_id[PAD],
            eos_token_id=token_to_id[END],
            decoder_start_token_id=token_to_id[PAD],
        )
        if self.family.has_zero_start_embedding:
            # The start embedding must match the zero vector from which CTranslate2 starts this decoder.
            self.module.get_input_embeddings().weight.data[token_to_id[PAD]] = 0
            config.decoder_start_token_id = token_to_id[PAD]
        if self.family.has_fixed_positions:
            # `from_pretrained` makes them trainable, but `save_pretrained` omits them.
            for stack in (self.module.get_encoder(), self.module.get_decoder()):
                stack.embed_positions.requires_grad_(False)

    @property
    def sequence_encoder(self) -> SequenceEncoder:
        return self.manifest.create_sequence_encoder(self.vocabulary)

    @property
    def family(self) -> ModelFamily:
        return get_family(self.module.config.model_type)

    @property
    def device(self) -> torch.device:
        return torch.device(self.module.device)

    @property
    def output_weight(self) -> Tensor:
        weight: Tensor = self.module.get_output_embeddings().weight
        return weight

    @property
    def output_bias(self) -> Tensor | None:
        bias: Tensor | None = getattr(self.module, "final_logits_bias", None)
        return bias[0] if bias is not None and bias.any() else None

    def record_provenance(self, **step: Any) -> None:
        self.manifest = replace(self.manifest, provenance=[*self.manifest.provenance, step], scores={})

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._set_generation_config()
        self.module.save_pretrained(directory)
        self.vocabulary.save(directory)
        # Users of plain transformers add the task prefix themselves.
        write_tokenizer_files(
            directory, replace(self.sequence_encoder, prefixes={}), self.manifest.directions
        )
        self.manifest.save(directory)

    def _set_generation_config(self) -> None:
        """Let plain transformers start the decoder as Thyda does, for the first direction."""
        if self.manifest.directions:
            start, *forced = self.vocabulary.to_ids(
                self.sequence_encoder.build_decoder_prefix(self.manifest.directions[0])
            )
            self.module.generation_config.decoder_start_token_id = start
            self.module.generation_config.forced_bos_token_id = forced[0] if forced else None
            self.module.generation_config.max_length = self.manifest.positions

    @classmethod
    def load(cls, directory: Path) -> Self:
        manifest = Manifest.load(directory)
        if not (directory / TRANSFORMERS_FILE).exists():
            raise ThydaError(f"{directory} has only CTranslate2 weights, which cannot be trained or exported")
        return cls(load_module(directory), Vocabulary.load(directory), manifest)


def load_module(directory: Path, model_class: Any = None, **options: Any) -> Any:
    if is_compact(directory):
        return load_quantized_module(directory)
    try:
        module, report = (model_class or transformers.AutoModelForSeq2SeqLM).from_pretrained(
            directory,
            dtype=torch.float32,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # The exception type depends on the file format.
        raise ThydaError(f"cannot load the weights in {directory}: {str(error).splitlines()[0]}") from None
    if missing := sorted(key for key in report["missing_keys"] if "embed_positions" not in key):
        raise ThydaError(f"the weights in {directory} lack {len(missing)} tensors, such as {missing[0]}")
    # The weights are views of a memory-mapped file, all of which would stay resident after trimming.
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.data = tensor.data.clone()
    return module
