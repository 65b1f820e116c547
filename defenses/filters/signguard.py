"""SignGuard: keep the updates whose norms are usual and whose signs are balanced like most.

Xu et al., ICDCS 2022.

An update must have a norm strictly between `lower` and `upper` times the median. It must also lie
in the largest mean-shift cluster of three features: its shares of positive, zero and negative
values in a random run of columns. Those that pass are clipped to the median norm.
"""

import warnings
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from ...core.search import Range
from ...core.shares import share_of
from ...core.updates import Updates, Verdict
from ..base import Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense
from . import _clusters


@defense("signguard")
class SignGuard(Defense):
    lower: float = Field(
        0.1, ge=0, le=1e6, description="Smallest norm, as a multiple of the median."
    )
    upper: float = Field(
        3.0, gt=0, le=1e6, description="Largest norm, as a multiple of the median."
    )
    fraction: float = Field(0.1, gt=0, le=1, description="Share of the columns whose signs count.")

    robust_rule = True
    min_updates = 4
    search_ranges = {"upper": Range(1.2, 5.0, log=True), "fraction": Range(0.05, 0.5, log=True)}
    revision = 2
    assumes = "Most updates are honest, and an attack changes the norm or the balance of signs."
    cost = "Two passes over the updates, and mean shift on K points."
    differs = "This is the authors' plain variant, which has no similarity or distance feature."

    @model_validator(mode="after")
    def _room_between(self) -> Self:
        if self.lower >= self.upper:
            raise ValueError(f"lower={self.lower} is not below upper={self.upper}, so none passes.")
        return self

    def bears(self, count: int) -> int:
        return minority(count)

    def check(self, setting: DefenseSetting) -> list[str]:
        _clusters.preload()
        return []

    def screen(self, updates: Updates, context: Context) -> Verdict:
        norms = updates.norms
        median = context.notes["median_norm"] = float(norms.quantile(0.5))
        usual = (self.lower * median < norms) & (norms < self.upper * median)
        shares = self._sign_shares(updates, context)
        alike = largest_cluster(shares / (shares.amax(dim=0) + 1e-8))
        details = dict(zip(("positive", "zero", "negative"), shares.T, strict=True))
        reasons = {row: "unusual signs" if ok else "unusual norm" for row, ok in enumerate(usual)}
        return Verdict(usual & alike, details=details | {"norm": norms}, reasons=reasons)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.clipped(context.notes["median_norm"])

    def _sign_shares(self, updates: Updates, context: Context) -> Tensor:
        size = max(1, share_of(self.fraction, updates.width))
        first = int(torch.randint(updates.width - size + 1, (), generator=context.generator("run")))
        run = slice(first, first + size)
        positive = updates.sum_blocks(lambda _, block: (block > 0).sum(1), run)
        negative = updates.sum_blocks(lambda _, block: (block < 0).sum(1), run)
        return torch.stack([positive, size - positive - negative, negative], dim=1) / size


def largest_cluster(features: Tensor) -> Tensor:
    """A mask of the points in the largest mean-shift cluster: (K, n) -> (K,)."""
    from sklearn.cluster import MeanShift

    distances = (features[:, None] - features[None, :]).norm(dim=2)
    bandwidth = float(distances.kthvalue(len(features) // 2, dim=1).values.mean())
    if bandwidth == 0:
        return torch.ones(len(features), dtype=torch.bool)
    # scikit-learn rounds its seeds to float32, and a narrower kernel could miss every point.
    search = MeanShift(bandwidth=max(bandwidth, 1e-6), bin_seeding=True, cluster_all=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Binning data failed")  # it then seeds with the points
        labels = search.fit_predict(features.numpy())
    return torch.from_numpy(labels == np.bincount(labels[labels >= 0], minlength=1).argmax())
