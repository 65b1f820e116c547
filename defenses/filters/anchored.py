"""Anchored: keep the updates that forecast the server's samples nearly as well as the best one.

Not from a paper. It remedies faults of FLORAL, at the price of needing true targets.

A client's error is the larger of two mean squared errors on the server's samples: that of its
model, and that of the model halfway to it from the global one. The halfway model exposes an update
that forecasts well but does not average well. Clients within `tolerance` times the least error
stay, so nobody need be rejected.
"""

import torch
from pydantic import Field

from ...core.search import Range
from ...core.updates import Updates, Verdict
from ..base import Defense
from ..context import Context
from ..registry import defense
from ._forecasts import forecast


@defense("anchored")
class Anchored(Defense):
    tolerance: float = Field(
        3.0, ge=1, le=1e6, description="Errors up to this many times the least stay."
    )

    needs = ("forecaster", "model", "root")
    search_ranges = {"tolerance": Range(1.2, 10.0, log=True)}
    revision = 2
    knows_bases = True
    assumes = (
        "One honest client in each round, and true targets on the server. It lets small biases "
        "through, and does not see the `trapdoor` attack or a backdoor."
    )
    cost = "2K passes over the server's samples."

    def screen(self, updates: Updates, context: Context) -> Verdict:
        assert context.setting.root
        targets = context.setting.root.targets.double()
        forecasts = torch.stack([forecast(updates, context, share) for share in (1.0, 0.5)])
        both = (forecasts - targets).square().flatten(2).mean(dim=2).cpu()
        whole, halfway = both.where(both.isfinite(), torch.inf)
        errors = whole.maximum(halfway)
        least = float(errors.min())
        keep = errors.isfinite() & (errors <= self.tolerance * least)
        context.notes["least_error"] = least

        def reason(row: int) -> str:
            if not errors[row].isfinite():
                return "its forecasts are not finite"
            model = "its model" if whole[row] >= halfway[row] else "the model halfway to it"
            return (
                f"{model} has an MSE of {errors[row]:.3g} on the server's samples, over "
                f"{self.tolerance:g} times the round's least, {least:.3g}"
            )

        reasons = {row: reason(row) for row in range(len(updates)) if not keep[row]}
        return Verdict(keep, errors, {"mse": whole, "midpoint_mse": halfway}, reasons)
