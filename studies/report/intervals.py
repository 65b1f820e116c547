"""95% intervals of a mean over seeds. Rounds and test samples are never counted as seeds."""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

Seed = TypeVar("Seed")

_Z = 1.96


class Interval(NamedTuple):
    low: float
    high: float


def wilson(values: Sequence[float]) -> Interval:
    """Wilson's interval on the mean of rates, which is first limited to [0, 1].

    No rate varies more than a coin with the same mean, so it holds where a backdoor takes in a
    few seeds and fails in the rest. Student's interval misses those seeds half of the time.
    """
    count, share = len(values), min(1.0, max(0.0, statistics.fmean(values)))
    centre = share + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + side * reach) / (1 + _Z**2 / count) for side in (-1, 1))
    return Interval(low if share > 0 else 0.0, high if share < 1 else 1.0)


def student(
    values: Sequence[float], lowest: float = -math.inf, highest: float = math.inf
) -> Interval | None:
    """Student's interval, cut to what the figure can be. One seed has none."""
    if (reach := half_width(values)) is None:
        return None
    mean = statistics.fmean(values)
    lowest, highest = min(lowest, mean), max(highest, mean)
    return Interval(max(lowest, mean - reach), min(highest, mean + reach))


def half_width(values: Sequence[float]) -> float | None:
    """Of Student's interval."""
    if len(values) < 2:
        return None
    return _quantile(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))


def paired(ours: Mapping[Seed, float], theirs: Mapping[Seed, float]) -> dict[Seed, float]:
    """Ours minus theirs, in each seed that both have. Their interval is `student`'s."""
    return {seed: value - theirs[seed] for seed, value in ours.items() if seed in theirs}


@cache
def _quantile(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
