"""FedDLAD: choose reference clients by connectivity, then pardon the updates most like theirs.

Ding et al., IJCAI 2025.

Each client is described by its model's cosine distances to all the others. The b clients with the
lowest connectivity outlier factor, which is their score, are the reference. Every update is clipped
to the reference's median norm, and in each column the values far outside the quartiles are negated.
Up to g other updates with the highest positive cosine to the reference's mean are pardoned, and
are weighted by that cosine.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.columns import Block, empty
from ...core.search import Choice, Range
from ...core.shares import share_of
from ...core.updates import Updates, Verdict
from .._bounded import Bounded
from ..aggregators._order import ranks
from ..base import Aggregate
from ..context import Context
from ..registry import defense
from ._scores import cosine_distances, median


@defense("feddlad")
class FedDlad(Bounded):
    reference_size: int | None = Field(
        None, ge=1, le=1_000_000, description="b; floor(0.48 K) if unset."
    )
    pardon_size: int | None = Field(
        None, ge=0, le=1_000_000, description="g; floor(0.12 K) if unset."
    )
    iqr_scale: float = Field(0.6, ge=0, le=1e6, description="Reach of a column's fences, in IQRs.")
    neighbours: int | None = Field(
        24,
        ge=1,
        le=1_000_000,
        description="Neighbours in the outlier factor, at most K - 1; K - 1 if null.",
    )

    min_updates = 3
    search_ranges = {"iqr_scale": Range(0.3, 2.0, log=True), "pardon_size": Choice(None, 0, 2)}
    revision = 2
    assumes = "About half of the updates or more are honest, and their models are alike."
    cost = "The Gram matrix, K^2 D, and a partial sort of each column."
    differs = (
        "The authors fix b = 12 and g = 3 for K = 25, and weight by sample count. Here both are "
        "shares of K, and at least 1. BackFed uses 4 and 1 at any K, and reports nobody as flagged "
        "in a round where nobody is pardoned."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"reference_size": 4, "pardon_size": 1, "neighbours": None, "bound": None}

    def screen(self, updates: Updates, context: Context) -> Verdict:
        count = len(updates)
        size = min(self.reference_size or max(1, share_of(0.48, count)), count)
        pardons = max(1, share_of(0.12, count)) if self.pardon_size is None else self.pardon_size
        neighbours = min(self.neighbours or count, count - 1)
        scores = outlier_factors(cosine_distances(context.model_gram(updates)), neighbours)
        reference = Verdict.keep_lowest(scores, size).keep
        bound = min(median(updates.norms[reference]), self.limit(updates))
        clipped = updates.clipped(bound)

        centre, cosine, negated = self._compare(clipped, reference)
        pardoned = Verdict.keep_lowest(-cosine.masked_fill(reference, -1), pardons).keep
        pardoned &= ~reference & (cosine > 0)
        keep = reference | pardoned
        weights = reference.double()
        weights[pardoned] = cosine[pardoned] * pardoned.sum() / cosine[pardoned].sum()
        weights /= keep.sum()

        centre *= size / int(keep.sum())
        for row, flips in zip((~reference).nonzero()[:, 0].tolist(), negated, strict=True):
            if pardoned[row]:
                for span, block in clipped.select(torch.arange(count) == row).blocks():
                    values = _negate(block[0], flips[span])
                    centre[span].add_(values, alpha=float(weights[row]))
        context.memo["result"] = Aggregate(centre, weights[keep])
        context.notes.update(reference=size, pardoned=int(pardoned.sum()), bound=bound)
        return Verdict(keep, scores, {"cosine": cosine, "reference": reference.double()})

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        # The quartiles need the rejected rows too, so `screen` has done the work.
        result: Aggregate = context.memo["result"]
        return result

    def _compare(self, clipped: Updates, reference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """After negation: the reference's mean, each row's cosine to it, and what was negated.

        The mask covers only the other rows. It spares the pardoned ones a second sort.
        """
        device = clipped.device
        shares = (reference / reference.sum()).to(device)
        others = (~reference).nonzero()[:, 0].to(device)
        centre = empty(clipped.width, device)
        negated = torch.empty(len(others), clipped.width, dtype=torch.bool, device=device)

        def products(span: slice, block: Block) -> Tensor:
            outside = torch.as_tensor(outside_fences(block, self.iqr_scale))
            values = _negate(torch.as_tensor(block), outside)
            centre[span], negated[:, span] = shares @ values, outside[others]
            return values.double() @ centre[span].double()

        along = clipped.sum_blocks(products)
        # The mean's squared norm is its mean product with the rows that it averages.
        lengths = clipped.norms * along[reference].mean().clamp(min=0).sqrt()
        return centre, torch.where(lengths > 0, along / lengths, 0.0), negated


def outside_fences(block: Block, reach: float) -> Block:
    """The values more than `reach` interquartile ranges beyond their column's quartiles."""
    ordered = ranks(block, 0, len(block))

    def quartile(which: int) -> Block:
        rank, rest = divmod(which * (len(block) - 1), 4)
        return ordered[rank] + (ordered[rank + 1] - ordered[rank]) * (rest / 4)

    low, high = quartile(1), quartile(3)
    margin = reach * (high - low)
    return (block < low - margin) | (block > high + margin)


def _negate(values: Tensor, where: Tensor) -> Tensor:
    return where.float().mul_(-2).add_(1).mul_(values)  # `torch.where` is not vectorised


def outlier_factors(points: Tensor, neighbours: int) -> Tensor:
    """The connectivity outlier factor, with neighbours taken in order of distance: (K, n) -> (K,).

    Each neighbour costs its distance to the closest one before it, and early ones weigh most. A
    point's factor is its cost over the mean cost of its neighbours.
    """
    distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    # The point itself comes first, even among its duplicates.
    order = distances.clone().fill_diagonal_(-1).argsort(dim=1, stable=True)[:, : neighbours + 1]
    costs = torch.zeros(len(points), dtype=points.dtype)
    for place in range(1, neighbours + 1):
        link = distances[order[:, place, None], order[:, :place]].amin(dim=1)
        costs += link * 2 * (neighbours + 1 - place) / (neighbours * (neighbours + 1))
    around = costs[order[:, 1:]].mean(dim=1)
    return torch.where(around > 0, costs / around, torch.where(costs > 0, torch.inf, 0.0))
