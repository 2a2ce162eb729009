"""Adapting a pretrained vocabulary to a language pair: tags, missing characters and trimming."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from thyda.config.model import VocabularyAdaptationConfig
from thyda.datasets.subword_training import Texts, iterate_sentences, reorder_padding_token
from thyda.modeling.embedding_tables import select_rows
from thyda.modeling.encoders import initialise_for_languages
from thyda.modeling.families import ENCODER_FORMAT, TAGGED_FORMATS
from thyda.modeling.language_tags import choose_language_tags
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.vocabulary_trimming import select_kept_tokens
from thyda.progress import log_info
from thyda.text import special_tokens
from thyda.text.codec import SequenceEncoder
from thyda.text.languages import get_language
from thyda.text.subwords import SubwordTokenizer
from thyda.text.vocabulary import Vocabulary
from thyda.text.wordpiece import BYTE_PIECES, WordPiece

FREQUENCY_SAMPLE_SIZE = 300_000
# A character that is missing from the vocabulary gets a piece if it occurs this many times.
MIN_CHARACTER_COUNT = 3
Piece = ModelProto.SentencePiece


def adapt_vocabulary(
    model: Seq2SeqModel,
    texts: Texts,
    settings: VocabularyAdaptationConfig,
    seed: int,
    bidirectional: bool = False,
) -> Seq2SeqModel:
    """Modify `model` in place for the languages of `texts`. Kept tokens keep their weights."""
    manifest = model.manifest
    original = model.vocabulary
    sequence_format = manifest.sequence_format
    if bidirectional:
        sequence_format = TAGGED_FORMATS.get(sequence_format, sequence_format)
    language_tags = choose_language_tags(
        list(texts), original.special_tokens, sequence_format, {**manifest.markers, **settings.markers}
    )
    piece_counts = _count_pieces(model.sequence_encoder, texts)
    characters = _count_characters(piece_counts)
    required_characters = {
        character for character, count in characters.items() if count >= MIN_CHARACTER_COUNT
    }
    required_characters |= {
        variant
        for language in texts
        for letter in get_language(language).plain_spellings
        for variant in (letter, letter.upper())
    }

    kept = select_kept_tokens(original, piece_counts, characters, settings.pieces) if settings.trim else None
    model.manifest = replace(manifest, sequence_format=sequence_format, markers=language_tags)
    result = _rebuild_vocabulary(model, kept, required_characters, special_tokens.INLINE_TOKENS, seed)
    if sequence_format == ENCODER_FORMAT and not manifest.markers:
        initialise_for_languages(result, texts, seed)
    return result


def add_control_tokens(model: Seq2SeqModel, tokens: Sequence[str], seed: int) -> None:
    result = _rebuild_vocabulary(model, None, set(), (), seed, tokens)
    model.vocabulary = result.vocabulary
    model.manifest = result.manifest


def trim_vocabulary(model: Seq2SeqModel, piece_counts: Counter[str] | None, pieces: int) -> Seq2SeqModel:
    """Trim a model that will not be trained, adding no output tokens. `piece_counts=None` keeps all."""
    kept = piece_counts and select_kept_tokens(
        model.vocabulary, piece_counts, _count_characters(piece_counts), pieces
    )
    return _rebuild_vocabulary(model, kept or None, set(), (), seed=0)


def _rebuild_vocabulary(
    model: Seq2SeqModel,
    kept: Set[str] | None,
    required_characters: Set[str],
    inline_tokens: Sequence[str],
    seed: int,
    new_control_tokens: Sequence[str] = (),
) -> Seq2SeqModel:
    manifest = model.manifest
    original = model.vocabulary
    source = _edit_tokenizer(original.source, kept, required_characters, inline_tokens)
    target = (
        source
        if original.target is original.source
        else _edit_tokenizer(original.target, kept, required_characters, inline_tokens)
    )
    letters = sorted(
        {
            piece
            for subwords in (source, target)
            for character in required_characters - {" "}
            for piece in subwords.tokenize(character)
        }
    )
    control_tokens = [
        *manifest.markers.values(),
        special_tokens.BACKTRANSLATED,
        special_tokens.MASK,
        *new_control_tokens,
    ]
    tokens = [token for token in original.tokens if kept is None or token in kept]
    tokens = reorder_padding_token(
        list(dict.fromkeys([*tokens, *control_tokens, *inline_tokens, *letters])), manifest.sequence_format
    )

    select_rows(model.module, [original.token_to_id.get(token) for token in tokens], seed)
    vocabulary = Vocabulary(
        tokens, original.special_tokens.union(control_tokens), source, target, original.dictionary
    )
    result = Seq2SeqModel(model.module, vocabulary, manifest)
    added = [token for token in tokens if token not in original.token_to_id and token not in inline_tokens]
    result.record_provenance(
        step="retarget", tokens_before=len(original.tokens), tokens=len(tokens), added=added, seed=seed
    )
    log_info(
        f"vocabulary: {len(original.tokens):,} tokens to {len(tokens):,}; added {' '.join(added) or 'none'}"
    )
    return result


def _count_pieces(sequence_encoder: SequenceEncoder, texts: Texts) -> Counter[str]:
    pieces: Counter[str] = Counter()
    has_separate_tokenizers = sequence_encoder.vocabulary.source is not sequence_encoder.vocabulary.target
    for language, sentence in iterate_sentences(texts, FREQUENCY_SAMPLE_SIZE):
        pieces.update(sequence_encoder.tokenize_source(sentence, language))
        if has_separate_tokenizers:
            pieces.update(sequence_encoder.tokenize_target(sentence, language))
    return pieces


def _count_characters(pieces: Counter[str]) -> Counter[str]:
    characters: Counter[str] = Counter()
    for piece, count in pieces.items():
        for character in () if piece in BYTE_PIECES else piece:
            characters[character] += count
    del characters["▁"]
    return characters


def _edit_tokenizer(
    subwords: SubwordTokenizer | WordPiece,
    kept: Set[str] | None,
    characters: Set[str],
    inline_tokens: Sequence[str],
) -> SubwordTokenizer | WordPiece:
    """Remove the pieces not in `kept`, and add `inline_tokens` and any missing `characters`."""
    if isinstance(subwords, WordPiece):
        return WordPiece(
            {*(subwords.pieces if kept is None else subwords.pieces & kept), *inline_tokens, *characters}
        )
    proto = ModelProto.FromString(subwords.model)
    pieces = [
        piece for piece in proto.pieces if kept is None or piece.piece in kept or piece.type != Piece.NORMAL
    ]
    present = {piece.piece for piece in pieces}
    min_score = min(piece.score for piece in pieces)
    pieces += [Piece(piece=token, type=Piece.USER_DEFINED) for token in inline_tokens if token not in present]
    # Pieces are looked up after normalisation, which may replace a character with others.
    needed = {part for character in characters for part in subwords.processor.normalize(character)}
    pieces += [
        Piece(piece=part, score=min_score)
        for part in sorted(needed - present - set(special_tokens.INLINE_TOKENS))
    ]
    edited = ModelProto(trainer_spec=proto.trainer_spec, normalizer_spec=proto.normalizer_spec, pieces=pieces)
    return SubwordTokenizer(edited.SerializeToString())
