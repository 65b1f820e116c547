"""The privacy loss of Gaussian noise under Poisson sampling, from Opacus's Renyi accountant."""

import importlib
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

ORDERS = [*(1 + tenths / 10 for tenths in range(1, 100)), *range(11, 64), 128, 256, 512, 1024]
_SPENT = 0.9995
"""The share of a target that is aimed at, so that the search's error cannot pass it."""
_MOST_DOUBLINGS = 20


def opacus() -> Any:
    return importlib.import_module("._opacus", __package__)


def epsilon_of(history: Sequence[tuple[float, float, int]], delta: float) -> float:
    """Each item is a noise multiplier, a sampling rate, and the rounds that had them."""

    def bound(place: int) -> float:
        order = ORDERS[place]
        total = sum(rounds * _divergence(noise, rate, order) for noise, rate, rounds in history)
        with warnings.catch_warnings(action="ignore"):  # that one order is at its list's end
            return float(opacus().get_privacy_spent(orders=order, rdp=total, delta=delta)[0])

    # Every order gives a valid bound, and they fall and then rise. All would take half a second.
    best = bisect_left(range(len(ORDERS) - 1), True, key=lambda at: bound(at) <= bound(at + 1))
    return max(0.0, bound(best))


@lru_cache(maxsize=64)
def noise_for(epsilon: float, delta: float, rate: float, rounds: int) -> float:
    """A multiplier that spends just under `epsilon`. Raises `ValueError` if none can."""
    from scipy.optimize import brentq

    def excess(power: float) -> float:
        return epsilon_of([(2**power, rate, rounds)], delta) / epsilon - _SPENT

    power = 0
    while excess(power) < 0:
        power -= 1
    while excess(power + 1) > 0:
        if (power := power + 1) > _MOST_DOUBLINGS:
            raise ValueError("no noise is enough")
    return float(2 ** brentq(excess, power, power + 1, xtol=1e-5))


@lru_cache(maxsize=4096)
def _divergence(noise: float, rate: float, order: float) -> float:
    return float(opacus().compute_rdp(q=rate, noise_multiplier=noise, steps=1, orders=float(order)))
