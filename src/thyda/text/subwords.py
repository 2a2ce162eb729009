"""A SentencePiece tokenizer, with subword dropout that is reproducible across processes."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from random import Random

import sentencepiece

from thyda.text.special_tokens import ESCAPED_WORD_START

WORD_START = "▁"
SEGMENTATION_CACHE_SIZE = 200_000
UNIGRAM_ALTERNATIVES = 8
# Merging takes quadratic time, and a longer string is not a word.
MAX_RESEGMENTED_LENGTH = 60


def group_pieces_by_word(pieces: Iterable[str]) -> list[list[str]]:
    words: list[list[str]] = []
    for piece in pieces:
        if piece[0] == WORD_START or not words:
            words.append([piece])
        else:
            words[-1].append(piece)
    return words


class SubwordTokenizer:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __reduce__(self) -> tuple[type["SubwordTokenizer"], tuple[bytes]]:
        return SubwordTokenizer, (self.model,)

    def tokenize(self, text: str) -> list[str]:
        pieces: list[str] = self.processor.encode(text.replace(WORD_START, ESCAPED_WORD_START), out_type=str)
        return pieces

    def detokenize(self, pieces: list[str]) -> str:
        # Marian's other side can supply pieces that this model lacks, and those keep their ▁.
        text: str = self.processor.decode_pieces(pieces)
        return text.replace(WORD_START, " ").replace(ESCAPED_WORD_START, WORD_START)

    def sample_pieces(self, text: str, dropout: float, rng: Random) -> list[str]:
        """Tokenize, skipping each BPE merge, or resegmenting each word (unigram), at the rate `dropout`.

        SentencePiece's own sampler cannot be seeded across processes, which exact resuming needs.
        """
        resegment = self._drop_merges if self.is_bpe else self._choose_alternative
        scores = self._scores
        pieces: list[str] = []
        for word in group_pieces_by_word(self.tokenize(text)):
            can_resegment = (
                all(piece in scores for piece in word) and sum(map(len, word)) <= MAX_RESEGMENTED_LENGTH
            )
            pieces += resegment(word, dropout, rng) if can_resegment else word
        return pieces

    def trace_bpe_merges(self, word: str, skipped: tuple[int, ...] = ()) -> list[tuple[str, ...]]:
        """Return each state of BPE on `word`, omitting the merge attempts whose index is in `skipped`."""
        scores = self._scores
        states = [tuple(word)]
        dropped_merges: set[tuple[int, str]] = set()
        while True:
            symbols = states[-1]
            best = None
            best_score = -math.inf
            offset = 0
            for index in range(len(symbols) - 1):
                merged = symbols[index] + symbols[index + 1]
                if scores.get(merged, -math.inf) > best_score and (offset, merged) not in dropped_merges:
                    best = (index, offset, merged)
                    best_score = scores[merged]
                offset += len(symbols[index])
            if best is None:
                return states
            index, offset, merged = best
            if len(states) - 1 + len(dropped_merges) in skipped:
                dropped_merges.add((offset, merged))
            else:
                states.append((*symbols[:index], merged, *symbols[index + 2 :]))

    def _drop_merges(self, word: list[str], dropout: float, rng: Random) -> Iterable[str]:
        # Sampling the gaps between skips leaves most words untouched and the rest cacheable.
        text = "".join(word)
        log_keep = math.log1p(-dropout)
        attempt = int(math.log1p(-rng.random()) / log_keep)
        if attempt >= len(text) - len(word):
            return word
        skipped: list[int] = []
        while attempt < len(text) - 1 + len(skipped):
            skipped.append(attempt)
            attempt += 1 + int(math.log1p(-rng.random()) / log_keep)
        return self._cached_merge(text, tuple(skipped))

    def _choose_alternative(self, word: list[str], dropout: float, rng: Random) -> Iterable[str]:
        if word[0][0] != WORD_START or rng.random() >= dropout:
            return word
        text = "".join(word)
        candidates = self.processor.nbest_encode_as_pieces(text[1:], UNIGRAM_ALTERNATIVES)[1:]
        valid = [
            pieces
            for pieces in candidates
            if "".join(pieces) == text and all(piece in self._scores for piece in pieces)
        ]
        return rng.choice(valid) if valid else word

    @cached_property
    def _cached_merge(self) -> Callable[[str, tuple[int, ...]], tuple[str, ...]]:
        return lru_cache(SEGMENTATION_CACHE_SIZE)(
            lambda word, skipped: self.trace_bpe_merges(word, skipped)[-1]
        )

    @cached_property
    def _scores(self) -> dict[str, float]:
        model = self.processor
        return {
            model.id_to_piece(index): model.get_score(index)
            for index in range(model.get_piece_size())
            if not (model.is_control(index) or model.is_unknown(index) or model.is_byte(index))
        }

    @cached_property
    def is_bpe(self) -> bool:
        from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

        return bool(ModelProto.FromString(self.model).trainer_spec.model_type == TrainerSpec.BPE)
