"""Order statistics of each column.

With few rows, a sorting network of elementwise minima and maxima sorts every column of a block at
once, many times faster than a sort that takes the columns one by one.
"""

import threading
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ...core.columns import Block, library, scratch
from ...core.updates import Updates
from ..context import DefenseSetting
from ._networks import network

NETWORK_ROWS = 40
"""Beyond this many rows, sorting column by column is faster."""
COMPILED_ROWS, COMPILED_VALUES = 256, 1 << 26
"""The most rows, and the least values, at which a compiled network repays its second to compile."""

_thread = threading.local()


def column_median(updates: Updates, lower: bool = False) -> Tensor:
    """Of an even count, the midpoint of the central pair, or the `lower` of them."""
    count = len(updates)
    first = (count - 1) // 2
    return mean_of_ranks(updates, first, first + 1 if lower else count - first)


def mean_of_ranks(updates: Updates, first: int, stop: int) -> Tensor:
    """In each column, the mean of `sorted(column)[first:stop]`."""
    if is_compiled(len(updates), updates.width, updates.device):
        from ._compiled import rank_averager

        return updates.map_columns(rank_averager(len(updates), first, stop), by_row=True)
    return updates.map_columns(
        lambda block: _mean(ranks(block, first, stop, ordered=False)),
        by_row=len(updates) <= NETWORK_ROWS,
    )


def is_compiled(count: int, width: int, device: torch.device) -> bool:
    """Whether `mean_of_ranks` runs compiled. Then a value that is not finite shows as NaN."""
    return device.type == "cpu" and count <= COMPILED_ROWS and count * width >= COMPILED_VALUES


def warm_up(setting: DefenseSetting) -> None:
    """Compile now what the rounds will need, or the first one's defense would be charged for it."""
    if is_compiled(setting.invited, setting.layout.trainable, setting.device):
        from . import _compiled  # noqa: F401


def mean_near_median(updates: Updates, count: int) -> Tensor:
    """In each column, the mean of the `count` values nearest to the median."""
    return updates.map_columns(lambda block: _near_median(block, count))


def ranks(block: Block, first: int, stop: int, ordered: bool = True) -> Block:
    """Rows `first` to `stop` of the block once each column is sorted, until the next call."""
    xp, count = library(block), len(block)
    if count > NETWORK_ROWS or count == 1 or (stop - first == count and not ordered):
        return _sorted(block)[first:stop]
    work, spare = _workspace(block)
    rows, functions = [*block, *spare], (xp.minimum, xp.maximum)
    for takes_larger, left, right, target in _program(count, first, stop, ordered):
        functions[takes_larger](rows[left], rows[right], out=rows[target])
    return work[: stop - first]


def _workspace(block: Block) -> tuple[Block, list[Block]]:
    """Scratch, and its rows. A CPU thread keeps its own: making it holds the interpreter's lock."""
    kept = vars(_thread) if isinstance(block, np.ndarray) else {}
    if kept.get("kind") != (kind := (block.shape, block.dtype)):
        work = scratch(len(block) + 1, block, block.dtype)
        kept.update(kind=kind, work=work, rows=list(work))
    return kept["work"], kept["rows"]


def _sorted(block: Block) -> Block:
    if not isinstance(block, np.ndarray):
        return block.sort(dim=0).values
    columns = block.T.copy()
    columns.sort(axis=1)  # NumPy vectorises the sort of a contiguous row
    return columns.T


@cache
def _program(count: int, first: int, stop: int, ordered: bool) -> list[tuple[bool, int, int, int]]:
    """The network as steps over the block's rows and then `count + 1` scratch rows.

    The block is only read, and the wanted ranks end in the first scratch rows.
    """
    homes, free = list(range(count)), list(range(count, 2 * count + 1))
    steps = []
    for low, high, needs_low, needs_high in network(count, first, stop, ordered):
        left, right = homes[low], homes[high]
        if needs_low:
            homes[low] = free.pop()
            steps.append((False, left, right, homes[low]))
        free += [row for row in (left, right) if row >= count]
        if needs_high:
            homes[high] = free.pop()
            steps.append((True, left, right, homes[high]))
    wanted = homes[first:stop]
    order = [*range(count), *wanted, *sorted({*range(count, 2 * count + 1)} - {*wanted})]
    return [(larger, *map(order.index, rows)) for larger, *rows in steps]  # type: ignore[misc]


def _mean(rows: Block) -> Block:
    """Dividing first keeps a sum of values near float32's limit from overflowing."""
    return rows[0] if len(rows) == 1 else library(rows).full_like(rows[:, 0], 1 / len(rows)) @ rows


def _near_median(block: Block, count: int) -> Block:
    """The nearest values are a run of the sorted column, so of two values `count` places apart
    at most one belongs. Each pair is settled by one comparison."""
    xp, size = library(block), len(block)
    rows = ranks(block, 0, size)
    median = rows[(size - 1) // 2] / 2 + rows[size // 2] / 2
    nearest, tied = rows[:count], xp.zeros_like(median, dtype=xp.bool)
    for place in range(count, size, count):
        rivals = rows[place : place + count]
        held = nearest[: len(rivals)]
        above, below = rivals - median, median - held
        tied |= ((above == below) & (rivals != held)).any(0)
        # Choosing by arithmetic is faster than `where`, whose branch cannot be predicted.
        nearer = above < below
        held *= ~nearer
        held += rivals * nearer
    result = _mean(nearest)
    if tied.any():  # a tie goes to the earlier client, and sorting has lost who that is
        values = block[:, tied]
        order = xp.argsort(abs(values - median[tied]), axis=0, stable=True)[:count]
        result[tied] = _mean(values[order, xp.arange(values.shape[1], device=block.device)])
    return result
