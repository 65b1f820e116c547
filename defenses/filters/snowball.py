"""Snowball: elect a few updates by vote, then admit those whose differences look like theirs.

Qin et al., AAAI 2024.

Only the first convolution and the output layer are read. For each of their tensors, every client
clusters the updates by k-means, starting from itself and the `farthest` updates from it. It votes
for its own cluster, with more weight the cleaner the split. A client's score is its votes, and the
best tenth, at least two, are elected.

After the warm-up, a variational autoencoder learns the differences between the selected updates.
The outsiders whose differences it reconstructs best join them, a few at a time, until half of the
updates are selected. Those are clipped to `bound`.
"""

import math
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ...core.errors import InputError
from ...core.layout import Entry, Layout
from ...core.search import Range
from ...core.updates import Updates, Verdict
from .._bounded import Bounded
from ..context import Context, DefenseSetting
from ..registry import defense
from ._autoencoder import Autoencoder

_MOST_VALUES = 1_000_000  # the autoencoder and its optimiser take 10 kB for each


@defense("snowball")
class Snowball(Bounded):
    farthest: int = Field(
        10, ge=1, le=1_000_000, description="Other centres in a voter's k-means; up to K - 2."
    )
    warmup: int = Field(
        100, ge=0, le=10**9, description="First rounds in which the vote alone decides."
    )
    first_epochs: int = Field(270, ge=0, le=10_000, description="The autoencoder's first training.")
    later_epochs: int = Field(
        30, ge=0, le=10_000, description="Its training before each admission."
    )
    growth: float = Field(0.05, gt=0, le=1, description="Share of K admitted at a time.")

    min_updates = 4
    needs = ("head",)
    search_ranges = {"farthest": Range(1, 12), "bound": Range(1.0, 6.0, log=True, relative=True)}
    suspect_score = "low"
    revision = 2
    assumes = "Most updates are honest, and differences between honest updates are alike."
    cost = "K runs of k-means on two layers. After the warm-up, thousands of training steps."
    differs = (
        "The authors weight by sample count. BackFed has no warm-up, and scores differences "
        "without the sigmoid that it trains on. A model with no convolution has its first matrix "
        "read instead."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        values = (10, 360, 40, 0.15) if dataset in ("femnist", "emnist") else (2, 450, 50, 0.1)
        names = ("farthest", "first_epochs", "later_epochs", "growth")
        return {"warmup": 0, "bound": None, **dict(zip(names, values, strict=True))}

    def check(self, setting: DefenseSetting) -> list[str]:
        if setting.rounds is not None and setting.rounds <= self.warmup:
            warning = (
                f"snowball: all {setting.rounds} rounds fall within warmup={self.warmup}, so it "
                f"keeps only the {_elected(setting.invited)} elected updates of each."
            )
            return [warning]
        entries = _watched(setting.layout)
        if (values := sum(math.prod(entry.shape) for entry in entries)) > _MOST_VALUES:
            raise InputError(
                f"snowball reads {', '.join(entry.name for entry in entries)}, which hold "
                f"{values:,} values, and its autoencoder takes at most {_MOST_VALUES:,}. "
                f"Choose a smaller model, or a warmup as long as the run."
            )
        return []

    def most_rows(self, count: int) -> int:
        return min(count, max(2, count // 2))

    def screen(self, updates: Updates, context: Context) -> Verdict:
        count = len(updates)
        tensors = [updates.columns(entry.span) for entry in _watched(context.setting.layout)]
        farthest = min(self.farthest, count - 2)
        ballots = [vote(Updates(tensor).squared_distances, farthest) for tensor in tensors]
        votes = torch.stack(ballots).sum(dim=0)
        elected = Verdict.keep_lowest(-votes, _elected(count)).keep
        keep, details = elected, {"elected": elected.double()}
        if context.round > self.warmup and elected.sum() < self.most_rows(count):
            keep, details["error"] = self._grow(torch.cat(tensors, dim=1), elected, context)
        context.notes.update(farthest=farthest, kept=int(keep.sum()))
        context.memo["bound"] = self.limit(updates)
        return Verdict(keep, votes, details)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.clipped(context.memo["bound"])

    def _grow(self, rows: Tensor, elected: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        """The selection at its full size, and each outsider's last reconstruction error."""
        keep = elected.clone()
        errors = torch.full((len(rows),), torch.nan, dtype=torch.float64)
        at_a_time = max(1, math.ceil(self.growth * len(rows) - 1e-9))
        autoencoder = Autoencoder(rows.shape[1], context.seed("autoencoder"), rows.device)
        autoencoder.fit(rows[keep.to(rows.device)], self.first_epochs)
        while missing := self.most_rows(len(rows)) - int(keep.sum()):
            selected, outsiders = rows[keep.to(rows.device)], (~keep).nonzero()[:, 0]
            autoencoder.fit(selected, self.later_epochs)
            for row in outsiders.tolist():
                errors[row] = autoencoder.error(rows[row], selected)
            best = errors[outsiders].argsort(stable=True)[: min(at_a_time, missing)]
            keep[outsiders[best]] = True
        return keep, errors


def vote(squared_distances: Tensor, farthest: int) -> Tensor:
    """The votes that each row gets on one tensor: (K, K) -> (K,)."""
    count = len(squared_distances)
    ratings = torch.empty(count, dtype=torch.float64)
    ballots = torch.empty(count, count, dtype=torch.float64)
    for voter in range(count):
        order = squared_distances[voter].argsort(descending=True, stable=True)
        centres = torch.cat([torch.tensor([voter]), order[order != voter][:farthest]])
        labels, ratings[voter] = rated_kmeans(squared_distances, centres)
        ballots[voter] = labels == labels[voter]
    low, high = ratings.aminmax()
    if high - low <= 1e-9 * high:  # voters who found the same clusters differ only by rounding
        return ballots.sum(dim=0)
    return (ratings - low) / (high - low) @ ballots


def rated_kmeans(squared_distances: Tensor, centres: Tensor) -> tuple[Tensor, float]:
    """Lloyd's k-means from the given rows: the labels, and their Calinski-Harabasz index.

    It works on distances, which one enormous row cannot blur as it would centred coordinates.
    """
    count, clusters = len(squared_distances), len(centres)
    labels = squared_distances[:, centres].argmin(dim=1)
    for _ in range(300):
        members = functional.one_hot(labels, clusters).double()
        sizes = members.sum(dim=0)
        to_members = squared_distances @ members / sizes
        variances = (members * to_members).sum(dim=0) / sizes / 2
        nearest = (to_members - variances).nan_to_num(torch.inf).argmin(dim=1)  # NaN if empty
        if nearest.equal(labels):
            break
        labels = nearest
    within = float((sizes * variances).nansum())
    between = float(squared_distances.sum()) / count / 2 - within
    return labels, (between / (clusters - 1)) / (within / (count - clusters)) if within else 1.0


def _elected(count: int) -> int:
    return max(2, math.ceil(count / 10))


def _watched(layout: Layout) -> list[Entry]:
    """The first convolution, or else the first matrix, and the output layer, with their biases."""
    first = next(e for least in (3, 2) for e in layout.parameters if len(e.shape) >= least)
    names = {first.name, first.name.replace("weight", "bias"), *(e.name for e in layout.head)}
    return [entry for entry in layout.parameters if entry.name in names]
