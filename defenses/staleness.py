"""A step whose updates were made on different versions of the model."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.updates import Updates


@dataclass
class Staleness:
    """Filters judge the rows as they came. The weights apply before any rows are combined.

    Attributes:
        bases: The whole vector that each client was sent.
        weights: Each client's factor for its update's age.
        normalise: Scale the factors of the rows that are kept to a mean of 1.
        mixes_models: Move towards the clients' models, and not just along their updates.
        applied: The factors that the rows were given, once they have been.
    """

    bases: Mapping[int, Tensor]
    weights: Mapping[int, float]
    normalise: bool = False
    mixes_models: bool = False
    applied: dict[int, float] | None = None

    def damp(self, rows: Updates) -> Updates:
        """It acts only the first time."""
        if self.applied is not None:
            return rows
        factors = torch.tensor([self.weights[client] for client in rows.ids], dtype=torch.float64)
        if self.normalise and factors.any():
            factors /= factors.mean()
        self.applied = dict(zip(rows.ids, factors.tolist(), strict=True))
        if (factors == 1).all():
            return rows
        damped = rows.scaled(factors)
        damped.buffers = rows.buffers * factors.to(rows.buffers)[:, None]
        return damped

    def pull_back(self, vector: Tensor, start: Tensor, kept: list[int], rate: float) -> None:
        """Add to a step from `start` the way back to the bases of the clients that it kept."""
        for client in kept if self.mixes_models else ():
            share = rate * self.weights[client] / len(kept)
            vector.add_(self.bases[client].to(start.device) - start, alpha=share)
