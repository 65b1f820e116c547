"""FINCH: clusters from each point's first neighbour, with nothing to tune.

Sarfraz et al., CVPR 2019.

Every point is linked to its nearest other point, so no cluster holds a single point: a lone
outlier always joins others.
"""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor

from ...core.updates import cosines

Metric = Literal["euclidean", "cosine"]


def finch(points: Tensor, metric: Metric = "euclidean") -> Iterator[Tensor]:
    """Each point's cluster, level by level from the finest. Clusters count by first appearance."""
    points = points.double()
    labels = _linked(points, metric)
    while True:
        yield labels
        merged = _linked(cluster_means(points, labels), metric)
        count = int(merged.max()) + 1
        if count == 1 or len(merged) - count <= 1:
            return
        labels = merged[labels]


def cluster_means(points: Tensor, labels: Tensor) -> Tensor:
    """One row per cluster. Rounding never takes a mean outside its members' range."""
    clusters = (points[labels == label] for label in range(int(labels.max()) + 1))
    return torch.stack([rows.mean(0).clamp(rows.amin(0), rows.amax(0)) for rows in clusters])


def _linked(points: Tensor, metric: Metric) -> Tensor:
    if metric == "cosine":
        distances = 1 - cosines(points @ points.T)
    else:  # direct differences, since a Gram matrix loses near ties beside a far outlier
        distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    nearest = distances.fill_diagonal_(torch.inf).argmin(dim=1).tolist()
    names: dict[int, int] = {}
    roots = [_root(point, nearest) for point in range(len(nearest))]
    return torch.tensor([names.setdefault(root, len(names)) for root in roots])


def _root(point: int, nearest: list[int]) -> int:
    """Following the links ends in a cycle, one for each component. This is its lowest point."""
    path: list[int] = []
    while point not in path:
        path.append(point)
        point = nearest[point]
    return min(path[path.index(point) :])
