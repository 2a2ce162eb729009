"""Creating and initializing new models."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from thyda.config.model import ModelConfig
from thyda.datasets.subword_training import Texts, create_vocabulary, iterate_sentences
from thyda.model.manifest import Manifest
from thyda.modeling.copy_circuit import initialise_copy_circuit
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.text.formats import format_language_tag
from thyda.text.special_tokens import END, PAD
from thyda.text.subwords import SubwordTokenizer
from thyda.text.vocabulary import Vocabulary

# With full-scale tied embeddings, a new decoder predicts its own input, which slows early training.
EMBEDDING_SCALE = 0.4
FREQUENCY_SAMPLE_SIZE = 10_000


def create_model(
    model_config: ModelConfig,
    subwords: SubwordTokenizer,
    texts: Texts,
    seed: int,
    pretokenized: bool = False,
    sequence_format: str | None = None,
    languages: Sequence[str] | None = None,
) -> Seq2SeqModel:
    """A new model with tied embeddings, and a language tag for each of `languages` (default: `texts`)."""
    sequence_format = sequence_format or ("thyda" if model_config.norm == "pre" else "marian-tagged")
    language_tags = {
        language: format_language_tag(sequence_format, language) for language in languages or texts
    }
    vocabulary = create_vocabulary(subwords, sequence_format, list(language_tags))
    manifest = Manifest(sequence_format, language_tags, model_config.positions, pretokenized)
    torch.manual_seed(seed)
    module = _create_module(model_config, vocabulary)
    _initialise_weights(module, model_config)
    if model_config.quick_start:
        _apply_quick_start(module, model_config, compute_log_frequencies(manifest, vocabulary, texts))
    model = Seq2SeqModel(module, vocabulary, manifest)
    checksum = hashlib.sha256(subwords.model).hexdigest()[:16]
    model.record_provenance(step="initialise", shape=model_config.model_dump(), subwords=checksum, seed=seed)
    return model


def _create_module(model_config: ModelConfig, vocabulary: Vocabulary) -> Any:
    sizes = {
        "vocab_size": len(vocabulary.tokens),
        "d_model": model_config.width,
        "encoder_layers": model_config.encoder_layers,
        "decoder_layers": model_config.decoder_layers,
        "encoder_ffn_dim": model_config.feed_forward,
        "decoder_ffn_dim": model_config.feed_forward,
        "encoder_attention_heads": model_config.heads,
        "decoder_attention_heads": model_config.heads,
        "max_position_embeddings": model_config.positions,
        "activation_function": "relu",
        "scale_embedding": True,
        "pad_token_id": vocabulary.token_to_id[PAD],
        "eos_token_id": vocabulary.token_to_id[END],
        "forced_eos_token_id": None,
    }
    if model_config.norm == "pre":
        module = transformers.MBartForConditionalGeneration(transformers.MBartConfig(**sizes))
    else:
        config = transformers.MarianConfig(**sizes, decoder_start_token_id=vocabulary.token_to_id[PAD])
        module = transformers.MarianMTModel(config)
    return module


@torch.no_grad()
def _initialise_weights(module: Any, model_config: ModelConfig) -> None:
    """fairseq's initialization. transformers' fixed standard deviation of 0.02 suits only wide models."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.xavier_uniform_(layer.weight)
    module.get_input_embeddings().weight.normal_(std=model_config.width**-0.5)
    for positions in _get_learned_positions(module):
        positions.copy_(_compute_sinusoids(*positions.shape))


@torch.no_grad()
def _apply_quick_start(module: Any, model_config: ModelConfig, log_frequencies: Tensor) -> None:
    """Initialize the output to unigram frequencies, with a bias towards tokens in the source."""
    module.final_logits_bias[0] = log_frequencies - log_frequencies.mean()
    for name, weight in module.named_parameters():
        if name.endswith(("out_proj.weight", "fc2.weight")):
            weight.zero_()
    if model_config.copying_start:
        initialise_copy_circuit(module, model_config)
        return
    # With out_proj inverting v_proj, attention copies at once, so alignments are learned sooner.
    for layer in module.get_decoder().layers:
        values = torch.nn.init.orthogonal_(layer.encoder_attn.v_proj.weight)
        layer.encoder_attn.out_proj.weight.copy_(values.T)
    # Fixed positions cannot be scaled with the embeddings, and would dominate them.
    if model_config.norm == "pre":
        for table in (module.get_input_embeddings().weight, *_get_learned_positions(module)):
            table *= EMBEDDING_SCALE


def _get_learned_positions(module: Any) -> list[Tensor]:
    tables = (stack.embed_positions.weight for stack in (module.get_encoder(), module.get_decoder()))
    return [table for table in tables if table.requires_grad]


def compute_log_frequencies(manifest: Manifest, vocabulary: Vocabulary, texts: Texts) -> Tensor:
    sequence_encoder = manifest.create_sequence_encoder(vocabulary)
    sentences = iterate_sentences(texts, FREQUENCY_SAMPLE_SIZE)
    ids = vocabulary.to_ids(
        token
        for language, text in sentences
        for token in (*sequence_encoder.tokenize_target(text, language), END)
    )
    return torch.bincount(torch.tensor(ids, dtype=torch.long), minlength=len(vocabulary.tokens)).log1p()


def _compute_sinusoids(positions: int, width: int) -> Tensor:
    frequencies = torch.exp(torch.arange(width // 2) * (-2 * math.log(10_000) / width))
    angles = torch.arange(positions)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)
