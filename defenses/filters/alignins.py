"""AlignIns: keep the updates whose direction is ordinary in two respects.

Xu, Zhang and Hu, CVPR 2025.

One figure is the update's cosine to the global model. The other is the share of its largest
coordinates whose sign agrees with the round's majority. An update stays if both lie within a few
standard deviations of their medians, and is clipped to the lower median norm of those that stay.

A client's score is the larger of its two z-scores, each divided by its limit, so 1 or more is
flagged. Two limits of one deviation reject about half of the honest updates.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.columns import Block, library
from ...core.search import Range
from ...core.shares import share_of
from ...core.updates import Updates, Verdict, norm
from .._bounded import Bounded
from ..context import Context
from ..registry import defense
from ._scores import median


@defense("alignins")
class AlignIns(Bounded):
    sparsity: float = Field(0.3, gt=0, le=1, description="Share of coordinates whose signs count.")
    lambda_s: float = Field(
        1.0, gt=0, le=1e6, description="Limit on the z-score of sign agreement."
    )
    lambda_c: float = Field(1.0, gt=0, le=1e6, description="Limit on the z-score of the cosine.")

    min_updates = 3
    search_ranges = {
        "sparsity": Range(0.1, 0.6),
        "lambda_s": Range(0.5, 3.0, log=True),
        "lambda_c": Range(0.5, 3.0, log=True),
    }
    revision = 2
    assumes = "Most updates are honest, and a hostile one points in an unusual direction."
    cost = "A few passes over the updates, and a partial sort of each row."
    differs = (
        "The authors' code includes buffers and weights clients by sample count. BackFed's paper "
        "describes server data and class centroids, which neither their code nor the method uses."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"bound": None}

    def screen(self, updates: Updates, context: Context) -> Verdict:
        cosine = _cosines_to_bases(updates, context.bases(updates))
        largest = max(1, share_of(self.sparsity, updates.width))
        agreement = _agreeing(updates, largest) / largest
        scores = (_z_scores(cosine) / self.lambda_c).maximum(_z_scores(agreement) / self.lambda_s)
        context.memo["bound"] = self.limit(updates)
        return Verdict(scores < 1, scores, {"cosine": cosine, "sign_agreement": agreement})

    def transform(self, updates: Updates, context: Context) -> Updates:
        bound = context.notes["bound"] = min(float(updates.norms.median()), context.memo["bound"])
        return updates.clipped(bound)


def _cosines_to_bases(updates: Updates, bases: list[Tensor]) -> Tensor:
    cosines = torch.zeros(len(updates), dtype=torch.float64)
    for base in {id(base): base for base in bases}.values():
        parameters, own = base[: updates.width], torch.tensor([one is base for one in bases])
        lengths = updates.norms * norm(parameters)
        cosines = torch.where(own & (lengths > 0), updates.dot(parameters) / lengths, cosines)
    return cosines


def _agreeing(updates: Updates, count: int) -> Tensor:
    """How many of each row's `count` largest coordinates have their column's majority sign."""
    majority = _block(updates.map_columns(_majority).to(torch.int8))
    cutoffs = [_cutoff(updates.row(row).abs_(), count) for row in range(len(updates))]
    least = _block(torch.tensor([[size] for size, _ in cutoffs], device=updates.device))
    ties = [places for _, places in cutoffs]
    totals = torch.zeros(len(updates), dtype=torch.float64)
    for span, block in updates.blocks():
        values, signs = _block(block), majority[span]
        xp = library(values)
        above = (values * signs > least).sum(1, dtype=xp.int32)
        totals += torch.as_tensor(above).cpu()
        tied = abs(values) == least
        for row, has_ties in enumerate(tied.any(1).tolist()):
            if has_ties and ties[row]:  # those equal to the cutoff count from the left
                agrees = (xp.sign(values[row][tied[row]]) == signs[tied[row]])[: ties[row]]
                totals[row] += int(agrees.sum())
                ties[row] -= len(agrees)
    return totals


def _majority(block: Block) -> Block:
    xp = library(block)
    return xp.sign((block > 0).sum(0, dtype=xp.int32) - (block < 0).sum(0, dtype=xp.int32))


def _cutoff(sizes: Tensor, count: int) -> tuple[float, int]:
    """The least of the `count` largest sizes, and how many of those equal it. Reorders `sizes`."""
    if sizes.is_cpu:  # NumPy's selection is vectorised and in place, and torch's is neither
        sizes.numpy().partition(len(sizes) - count)
        largest = _block(sizes[-count:])
    else:
        largest = sizes.topk(count, sorted=False).values
    least = largest.min()
    return float(least), int(library(largest).count_nonzero(largest == least))


def _block(values: Tensor) -> Block:
    return values.numpy() if values.is_cpu else values


def _z_scores(values: Tensor) -> Tensor:
    deviation = float(values.std(correction=0))
    if deviation < 1e-12:  # equal but for rounding
        return torch.zeros_like(values)
    return (values - median(values)).abs() / deviation
