"""Converting between SentencePiece models and transformers' `tokenizer.json`."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from thyda.errors import ThydaError
from thyda.files import read_json, write_json
from thyda.text.codec import Direction, SequenceEncoder
from thyda.text.pretokens import JOINER
from thyda.text.special_tokens import END, PAD, UNKNOWN
from thyda.text.subwords import WORD_START, SubwordTokenizer
from thyda.text.wordpiece import BYTE_PIECES, WordPiece

Piece = ModelProto.SentencePiece
# For tokens that the source side never produces.
UNLIKELY_SCORE = -1000.0
AFTER_PUNCTUATION = r"(?<=[\p{P}\p{S}\p{Co}])(?=[^\p{P}\p{S}\p{Co} ])"


def write_tokenizer_files(
    directory: Path, sequence_encoder: SequenceEncoder, directions: Sequence[Direction]
) -> None:
    """Write a tokenizer with Thyda's ids, which adds the special tokens of `directions[0]`."""
    vocabulary = sequence_encoder.vocabulary
    steps: list[Any] = []
    decoding = [decoders.Replace(WORD_START, " "), decoders.ByteFallback(), decoders.Fuse()]
    if isinstance(vocabulary.source, WordPiece):
        tokenizer = Tokenizer(
            models.WordPiece(vocabulary.token_to_id, unk_token=UNKNOWN, continuing_subword_prefix="")
        )
        steps.append(normalizers.Replace(Regex(AFTER_PUNCTUATION), f"{JOINER} "))
        decoding.append(decoders.Replace(Regex(f"{JOINER} ?"), ""))
    else:
        proto = ModelProto.FromString(vocabulary.source.model)
        tokenizer = Tokenizer(_build_tokenizer_model(proto, sequence_encoder))
        if proto.normalizer_spec.precompiled_charsmap:
            steps.append(normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap))
        if proto.normalizer_spec.remove_extra_whitespaces:
            steps += [normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Sequence([*decoding, decoders.Strip(" ", 1)])
    tokenizer.add_special_tokens(sorted(vocabulary.special_tokens))
    template = sequence_encoder.build_encoder_input(["$A"], directions[0]) if directions else ["$A", END]
    template_tokens = [(token, vocabulary.token_to_id[token]) for token in template if token != "$A"]
    tokenizer.post_processor = processors.TemplateProcessing(single=template, special_tokens=template_tokens)
    (directory / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "eos_token": END,
        "pad_token": PAD,
        "unk_token": UNKNOWN,
    }
    write_json(directory / "tokenizer_config.json", config)


def _build_tokenizer_model(proto: Any, sequence_encoder: SequenceEncoder) -> Any:
    vocabulary = sequence_encoder.vocabulary
    scores = {piece.piece: piece.score for piece in proto.pieces if piece.piece in vocabulary.token_to_id}
    byte_fallback = proto.trainer_spec.byte_fallback
    if proto.trainer_spec.model_type != TrainerSpec.BPE:
        scored = [(token, scores.get(token, UNLIKELY_SCORE)) for token in vocabulary.tokens]
        return models.Unigram(scored, vocabulary.token_to_id[UNKNOWN], byte_fallback)

    def iterate_merges() -> Iterator[tuple[str, str]]:
        for token in sorted(
            scores.keys() - vocabulary.special_tokens, key=lambda token: (-scores[token], token)
        ):
            halves = ((token[:cut], token[cut:]) for cut in range(1, len(token)))
            yield from ((left, right) for left, right in halves if left in scores and right in scores)

    return models.BPE(
        vocabulary.token_to_id,
        list(iterate_merges()),
        unk_token=UNKNOWN,
        fuse_unk=True,
        byte_fallback=byte_fallback,
    )


def read_tokenizer_file(path: Path) -> SubwordTokenizer:
    """transformers 5 saves a tokenizer without the SentencePiece model that it came from."""
    description = read_json(path)
    model = description["model"]
    proto = ModelProto()
    if model["type"] == "Unigram":
        scored = model["vocab"]
    elif model["type"] == "BPE":
        proto.trainer_spec.model_type = TrainerSpec.BPE
        scored = [(token, -row) for token, row in model["vocab"].items()]
    else:
        raise ThydaError(f"{path} is a {model['type']} tokenizer, not SentencePiece")
    special = {token["content"] for token in description["added_tokens"] if token["special"]}
    proto.trainer_spec.byte_fallback = bool(model.get("byte_fallback"))
    byte_pieces = set(BYTE_PIECES) if proto.trainer_spec.byte_fallback else set()
    proto.pieces.add(piece=UNKNOWN, type=Piece.UNKNOWN)
    for token, score in scored:
        if token not in special and token != UNKNOWN:
            proto.pieces.add(
                piece=token, score=score, type=Piece.BYTE if token in byte_pieces else Piece.NORMAL
            )
    normalizer = description["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("precompiled_charsmap"):
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return SubwordTokenizer(proto.SerializeToString())
