"""The privacy loss of Gaussian noise under Poisson sampling, from Opacus's Renyi accountant."""

import logging
import warnings
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np

ORDERS = [*(1 + tenths / 10 for tenths in range(1, 100)), *range(11, 64), 128, 256, 512, 1024]


@cache
def accountants() -> Any:
    # Importing Opacus gives the root logger a handler, unless it has one.
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        from opacus import accountants
    finally:
        logging.root.removeHandler(placeholder)
    return accountants


def epsilon_of(history: Iterable[tuple[float, float, int]], delta: float) -> float:
    """Each item is a noise multiplier, a sampling rate, and the rounds that had them."""
    total = sum(rounds * _divergences(noise, rate) for noise, rate, rounds in history)
    with warnings.catch_warnings(action="ignore"):  # the best order may be the first or the last
        spent, _ = accountants().analysis.rdp.get_privacy_spent(
            orders=ORDERS, rdp=total, delta=delta
        )
    return max(0.0, float(spent))


@lru_cache(maxsize=64)
def noise_for(epsilon: float, delta: float, rate: float, rounds: int) -> float:
    """A multiplier that spends just under `epsilon`. Raises `ValueError` if none can."""
    with warnings.catch_warnings(action="ignore"):
        noise: float = accountants().utils.get_noise_multiplier(
            target_epsilon=epsilon,
            target_delta=delta,
            sample_rate=rate,
            steps=rounds,
            epsilon_tolerance=epsilon / 1000,
            alphas=ORDERS,
        )
    return noise


@lru_cache(maxsize=64)
def _divergences(noise: float, rate: float) -> Any:
    rdp = accountants().analysis.rdp
    return np.asarray(rdp.compute_rdp(q=rate, noise_multiplier=noise, steps=1, orders=ORDERS))
