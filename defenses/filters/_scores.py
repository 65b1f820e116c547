"""Arithmetic on one value per row, which the detectors share."""

import math

from torch import Tensor

from ...core.updates import Updates, cosines


def median(values: Tensor) -> float:
    """Of an even count, the midpoint of the central pair. `torch.median` takes the lower."""
    return float(values.double().quantile(0.5))


def share_of(share: float, count: int) -> int:
    """floor(share * count), but at least 1. In floating point 0.29 * 100 is below 29."""
    return max(1, math.floor(share * count + 1e-9))


def cosine_distances(gram: Tensor) -> Tensor:
    """1 - cosine for each pair, and 0 from a vector to itself."""
    return (1 - cosines(gram)).fill_diagonal_(0)


def model_distances(updates: Updates, parameters: Tensor) -> Tensor:
    """Cosine distances between the clients' models."""
    return cosine_distances(updates.model_gram(parameters))
