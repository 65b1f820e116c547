"""Options that are lengths: absolute, or multiples of the round's median norm."""

from typing import Annotated

from pydantic import AfterValidator

from ..core.search import Range
from ..core.sizes import Size, absolute
from ..core.updates import Updates

BOUNDS = Range(0.25, 4.0, log=True, relative=True)
DEVIATIONS = Range(0.001, 0.1, log=True, relative=True)


def _above_zero(size: float | str) -> float | str:
    if not absolute(size, lambda: 1.0):
        raise ValueError(f"should be greater than 0, found {size}.")
    return size


Bound = Annotated[Size, AfterValidator(_above_zero)]


def median_norm(updates: Updates) -> float:
    """Of an even count, the midpoint of the central pair."""
    return float(updates.norms.quantile(0.5))


def length(size: float | str, updates: Updates) -> float:
    return absolute(size, lambda: median_norm(updates))
