"""A stateless random permutation in constant memory, with random access to any position."""

import hashlib

import numpy as np
from numpy.typing import NDArray

FEISTEL_ROUNDS = 6


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=4).digest(), "little")


def permute_indices(positions: range, size: int, seed: int) -> list[int]:
    """The values at `positions` in a random permutation of range(size)."""
    half_bits = max(2, ((size - 1).bit_length() + 1) // 2)
    keys = np.random.SeedSequence(seed).generate_state(FEISTEL_ROUNDS, np.uint64)

    def permute(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
        left = values >> half_bits
        right = values & ((1 << half_bits) - 1)
        for key in keys:
            mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> 29)) * np.uint64(0xBF58476D1CE4E5B9)
            left, right = right, left ^ (mixed >> (64 - half_bits))
        return ((left << half_bits) | right).astype(np.uint64)

    values = permute(np.arange(positions.start, positions.stop, dtype=np.uint64))
    # The Feistel network permutes a power of two. Cycle walking restricts it to range(size).
    while (is_out_of_range := values >= size).any():
        values[is_out_of_range] = permute(values[is_out_of_range])
    return [int(value) for value in values.tolist()]
