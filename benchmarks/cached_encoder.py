"""A sentence encoder that caches embeddings, for benchmarks that score the same sentences repeatedly."""

import time
from collections.abc import Sequence

import numpy as np

from thyda.devices import MachineConfig
from thyda.text.similarity import Embeddings, parse_encoder_location
from thyda.training.sentence_encoder import SentenceEncoder


class CachedEncoder:
    def __init__(self, model: str) -> None:
        start_time = time.process_time()
        self._encoder = SentenceEncoder(parse_encoder_location(model), MachineConfig(device="cpu", threads=1))
        self._cache: dict[str, Embeddings] = {}
        print(f"{model} loads in {time.process_time() - start_time:.0f} CPU seconds")

    def embed_sentences(self, sentences: Sequence[str]) -> Embeddings:
        uncached = [sentence for sentence in sentences if sentence not in self._cache]
        self._cache.update(zip(uncached, self._encoder.embed_sentences(uncached), strict=True))
        return np.array([self._cache[sentence] for sentence in sentences]).reshape(-1, self._encoder.width)
