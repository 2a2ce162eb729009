"""Posterior probabilities of links between two lists of sentences, given each link's score.

Cell (i, j) is the state after i sentences of the first side and j of the second. A path
from the first cell to the last steps by links and by unmatched sentences; forward-backward sums all paths.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]

# The allowed sentence counts of a link, as (first side, second side).
LINK_SHAPES = ((1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (2, 3), (3, 2), (1, 4), (4, 1))
MAX_SPAN = max(map(max, LINK_SHAPES))
BLOCK_ROWS = 40

_BAND_MARGIN = 40
_MAX_BAND_RADIUS = 300
_MIN_MATCH_PROBABILITY = 0.005
_ROW_STEPS, _COLUMN_STEPS = (np.array(side)[:, None] for side in zip(*LINK_SHAPES, strict=True))
_BUFFER_ROWS = MAX_SPAN + 1


class Block(NamedTuple):
    """A rectangle of cells that paths may cross."""

    rows: range
    columns: range


class Match(NamedTuple):
    first: range
    second: range
    probability: float


class GapWeights(NamedTuple):
    """Log weights of the first unmatched sentence in a run, and of each further one."""

    opening: float
    extension: float


def build_search_band(row_count: int, column_count: int, anchors: Sequence[tuple[int, int]]) -> list[Block]:
    """Return blocks that cover the paths near `anchors`, so that the cost is linear in the length."""
    anchor_rows, anchor_columns = np.array([(0, 0), *anchors, (row_count, column_count)]).T
    blocks = []
    for start in range(0, row_count + 1, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, row_count + 1)
        previous_column = anchor_columns[max(np.searchsorted(anchor_rows, start - 1) - 1, 0)]
        next_column = anchor_columns[min(np.searchsorted(anchor_rows, stop, "right"), len(anchor_rows) - 1)]
        low, high = np.interp([start - 1, stop], anchor_rows, anchor_columns).astype(int)
        low = max(previous_column - _BAND_MARGIN, low - _MAX_BAND_RADIUS, 0)
        high = min(next_column + _BAND_MARGIN, high + _MAX_BAND_RADIUS, column_count)
        blocks.append(Block(range(start, stop), range(low, high + 1)))
    return blocks


def find_probable_matches(
    blocks: Sequence[Block], scores: Sequence[FloatArray], gaps: GapWeights
) -> list[Match]:
    """Return the non-negligible links. Each block's `scores` are [row, shape, column], by end cell."""
    rows = [
        (block.columns, row)
        for block, block_scores in zip(blocks, scores, strict=True)
        for row in block_scores
    ]
    forward_weights, log_partition = _run_forward_pass(rows, gaps)
    matches = []
    for row, backward_weights in _run_backward_pass(rows, gaps):
        posteriors = np.exp(forward_weights[row] + (backward_weights - log_partition))
        for shape, offset in zip(*np.nonzero(posteriors > _MIN_MATCH_PROBABILITY), strict=True):
            row_span, column_span = LINK_SHAPES[shape]
            column = rows[row][0][offset]
            probability = min(float(posteriors[shape, offset]), 1)
            matches.append(
                Match(range(row - row_span, row), range(column - column_span, column), probability)
            )
    return matches


def _accumulate_gaps(starts: FloatArray, extension: float) -> FloatArray:
    """Add to each cell's log weight that of the gaps that extend to it from earlier cells."""
    slope = extension * np.arange(len(starts))
    accumulated: FloatArray = np.logaddexp.accumulate(starts - slope) + slope
    return accumulated


def _run_forward_pass(
    rows: Sequence[tuple[range, FloatArray]], gaps: GapWeights
) -> tuple[list[FloatArray], float]:
    """Return the log weight of the paths that end with each link, and the log partition function."""
    width = rows[-1][0].stop
    # The last few rows at full width. Negative column indices wrap into the padding.
    ring_buffer = np.full((_BUFFER_ROWS, width + MAX_SPAN), -np.inf)
    from_above = np.full(width, -np.inf)
    forward_weights = []
    for row, (columns, scores) in enumerate(rows):
        cells = slice(columns.start, columns.stop)
        link_weights = (
            ring_buffer[
                (row - _ROW_STEPS) % _BUFFER_ROWS, np.arange(columns.start, columns.stop) - _COLUMN_STEPS
            ]
            + scores
        )
        forward_weights.append(link_weights)
        linked = np.logaddexp.reduce(link_weights)
        if row == 0:
            linked[0] = 0
        from_left = np.append(-np.inf, linked[:-1] + gaps.opening)
        unmatched = _accumulate_gaps(np.logaddexp(from_above[cells], from_left), gaps.extension)
        from_above[cells] = np.logaddexp(linked + gaps.opening, unmatched + gaps.extension)
        ring_buffer[row % _BUFFER_ROWS, rows[max(row - _BUFFER_ROWS, 0)][0].start : columns.start] = -np.inf
        ring_buffer[row % _BUFFER_ROWS, cells] = np.logaddexp(linked, unmatched)
    return forward_weights, float(ring_buffer[(len(rows) - 1) % _BUFFER_ROWS, width - 1])


def _run_backward_pass(
    rows: Sequence[tuple[range, FloatArray]], gaps: GapWeights
) -> Iterator[tuple[int, FloatArray]]:
    """Yield, last row first, the log weight of all completions after a link that ends at each cell."""
    last = len(rows) - 1
    width = rows[-1][0].stop
    ring_buffer = np.full((_BUFFER_ROWS, len(LINK_SHAPES), width + MAX_SPAN), -np.inf)
    from_below = np.full(width, -np.inf)
    shapes = np.arange(len(LINK_SHAPES))[:, None]
    for row in range(last, -1, -1):
        columns, scores = rows[row]
        cells = slice(columns.start, columns.stop)
        ends = np.arange(columns.start, columns.stop) + _COLUMN_STEPS
        via_link = np.logaddexp.reduce(ring_buffer[(row + _ROW_STEPS) % _BUFFER_ROWS, shapes, ends])
        if row == last:
            via_link[-1] = 0
        gap_starts = np.logaddexp(via_link, from_below[cells] + gaps.extension)
        in_gap = _accumulate_gaps(gap_starts[::-1], gaps.extension)[::-1]
        via_gap = np.logaddexp(from_below[cells], np.append(in_gap[1:], -np.inf))
        backward_weights = np.logaddexp(via_link, via_gap + gaps.opening)
        from_below[cells] = in_gap
        ring_buffer[
            row % _BUFFER_ROWS, :, columns.stop : rows[min(row + _BUFFER_ROWS, last)][0].stop
        ] = -np.inf
        ring_buffer[row % _BUFFER_ROWS, :, cells] = scores + backward_weights
        yield row, backward_weights


def select_monotonic_matches(matches: Sequence[Match], min_probability: float) -> list[Match]:
    """Greedily select the most probable matches that neither overlap nor cross, in order."""
    # Two conflicting matches cannot both have a probability above 0.5.
    threshold = max(min_probability, 0.501)
    selected = sorted((match for match in matches if match.probability > threshold), key=_get_start_index)
    uncertain = [match for match in matches if min_probability <= match.probability <= threshold]
    for match in sorted(uncertain, key=lambda match: -match.probability):
        index = bisect(selected, _get_start_index(match), key=_get_start_index)
        follows = index == 0 or _is_before(selected[index - 1], match)
        if follows and (index == len(selected) or _is_before(match, selected[index])):
            selected.insert(index, match)
    return selected


def _get_start_index(match: Match) -> int:
    return match.first.start


def _is_before(match: Match, other: Match) -> bool:
    return match.first.stop <= other.first.start and match.second.stop <= other.second.start
