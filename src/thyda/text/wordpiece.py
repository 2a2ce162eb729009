"""BERT's longest-match tokenization, made reversible, in SentencePiece's notation.

BERT splits punctuation from words and loses the spacing. Here a word that directly follows punctuation keeps
its word-initial piece, and a joiner on the punctuation records that no space came between them.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, pairwise
from random import Random

from thyda.text.pretokens import JOINER
from thyda.text.special_tokens import ESCAPED_JOINER, ESCAPED_WORD_START
from thyda.text.subwords import SEGMENTATION_CACHE_SIZE, WORD_START

# Byte fallback, for characters that have no piece.
BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))
_BYTE_RUN = re.compile("(?:<0x[0-9A-F]{2}>)+")


def is_punctuation(character: str) -> bool:
    """Return whether `character` is punctuation, a symbol or private-use, as inline tokens are."""
    return unicodedata.category(character).startswith(("P", "S", "Co"))


class WordPiece:
    def __init__(self, pieces: Iterable[str]) -> None:
        self.pieces = frozenset(pieces).difference(BYTE_PIECES)
        self._max_piece_length = max(map(len, self.pieces))
        self._segment_cached = lru_cache(SEGMENTATION_CACHE_SIZE)(self._segment_word)

    def __reduce__(self) -> tuple[type["WordPiece"], tuple[frozenset[str]]]:
        return WordPiece, (self.pieces,)

    def tokenize(self, text: str) -> list[str]:
        return list(chain.from_iterable(map(self._segment_cached, text.split(" ")))) if text else []

    def sample_pieces(self, text: str, dropout: float, rng: Random) -> list[str]:
        """Each match of more than one character is skipped at the rate `dropout`."""
        words = text.split(" ") if text else []
        return [piece for word in words for piece in self._segment_word(word, dropout, rng)]

    def detokenize(self, pieces: list[str]) -> str:
        text = _BYTE_RUN.sub(_decode_bytes, "".join(pieces))
        text = text.replace(JOINER + WORD_START, "").replace(JOINER, "").removeprefix(WORD_START)
        return (
            text.replace(WORD_START, " ")
            .replace(ESCAPED_WORD_START, WORD_START)
            .replace(ESCAPED_JOINER, JOINER)
        )

    def _segment_word(self, word: str, dropout: float = 0, rng: Random | None = None) -> tuple[str, ...]:
        text = _mark_word_starts(word)
        start = 0
        pieces = []
        while start < len(text):
            end = min(len(text), start + self._max_piece_length)
            while end > start + 1 and (
                text[start:end] not in self.pieces or (rng and rng.random() < dropout)
            ):
                end -= 1
            if (piece := text[start:end]) in self.pieces:
                pieces.append(piece)
            else:
                pieces += [BYTE_PIECES[byte] for byte in piece.encode(errors="surrogatepass")]
            start = end
        return tuple(pieces)


def _mark_word_starts(word: str) -> str:
    if word.isalnum():
        return WORD_START + word
    word = word.replace(WORD_START, ESCAPED_WORD_START).replace(JOINER, ESCAPED_JOINER)
    rest = (
        JOINER + WORD_START + character
        if is_punctuation(previous) and not is_punctuation(character)
        else character
        for previous, character in pairwise(word)
    )
    return WORD_START + word[:1] + "".join(rest)


def _decode_bytes(run: re.Match[str]) -> str:
    return bytes.fromhex(run[0].replace("<0x", "").replace(">", "")).decode(errors="replace")
