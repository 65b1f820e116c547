"""Sorting networks, cut down to the exchanges that some ranks depend on."""

from functools import cache, reduce
from operator import and_, or_

PROVEN_ROWS = 14
"""Up to this many, it takes only milliseconds to try which exchanges a network can do without."""


def network(count: int, first: int, stop: int, ordered: bool) -> list[tuple[int, int, bool, bool]]:
    """The exchanges that the wanted ranks depend on, and which of its outputs each must give."""
    needed, kept = set(range(first, stop)), []
    # Rows that only wait to be summed. Exchanging two of them would change nothing.
    waiting = set() if ordered else set(needed)
    exchanges = _merge_exchanges(count)
    if count <= PROVEN_ROWS and not ordered:
        for place in reversed(range(len(exchanges))):
            fewer = exchanges[:place] + exchanges[place + 1 :]
            exchanges = fewer if _selects(fewer, count, first, stop) else exchanges
    for low, high in reversed(exchanges):
        if {low, high} & needed and not {low, high} <= waiting:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
            waiting -= {low, high}
    return kept[::-1]


def _selects(exchanges: list[tuple[int, int]], count: int, first: int, stop: int) -> bool:
    """Whether a network parts the wanted ranks from those below and above.

    It does so for all columns if it does for every column of zeros and ones. Each bit of an
    integer stands for one of those, so a minimum is `&` and a maximum is `|`.
    """
    rows = list(_binary_columns(count))
    for low, high in exchanges:
        rows[low], rows[high] = rows[low] & rows[high], rows[low] | rows[high]
    return not any(
        reduce(or_, rows[:edge], 0) & ~reduce(and_, rows[edge:], -1) for edge in (first, stop)
    )


@cache
def _binary_columns(count: int) -> tuple[int, ...]:
    return tuple((2**2**count - 1) // (2**2**row + 1) for row in range(count))


def _merge_exchanges(count: int) -> list[tuple[int, int]]:
    """Batcher's sorting network, for any number of rows."""
    powers = [1 << bit for bit in reversed(range((count - 1).bit_length()))]
    pairs = []
    for bit in powers:
        passes = [(bit, 0), *((larger - bit, bit) for larger in powers if larger > bit)]
        for gap, half in passes:
            pairs += [(row, row + gap) for row in range(count - gap) if row & bit == half]
    return pairs
