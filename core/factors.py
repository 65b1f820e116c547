"""Adapters whose two factors both train: what an update changes in the weights themselves.

A layer adds s B A to its weight, so a row (dA, dB) changes it by s (dB (A + dA) + B dA). That is a
product of two thin matrices, from which every inner product follows without forming it.
"""

import math

import torch
from torch import Tensor

from .layout import Factors, Layout
from .updates import Updates


def product_gram(layout: Layout, parameters: Tensor, updates: Updates) -> Tensor:
    """Inner products between the rows' changes to the weights, the output layer's included."""
    gram = torch.zeros(len(updates), len(updates), dtype=torch.float64, device=updates.device)
    for pair in layout.factors:
        a, b, da, db = _read(pair, parameters, updates)
        gram += pair.scale**2 * _gram(
            torch.cat([db, b.expand_as(db)], dim=2), torch.cat([a + da, da], dim=1)
        )
    paired = {entry for pair in layout.factors for entry in (pair.a, pair.b)}
    for entry in layout.parameters:
        if entry not in paired:
            rows = updates.columns(entry.span).double()
            gram += rows @ rows.T
    return ((gram + gram.T) / 2).cpu()


def averaging_error(layout: Layout, parameters: Tensor, updates: Updates) -> float | None:
    """How far the product of the mean factors is from the mean product, over the latter's change.

    None if the mean product does not change.
    """
    error = change = 0.0
    for pair in layout.factors:
        a, b, da, db = _read(pair, parameters, updates)
        mean_a, mean_b = da.mean(dim=0), db.mean(dim=0)
        missed = torch.einsum("kdr,krn->dn", db - mean_b, da - mean_a) / len(updates)
        whole = mean_b @ (a + mean_a) + b @ mean_a + missed
        error += pair.scale**2 * float(missed.square().sum())
        change += pair.scale**2 * float(whole.square().sum())
    return math.sqrt(error / change) if change else None


def _read(pair: Factors, parameters: Tensor, updates: Updates) -> tuple[Tensor, ...]:
    """A (r, n), B (d, r), and each row's change of them, in float64."""
    rank, count = pair.a.shape[0], len(updates)
    a, b = (parameters[entry.span].double() for entry in (pair.a, pair.b))
    da, db = (updates.columns(entry.span).double() for entry in (pair.a, pair.b))
    return (
        *(a.view(rank, -1), b.view(-1, rank)),
        *(da.reshape(count, rank, -1), db.reshape(count, -1, rank)),
    )


def _gram(left: Tensor, right: Tensor) -> Tensor:
    """Of the products `left[i] @ right[i]`, a row at a time to bound the memory."""
    rows = zip(left, right, strict=True)
    return torch.stack([((u.T @ left) * (v @ right.mT)).sum(dim=(1, 2)) for u, v in rows])
