"""Tiny random checkpoints in each family's published layout, with English and some Russian tokens."""

import io
import json
import re
import string

import sentencepiece
import torch
import toy_corpus
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

ENGLISH = [english for english, _ in toy_corpus.TRAIN[:300]]
OTHER_SENTENCES = ["Большая собака видит кошку.", "Quick jugs, lazy pumpkins: 0123456789? Über café!"] * 30
SIZES = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "max_position_embeddings": 128,
    "scale_embedding": True,
    "init_std": 0.15,
}
ENCODER_SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "initializer_range": 0.15,
}


def _train_sentencepiece(path, model_type, sentences=(*ENGLISH, *OTHER_SENTENCES), **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type=model_type,
        vocab_size=300,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return processor.id_to_piece(list(range(processor.get_piece_size())))


def _write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def _assign_ids(tokens):
    return {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}


def build_mbart25(directory):
    pieces = _train_sentencepiece(directory / "sentencepiece.bpe.model", "unigram")
    return transformers.MBartConfig(vocab_size=len(pieces) + 1 + 25 + 1, **SIZES)


def build_mbart50(directory):
    pieces = _train_sentencepiece(directory / "sentencepiece.bpe.model", "unigram")
    _write_json(directory / "tokenizer_config.json", {"tokenizer_class": "MBart50Tokenizer"})
    return transformers.MBartConfig(vocab_size=len(pieces) + 1 + 52 + 1, activation_function="relu", **SIZES)


def build_m2m100(directory):
    pieces = _train_sentencepiece(directory / "sentencepiece.bpe.model", "bpe")
    token_to_id = _assign_ids(["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces[3:])])
    _write_json(directory / "vocab.json", token_to_id)
    return transformers.M2M100Config(vocab_size=len(token_to_id) + len(M2M_CODES["m2m100"]) + 8, **SIZES)


def build_nllb(directory):
    pieces = _train_sentencepiece(directory / "sentencepiece.bpe.model", "bpe")
    _write_json(
        directory / "tokenizer_config.json",
        {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": NLLB_CODES},
    )
    return transformers.M2M100Config(vocab_size=len(pieces) + 1 + len(NLLB_CODES) + 3, **SIZES)


def build_marian(directory, tags=()):
    source = _train_sentencepiece(directory / "source.spm", "unigram")
    target = _train_sentencepiece(
        directory / "target.spm", "unigram", [*ENGLISH[:20], *OTHER_SENTENCES, *["hundur sér hestur"] * 30]
    )
    token_to_id = _assign_ids(["</s>", "<unk>", *source[3:], *target[3:], *tags, "<pad>"])
    _write_json(directory / "vocab.json", token_to_id)
    ids = {
        "pad_token_id": len(token_to_id) - 1,
        "decoder_start_token_id": len(token_to_id) - 1,
        "eos_token_id": 0,
    }
    return transformers.MarianConfig(vocab_size=len(token_to_id), activation_function="swish", **ids, **SIZES)


def build_marian_tagged(directory):
    return build_marian(directory, [">>dan<<", ">>isl<<"])


def build_t5(directory):
    pieces = _train_sentencepiece(
        directory / "spiece.model", "unigram", pad_id=0, eos_id=1, unk_id=2, bos_id=-1
    )
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    return transformers.T5Config(vocab_size=len(pieces) + 100 + 28, decoder_start_token_id=0, **sizes)


def build_bert(directory):
    words = sorted(
        {word for sentence in (*ENGLISH, *OTHER_SENTENCES) for word in re.findall(r"\w+", sentence)}
    )
    letters = sorted({*"".join(words), *string.ascii_letters})
    special = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    token_to_id = _assign_ids(
        [*special, *string.punctuation, *letters, *(f"##{letter}" for letter in letters), *words]
    )
    (directory / "vocab.txt").write_text("\n".join(token_to_id) + "\n", encoding="utf-8")
    _write_json(directory / "tokenizer_config.json", {"do_lower_case": False})
    return transformers.BertConfig(vocab_size=len(token_to_id), max_position_embeddings=128, **ENCODER_SIZES)


def build_xlm_roberta(directory):
    pieces = _train_sentencepiece(directory / "sentencepiece.bpe.model", "unigram")
    sizes = {"max_position_embeddings": 130, "type_vocab_size": 1, **ENCODER_SIZES}
    return transformers.XLMRobertaConfig(vocab_size=len(pieces) + 2, **sizes)


ENCODERS = {"bert": build_bert, "xlm_roberta": build_xlm_roberta}
FAMILIES = {
    "mbart25": build_mbart25,
    "mbart50": build_mbart50,
    "m2m100": build_m2m100,
    "nllb": build_nllb,
    "marian": build_marian,
    "marian_tagged": build_marian_tagged,
    "t5": build_t5,
}


def build_checkpoint(name, directory):
    directory.mkdir()
    torch.manual_seed(1)
    if name in ENCODERS:
        transformers.AutoModelForMaskedLM.from_config(ENCODERS[name](directory)).save_pretrained(directory)
        return directory
    module = transformers.AutoModelForSeq2SeqLM.from_config(FAMILIES[name](directory))
    if hasattr(module, "final_logits_bias"):
        module.final_logits_bias.normal_(std=0.1)
    module.save_pretrained(directory)
    # Published checkpoints predate generation_config.json, and keep their search settings in config.json.
    (directory / "generation_config.json").unlink()
    search = {"max_length": 5, "num_beams": 5, "bad_words_ids": [[module.config.pad_token_id]]}
    _write_json(directory / "config.json", {**json.loads((directory / "config.json").read_text()), **search})
    return directory
