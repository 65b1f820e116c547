"""Arithmetic on one value per row, which the detectors share."""

from torch import Tensor

from ...core.updates import cosines


def median(values: Tensor) -> float:
    """Of an even count, the midpoint of the central pair. `torch.median` takes the lower."""
    return float(values.double().quantile(0.5))


def cosine_distances(gram: Tensor) -> Tensor:
    """1 - cosine for each pair, and 0 from a vector to itself."""
    return (1 - cosines(gram)).fill_diagonal_(0)
