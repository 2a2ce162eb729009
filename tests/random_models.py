"""Tiny English-Icelandic models with random weights, in each layout that Thyda trains."""

from dataclasses import replace

import tiny_model
import torch
import transformers

from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.text.codec import Direction

DIRECTIONS = [Direction("en", "is"), Direction("is", "en")]


def save_random_model(subwords, directory, model_type, sequence_format="t5"):
    """The default `sequence_format` starts the source with the target language's tag."""
    seq2seq = tiny_model.create_model(
        subwords, norm="post" if model_type == "marian" else "pre", decoder_layers=2
    )
    module = seq2seq.module
    manifest = replace(seq2seq.manifest, directions=DIRECTIONS)
    if model_type != "marian":
        manifest = replace(manifest, sequence_format=sequence_format)
    if model_type == "bart":
        sizes = {key: value for key, value in module.config.to_dict().items() if key != "model_type"}
        config = transformers.BartConfig(**sizes | {"activation_function": "gelu", "scale_embedding": False})
        module = transformers.BartForConditionalGeneration(config)
    # Randomize biases and norms too, so that tests detect any two swapped tensors.
    for tensor in (*module.parameters(), module.final_logits_bias):
        tensor.data += 0.1 * torch.randn_like(tensor)
    Seq2SeqModel(module, seq2seq.vocabulary, manifest).save(directory)
    return directory
