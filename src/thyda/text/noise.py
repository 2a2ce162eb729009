"""Noise on whole words: for backtranslated sources (Edunov et al. 2018) and for denoising (mBART)."""

import math
from collections.abc import Sequence
from random import Random

from pydantic import Field

from thyda.settings import Settings
from thyda.text.special_tokens import MASK
from thyda.text.subwords import group_pieces_by_word


class WordNoise(Settings):
    # Words are sorted by position + Uniform(0, k), as in fairseq, so none moves k positions or more.
    shuffle: int = Field(default=3, ge=0)
    drop: float = Field(default=0.1, ge=0, lt=1)
    mask: float = Field(default=0.1, ge=0, lt=1)

    def apply(self, pieces: Sequence[str], rng: Random) -> list[str]:
        words = group_pieces_by_word(pieces)
        order = sorted(range(len(words)), key=lambda position: position + rng.random() * self.shuffle)
        kept = [position for position in order if rng.random() >= self.drop] or order[:1]
        return [piece for index in kept for piece in ([MASK] if rng.random() < self.mask else words[index])]


class SpanNoise(Settings):
    mask: float = Field(default=0.35, ge=0, lt=1)
    mean_span: float = Field(default=3.5, gt=0, le=50)
    shuffle_sentences: bool = True
    # The maximum number of sentences of one document in an example.
    sentences: int = Field(default=8, ge=1)

    def apply(self, sentences: Sequence[Sequence[str]], rng: Random) -> list[str]:
        """Permute `sentences`, and replace each sampled span of words with one mask token."""
        ordered = rng.sample(sentences, len(sentences)) if self.shuffle_sentences else sentences
        words = [word for sentence in ordered for word in group_pieces_by_word(sentence)]
        span_lengths = []
        remaining_count = int(len(words) * self.mask + rng.random())
        unmasked_count = len(words) - remaining_count
        while remaining_count:
            span_lengths.append(min(_sample_poisson(self.mean_span, rng), remaining_count))
            remaining_count -= span_lengths[-1]
        # Interleaving the spans with the unmasked words keeps them from overlapping.
        slot_count = len(span_lengths) + unmasked_count
        span_by_slot = dict(zip(rng.sample(range(slot_count), len(span_lengths)), span_lengths, strict=True))
        pieces: list[str] = []
        position = 0
        for slot in range(slot_count):
            pieces += [MASK] if slot in span_by_slot else words[position]
            position += span_by_slot.get(slot, 1)
        return pieces


def _sample_poisson(mean: float, rng: Random) -> int:
    threshold = math.exp(-mean)
    count = 0
    product = rng.random()
    while product > threshold:
        count += 1
        product *= rng.random()
    return count
