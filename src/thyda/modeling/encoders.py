"""Translation models that start from a pretrained encoder such as LaBSE or XLM-R.

BART has BERT's layers, so transformers and CTranslate2 need no new architecture for the result. The decoder
is initialized as a copy of the encoder's lower layers.
"""

import math
from pathlib import Path
from typing import Any

import torch
import transformers
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from torch import Tensor

from thyda.config.model import VocabularyAdaptationConfig
from thyda.datasets.subword_training import Texts
from thyda.errors import ThydaError
from thyda.modeling.embedding_tables import select_rows
from thyda.modeling.families import get_family
from thyda.modeling.initialization import compute_log_frequencies
from thyda.modeling.seq2seq import Seq2SeqModel, load_module
from thyda.text.pretokens import JOINER
from thyda.text.special_tokens import END, MASK, PAD, UNKNOWN
from thyda.text.subwords import WORD_START, SubwordTokenizer
from thyda.text.vocabulary import Vocabulary
from thyda.text.wordpiece import BYTE_PIECES, WordPiece, is_punctuation

START = "<s>"
DEFAULT_DECODER_LAYERS = 2
# BART's position tables start with this many unused rows, as XLM-R's does.
POSITION_OFFSET = 2
# A decoder layer's cross-attention starts as the self-attention of an encoder layer this much higher,
# with flatter attention and a smaller output, so that the layer first computes nearly what it did.
CROSS_ATTENTION_SHIFT = 3
CROSS_QUERY_SCALE = 0.3
CROSS_OUTPUT_SCALE = 0.1
# The initial logits are FREQUENCY_WEIGHT * log unigram frequency, plus a term with this deviation.
FREQUENCY_WEIGHT = 0.8
LOGIT_DEVIATION = 0.85
# Tokens initialized from one embedding differ by noise with this fraction of the table's deviation.
VARIANT_NOISE = 0.3


@torch.no_grad()
def build_translation_module(directory: Path, settings: VocabularyAdaptationConfig) -> Any:
    """A BART model with the encoder's whole vocabulary, in its order."""
    encoder = load_module(directory, transformers.AutoModel, add_pooling_layer=False)
    source = encoder.config
    layers = encoder.encoder.layer
    embeddings = encoder.embeddings
    encoder_layers = settings.encoder_layers or len(layers)
    decoder_layers = settings.decoder_layers or min(DEFAULT_DECODER_LAYERS, len(layers))
    for key, count in (("encoder_layers", encoder_layers), ("decoder_layers", decoder_layers)):
        if count > len(layers):
            raise ThydaError(f"adapt.{key} = {count}, but the pretrained encoder has {len(layers)} layers")
    positions = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
    if not get_family(source.model_type).has_position_offset:
        positions = torch.cat([positions[:POSITION_OFFSET], positions])
    config = transformers.BartConfig(
        # A placeholder that is replaced below, to avoid sampling half a million random rows.
        vocab_size=8,
        d_model=source.hidden_size,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        encoder_ffn_dim=source.intermediate_size,
        decoder_ffn_dim=source.intermediate_size,
        encoder_attention_heads=source.num_attention_heads,
        decoder_attention_heads=source.num_attention_heads,
        activation_function=source.hidden_act,
        max_position_embeddings=len(positions) - POSITION_OFFSET,
        forced_eos_token_id=None,
    )
    module = transformers.BartForConditionalGeneration(config)
    table = module.get_input_embeddings().weight
    table.data = embeddings.word_embeddings.weight.data
    module.final_logits_bias = torch.zeros(1, len(table))
    config.pad_token_id = source.pad_token_id
    for stack in (module.get_encoder(), module.get_decoder()):
        stack.embed_positions.weight.copy_(positions)
        stack.layernorm_embedding.load_state_dict(embeddings.LayerNorm.state_dict())
        for layer, pretrained in zip(stack.layers, layers, strict=False):
            _copy_layer(pretrained, layer)
    for index, layer in enumerate(module.get_decoder().layers):
        _copy_attention(layers[min(index + CROSS_ATTENTION_SHIFT, encoder_layers - 1)], layer.encoder_attn)
        layer.encoder_attn.q_proj.weight *= CROSS_QUERY_SCALE
        layer.encoder_attn.out_proj.weight *= CROSS_OUTPUT_SCALE
        layer.encoder_attn.out_proj.bias.zero_()
    output_norm = module.get_decoder().layers[-1].final_layer_norm
    output_norm.weight.fill_(LOGIT_DEVIATION / (table.std().item() * math.sqrt(config.d_model)))
    output_norm.bias.zero_()
    return module


def _copy_attention(pretrained: Any, attention: Any) -> None:
    source = pretrained.attention
    pairs = {"q_proj": source.self.query, "k_proj": source.self.key, "v_proj": source.self.value}
    for name, linear in {**pairs, "out_proj": source.output.dense}.items():
        getattr(attention, name).load_state_dict(linear.state_dict())


def _copy_layer(pretrained: Any, layer: Any) -> None:
    _copy_attention(pretrained, layer.self_attn)
    # The feed-forward block keeps the norm that came before it, which in a decoder follows cross-attention.
    norm = getattr(layer, "encoder_attn_layer_norm", layer.self_attn_layer_norm)
    norm.load_state_dict(pretrained.attention.output.LayerNorm.state_dict())
    layer.fc1.load_state_dict(pretrained.intermediate.dense.state_dict())
    layer.fc2.load_state_dict(pretrained.output.dense.state_dict())
    layer.final_layer_norm.load_state_dict(pretrained.output.LayerNorm.state_dict())


@torch.no_grad()
def convert_wordpiece_vocabulary(module: Any, tokenizer: Any) -> Vocabulary:
    """Convert BERT's tokens, with a piece for each spacing of a punctuation mark, and resize `module`."""
    if tokenizer.tokenize("A") == tokenizer.tokenize("a"):
        raise ThydaError(f"{tokenizer.name_or_path} is an uncased model; translation requires a cased one")
    special_token_ids = {
        PAD: tokenizer.pad_token_id,
        UNKNOWN: tokenizer.unk_token_id,
        START: tokenizer.cls_token_id,
        END: tokenizer.sep_token_id,
        MASK: tokenizer.mask_token_id,
    }
    rows: dict[str, int | None] = {**special_token_ids, **dict.fromkeys([WORD_START, JOINER, *BYTE_PIECES])}
    spacings = [(before, after) for before in ("", WORD_START) for after in ("", JOINER)]
    punctuation = []
    for token, row in sorted(tokenizer.get_vocab().items(), key=lambda item: item[1]):
        text = token.removeprefix("##") or token
        if not any(map(is_punctuation, text)):
            rows[WORD_START + token if text == token else text] = row
        elif len(token) == 1 and token not in (WORD_START, JOINER):
            punctuation.append(token)
            rows |= {before + token + after: row for before, after in spacings}
    select_rows(module, list(rows.values()), seed=0)
    vocabulary = Vocabulary.from_word_pieces(list(rows), frozenset(special_token_ids))
    table = module.get_input_embeddings().weight
    for (before, after), noise in zip(spacings, _sample_noise(table, len(spacings), seed=0), strict=True):
        table[vocabulary.to_ids(before + mark + after for mark in punctuation)] += noise
    return vocabulary


def add_byte_fallback(module: Any, vocabulary: Vocabulary) -> Vocabulary:
    """XLM-R's SentencePiece model without its lossy normalisation, and with bytes for unknown characters."""
    assert not isinstance(vocabulary.source, WordPiece)
    proto = ModelProto.FromString(vocabulary.source.model)
    proto.normalizer_spec.precompiled_charsmap = b""
    proto.normalizer_spec.remove_extra_whitespaces = False
    proto.trainer_spec.byte_fallback = True
    for piece in BYTE_PIECES:
        proto.pieces.add(piece=piece, type=ModelProto.SentencePiece.BYTE)
    subwords = SubwordTokenizer(proto.SerializeToString())
    select_rows(module, [*range(len(vocabulary.tokens)), *(None for _ in BYTE_PIECES)], seed=0)
    return Vocabulary([*vocabulary.tokens, *BYTE_PIECES], vocabulary.special_tokens, subwords, subwords)


@torch.no_grad()
def initialise_for_languages(model: Seq2SeqModel, texts: Texts, seed: int) -> None:
    """Initialize the language tags from the start token, and the output bias from token frequencies."""
    vocabulary = model.vocabulary
    table = model.module.get_input_embeddings().weight
    tags = vocabulary.to_ids(model.manifest.markers.values())
    table[tags] = table[vocabulary.token_to_id[START]] + _sample_noise(table, len(tags), seed)
    frequencies = compute_log_frequencies(model.manifest, vocabulary, texts)
    model.module.final_logits_bias[0] = FREQUENCY_WEIGHT * (frequencies - frequencies.mean())


def _sample_noise(table: Tensor, row_count: int, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return VARIANT_NOISE * table.std() * torch.randn(row_count, table.shape[1], generator=generator)
