"""The stateless random permutation."""

import tracemalloc
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from thyda.datasets.permutation import permute_indices


@settings(derandomize=True, max_examples=40, deadline=None)
@given(size=st.integers(1, 3000), seed=st.integers(0, 2**32 - 1))
def test_any_range_is_a_slice_of_the_same_permutation(size, seed):
    order = permute_indices(range(size), size, seed)
    assert sorted(order) == list(range(size))
    assert permute_indices(range(size // 2, size), size, seed) == order[size // 2 :]


def test_a_large_permutation_uses_constant_memory():
    tracemalloc.start()
    rows = permute_indices(range(1000), 45_000_000, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert min(Counter(row // 4_500_000 for row in rows).values()) > 60
