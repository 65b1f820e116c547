"""Order statistics of each column.

With few rows, a sorting network of elementwise minima and maxima sorts every column of a block at
once, many times faster than a sort that takes the columns one by one.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from torch import Tensor

from ...core.columns import Block, library
from ...core.updates import Updates

NETWORK_ROWS = 32
"""Beyond this many rows, sorting column by column is faster."""


def column_median(updates: Updates, lower: bool = False) -> Tensor:
    """Of an even count, the midpoint of the central pair, or the `lower` of them."""
    count = len(updates)
    first = (count - 1) // 2
    return mean_of_ranks(updates, first, first + 1 if lower else count - first)


def mean_of_ranks(updates: Updates, first: int, stop: int) -> Tensor:
    """In each column, the mean of `sorted(column)[first:stop]`."""
    return updates.map_columns(lambda block: _mean(ranks(block, first, stop)))


def mean_near_median(updates: Updates, count: int) -> Tensor:
    """In each column, the mean of the `count` values nearest to the median."""
    return updates.map_columns(lambda block: _near_median(block, count))


def ranks(block: Block, first: int, stop: int) -> Sequence[Block]:
    """Rows `first` to `stop` of the block, once each of its columns is sorted."""
    xp, count = library(block), len(block)
    if count > NETWORK_ROWS:
        return _sorted(block)[first:stop]  # type: ignore[no-any-return]
    work = xp.empty((count + 1, block.shape[1]), dtype=block.dtype, device=block.device)
    work[:count] = block
    *rows, spare = work
    for low, high, needs_low, needs_high in _network(count, first, stop):
        if needs_low:
            xp.minimum(rows[low], rows[high], out=spare)
        if needs_high:
            xp.maximum(rows[low], rows[high], out=rows[high])
        rows[low], spare = spare, rows[low]
    return rows[first:stop]


def _sorted(block: Block) -> Block:
    if not isinstance(block, np.ndarray):
        return block.sort(dim=0).values
    columns = block.T.copy()
    columns.sort(axis=1)  # NumPy vectorises the sort of a contiguous row
    return columns.T


@cache
def _network(count: int, first: int, stop: int) -> list[tuple[int, int, bool, bool]]:
    """The exchanges that the wanted ranks depend on, and which of its outputs each must give."""
    needed, kept = set(range(first, stop)), []
    for low, high in reversed(_merge_exchanges(count)):
        if low in needed or high in needed:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return kept[::-1]


def _merge_exchanges(count: int) -> list[tuple[int, int]]:
    """Batcher's sorting network, for any number of rows."""
    powers = [1 << bit for bit in reversed(range((count - 1).bit_length()))]
    pairs = []
    for bit in powers:
        passes = [(bit, 0), *((larger - bit, bit) for larger in powers if larger > bit)]
        for gap, half in passes:
            pairs += [(row, row + gap) for row in range(count - gap) if row & bit == half]
    return pairs


def _mean(rows: Sequence[Block]) -> Block:
    """Dividing first keeps a sum of values near float32's limit from overflowing."""
    share = 1 / len(rows)
    if not isinstance(rows, list):
        return library(rows).full_like(rows[:, 0], share) @ rows  # type: ignore[call-overload]
    total = rows[0] * share
    for row in rows[1:]:
        total += row * share
    return total


def _near_median(block: Block, count: int) -> Block:
    """The nearest values are a run of the sorted column, so of two values `count` places apart
    at most one belongs. Each pair is settled by one comparison."""
    xp, size = library(block), len(block)
    rows = ranks(block, 0, size)
    median = _mean([rows[(size - 1) // 2], rows[size // 2]])
    nearest, tied = list(rows[:count]), xp.zeros_like(median, dtype=xp.bool)
    for place in range(count, size):
        held, rival = nearest[place % count], rows[place]
        above, below = rival - median, median - held
        tied |= (above == below) & (rival != held)
        nearest[place % count] = xp.where(above < below, rival, held)
    result = _mean(nearest)
    if tied.any():  # a tie goes to the earlier client, and sorting has lost who that is
        values = block[:, tied]
        order = xp.argsort(abs(values - median[tied]), axis=0, stable=True)[:count]
        result[tied] = _mean(values[order, xp.arange(values.shape[1], device=block.device)])
    return result
