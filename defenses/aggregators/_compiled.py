"""A sorting network as one compiled loop, for large matrices. Importing this compiles it.

NumPy passes over a whole block for each exchange. This takes a tile of a few columns through all
of the exchanges, so they stay in the CPU's first cache.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from ...core.columns import Block, aligned
from ._networks import network

_EXPONENT = 0x7F800000
"""The bits of a float32 that are all set in NaN and infinity."""


@cache
def rank_averager(count: int, first: int, stop: int) -> Callable[[Block], Block]:
    """From a block of `count` rows to each column's mean of `sorted(column)[first:stop]`.

    A block that holds NaN or infinity gives NaN throughout.
    """
    # An exchange writes to two other rows. In place it compiles to masked stores, which are slow.
    homes, free, steps = list(range(count)), (count, count + 1), []
    for low, high, *_ in network(count, first, stop, ordered=False):
        steps.append((homes[low], homes[high], *free))
        (homes[low], homes[high]), free = free, (homes[low], homes[high])
    # Reading a few rows overlaps with the exchanges only if a tile is narrow.
    side = np.uint64(128 if count <= 32 else 256)
    exchanges = np.array(steps, np.uint64).reshape(-1, 4) * side
    wanted = np.array(homes[first:stop], np.uint64) * side

    def average(block: Block) -> Block:
        if block.strides[1] != block.itemsize:
            block = np.ascontiguousarray(block)
        width, pitch = block.shape[1], block.strides[0] // block.itemsize
        # Only over a flat array does the compiler know that a row's values are adjacent.
        size = (count - 1) * pitch + width
        values = np.lib.stride_tricks.as_strided(block, (size,), (block.itemsize,))
        tile = aligned((count + 2) * int(side), np.float32).reshape(count + 2, -1)
        means = np.zeros(width, np.float32)
        _average(values, pitch, exchanges, wanted, tile, means)
        return means

    return average


_SIGNATURE = (
    *(types.Array(types.float32, 1, "C", readonly=True), types.uint64),
    *(types.uint64[:, ::1], types.uint64[::1], types.float32[:, ::1], types.float32[::1]),
)


@numba.njit(_SIGNATURE, nogil=True)  # type: ignore[untyped-decorator,unused-ignore]
def _average(values: Any, pitch: Any, exchanges: Any, wanted: Any, rows: Any, means: Any) -> None:
    """Places are unsigned, since a check for negative ones would keep a loop from vectorising."""
    count, side, width = np.uint64(len(rows) - 2), np.uint64(rows.shape[1]), np.uint64(len(means))
    tile, share, largest = rows.reshape(-1), np.float32(1 / len(wanted)), np.int32(0)
    for left in range(np.uint64(0), width, side):
        columns = min(side, width - left)
        for row in range(count):
            for at in range(columns):
                value = tile[row * side + at] = values[row * pitch + left + at]
                largest = max(largest, np.int32(np.float32(value).view(np.int32) & _EXPONENT))
        for step in range(len(exchanges)):
            one, other = exchanges[step, 0], exchanges[step, 1]
            low, high = exchanges[step, 2], exchanges[step, 3]
            for at in range(columns):
                a, b = tile[one + at], tile[other + at]
                tile[low + at], tile[high + at] = min(a, b), max(a, b)
        for row in wanted:
            for at in range(columns):
                means[left + at] += tile[row + at] * share
    if largest == _EXPONENT:
        means[:] = np.nan
