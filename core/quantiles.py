"""A positive quantity of which only some quantiles are known."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_score = NormalDist().inv_cdf
_FARTHEST = _score(0.99)


class Quantiles:
    """Its logarithm is piecewise linear in the normal score, from the 1% to the 99% point."""

    def __init__(self, known: Mapping[float, float]) -> None:
        scores = [_score(share) for share in sorted(known)]
        logs = np.log([known[share] for share in sorted(known)]).tolist()
        slopes = np.diff(logs) / np.diff(scores)
        lowest = logs[0] - slopes[0] * (_FARTHEST + scores[0])
        highest = logs[-1] + slopes[-1] * (_FARTHEST - scores[-1])
        self._scores, self._logs = [-_FARTHEST, *scores, _FARTHEST], [lowest, *logs, highest]

    def draw(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        logs = np.interp(random.standard_normal(count), self._scores, self._logs)
        return np.asarray(np.exp(logs), dtype=np.float64)
