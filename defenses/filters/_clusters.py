"""k-means on a few points, and the gap statistic that chooses k.

Tibshirani, Walther and Hastie, Journal of the Royal Statistical Society B, 2001.
"""

import importlib
import math

import torch
from torch import Tensor

_RESTARTS = 4


def preload() -> None:
    """Import scikit-learn at start-up, or its second of loading would count as defense time."""
    importlib.import_module("sklearn.cluster")


def kmeans(points: Tensor, count: int, seed: int) -> Tensor:
    """Each point's cluster, of at most `count`: (n, d) -> (n,)."""
    from sklearn.cluster import KMeans

    points = points - points.amin(dim=0)
    if count == 1 or not points.any():
        return torch.zeros(len(points), dtype=torch.int64)
    points = points / points.max()
    # scikit-learn's distances cannot tell closer points apart, and it warns of empty clusters.
    places, labels = points.round(decimals=7).unique(dim=0, return_inverse=True)
    if len(places) > count:
        solver = KMeans(count, n_init=_RESTARTS, random_state=seed % 2**32)
        labels = solver.fit_predict(points.numpy())
    return torch.as_tensor(labels, dtype=torch.int64)


def gap_statistic(points: Tensor, most: int, samples: int, seed: int) -> int:
    """How many clusters the points form: the first k that k + 1 does not clearly improve on."""
    low, high = points.aminmax(dim=0)
    points = ((points - low) / (high - low))[:, high > low]
    most = min(most, len(points) - 1)
    if most < 2 or not points.numel():
        return 1
    random = torch.Generator().manual_seed(seed)
    uniform = torch.rand(samples, *points.shape, generator=random, dtype=torch.float64)

    def gap(count: int) -> tuple[float, float]:
        expected = torch.tensor([_log_scatter(sample, count, seed) for sample in uniform])
        error = float(expected.std(correction=0)) * math.sqrt(1 + 1 / samples)
        return float(expected.mean()) - _log_scatter(points, count, seed), error

    current, _ = gap(1)
    for count in range(1, most):
        following, error = gap(count + 1)
        if current >= following - error:
            return count
        current = following
    return most


def _log_scatter(points: Tensor, count: int, seed: int) -> float:
    labels = kmeans(points, count, seed)
    clusters = [points[labels == label] for label in labels.unique()]
    scatter = sum(float((cluster - cluster.mean(dim=0)).square().sum()) for cluster in clusters)
    return math.log(max(scatter, 1e-12))
