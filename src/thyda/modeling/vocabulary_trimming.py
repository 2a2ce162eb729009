"""Which tokens of a large vocabulary a language pair needs."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from thyda.text.pretokens import JOINER
from thyda.text.special_tokens import INLINE_TOKENS
from thyda.text.subwords import WORD_START
from thyda.text.vocabulary import Vocabulary
from thyda.text.wordpiece import BYTE_PIECES, WordPiece

# A script is kept if it accounts for this fraction of the letters in the text.
MIN_SCRIPT_FRACTION = 0.001
SHARED_BY_SCRIPTS = {"COMBINING", "MODIFIER", "VARIATION"}


def _get_script(character: str) -> str | None:
    """None for digits, punctuation, symbols and emoji, which every script uses."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    script = unicodedata.name(character, "UNNAMED").split()[0]
    return None if script in SHARED_BY_SCRIPTS else script


def select_kept_tokens(
    vocabulary: Vocabulary, piece_counts: Counter[str], characters: Mapping[str, int], pieces: int
) -> set[str]:
    """The `pieces` most frequent pieces, and those needed to encode any text in the pair's scripts."""
    letters: Counter[str | None] = Counter()
    for character, count in characters.items():
        letters[_get_script(character)] += count
    min_count = MIN_SCRIPT_FRACTION * (letters.total() - letters[None])
    scripts = {None, *(script for script, count in letters.items() if count >= min_count)}
    alphabet = {
        character
        for character in set("".join(vocabulary.tokens))
        if character in characters or _get_script(character) in scripts
    }

    candidates = [
        token
        for token in vocabulary.tokens
        if token not in vocabulary.special_tokens and alphabet.issuperset(token)
    ]
    single_characters = {token for token in candidates if len(token) == 1}
    if isinstance(vocabulary.source, WordPiece):
        # It has thousands of symbols that bytes can encode, so unseen ones are ranked like other pieces.
        single_characters.intersection_update(characters)
    # The sort is stable and vocabularies are in frequency order, so frequent unseen pieces rank next.
    ranked = sorted(
        (token for token in candidates if token not in single_characters),
        key=lambda token: -piece_counts[token],
    )
    kept = {*vocabulary.special_tokens, *INLINE_TOKENS, WORD_START, *single_characters, *ranked[:pieces]}
    for subwords in {vocabulary.source, vocabulary.target}:
        if isinstance(subwords, WordPiece):
            kept |= {JOINER, *BYTE_PIECES}
            continue
        kept |= {token for token in candidates if not single_characters.issuperset(token)}
        proto = ModelProto.FromString(subwords.model)
        kept |= {piece.piece for piece in proto.pieces if piece.type != piece.NORMAL}
        if subwords.is_bpe:
            # BPE reaches a piece only through the pieces that merge into it.
            kept |= {
                part
                for token in ranked[:pieces]
                for state in subwords.trace_bpe_merges(token)
                for part in state
            }
    return kept
