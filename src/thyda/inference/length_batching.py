"""Grouping sequences of similar length into batches with a token budget."""

from bisect import bisect_left
from collections.abc import Sequence

MAX_REBALANCED_BATCHES = 16


def batch_by_length(lengths: Sequence[int], batch_tokens: int, rebalance: bool = False) -> list[list[int]]:
    """Batches of indices into `lengths`, longest first, of at most `batch_tokens` tokens with padding.

    With `rebalance`, a few batches become an even number of equal size, so that no core is idle. The
    number does not depend on the core count, because a batch's composition can change a near tie.
    """
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])

    def split_order(token_budget: int) -> list[list[int]]:
        batches: list[list[int]] = []
        for index in order:
            if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= token_budget:
                batches[-1].append(index)
            else:
                batches.append([index])
        return batches

    batches = split_order(batch_tokens)
    if not rebalance or len(lengths) < 2 or len(batches) > MAX_REBALANCED_BATCHES:
        return batches
    even_count = len(batches) + len(batches) % 2
    return split_order(
        bisect_left(range(batch_tokens), True, key=lambda budget: len(split_order(budget)) <= even_count)
    )
