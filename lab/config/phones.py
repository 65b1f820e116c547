"""The profile `phones`: what is published of real phones in federated learning.

Compute and bandwidth are quantiles of FedScale's 500,000 device entries (Lai et al., ICML 2022,
from AI Benchmark and MobiPerf), as one unpublished note reports them. Spells of being on Wi-Fi and
charging are those of 300 devices in FLASH's trace of one week in 2020 (Yang et al., WWW 2021), as
github.com/dhruvsgarg/flame sampled it. Every draw is independent, so there is no daily cycle, and
a slow phone is no likelier to have a slow link or to be away.
"""

import numpy as np
from numpy.typing import NDArray

from ...core.quantiles import Quantiles

NAME = "phones"
SLOWDOWN = 50.0
"""The median phone's, unless set. It is a choice, and no measurement."""
COMPRESSION = 60.0

MEDIAN_MS, MEDIAN_MBIT = 41, 6.1
COMPUTE_MS = Quantiles({0.1: 21, 0.5: MEDIAN_MS, 0.9: 175})
BANDWIDTH_MBIT = Quantiles({0.1: 1.8, 0.5: MEDIAN_MBIT, 0.9: 32.5})
_AVAILABLE_MINUTES = Quantiles({0.1: 8, 0.25: 20, 0.5: 53, 0.75: 123, 0.9: 314})
_ABSENT_MINUTES = Quantiles({0.1: 6.5, 0.25: 33, 0.5: 156, 0.75: 526, 0.9: 965})


def spells(compression: float, random: np.random.Generator, count: int) -> NDArray[np.float64]:
    minutes = [kind.draw(random, count) for kind in (_AVAILABLE_MINUTES, _ABSENT_MINUTES)]
    return np.column_stack(minutes) * (60 / compression)
