"""A share of a count, as a whole number."""

import math


def share_of(share: float, count: int) -> int:
    """floor(share * count), allowing for rounding: in floating point 0.29 * 100 is below 29."""
    return math.floor(share * count + 1e-9)


def at_least(share: float, count: int) -> int:
    """ceil(share * count), allowing for rounding."""
    return math.ceil(share * count - 1e-9)
