"""AutoAdapt: train the backdoor within the ranges that honest updates span, on several metrics.

Krauß et al., NDSS 2024, as others report it.

The attacker trains several honest models on the coalition's data, and takes the range of each
metric over their updates. Either end of a range is a constraint h <= 0, in units of its width,
which is at least 1% of the upper end. The loss gains the augmented Lagrangian's
max(0, lambda + a h)^2 / 2a for each, and after a step lambda becomes max(0, lambda + a h), so no
weight needs tuning.

If the final update breaks a constraint, the last iterate that met them all is sent. If none did,
it is blended towards the attacker's honest update until it does.
"""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Choice, Range
from ...core.training import Hook, Loop
from ..base import Stage, Strategy
from ..colluding import stand_ins
from ..registry import strategy
from ..turn import Turn
from ._blend import blend

Metric = Literal["norm", "cosine", "l1", "variance"]

_MEASURES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "norm": lambda update, mean: update.norm(),
    "cosine": lambda update, mean: torch.cosine_similarity(update, mean, dim=0),
    "l1": lambda update, mean: update.abs().sum(),
    "variance": lambda update, mean: update.var(correction=0),
}
_BLENDS = [*(1 - step / 16 for step in range(1, 16)), 1 / 32, 1 / 64]


@strategy("auto_adapt")
class AutoAdapt(Strategy):
    threat = (
        "Controls its training and holds the coalition's data. Guesses which metrics the defense "
        "looks at, and needs no copy of it."
    )
    stage = Stage.EVASION
    pools_data = True
    search_ranges = {
        "metrics": Choice(["norm"], ["norm", "cosine"], ["norm", "cosine", "l1", "variance"]),
        "scope": Choice("model", "tensor"),
        "penalty": Range(0.01, 1.0, log=True),
    }

    metrics: tuple[Metric, ...] = Field(
        ("norm", "cosine"),
        min_length=1,
        description="Of the update: `norm`, `cosine` to the honest mean, `l1` and `variance`.",
    )
    scope: Literal["model", "tensor"] = Field(
        "model", description="Measure all the parameters together, or each tensor's apart."
    )
    models: int = Field(5, ge=5, le=1000, description="Honest models, its own among them.")
    penalty: float = Field(1.0, gt=0, le=1e6, description="The Lagrangian's a.")

    def hooks(self, turn: Turn) -> list[Hook]:
        spans = [slice(0, turn.trainable)]
        if self.scope == "tensor":
            spans = [entry.span for entry in turn.work.model.layout.parameters]
        honest = torch.stack([turn.honest_update, *stand_ins(turn, self.models - 1)])
        return [Lagrangian(Ranges(honest, self.metrics, spans), turn.work.start, self.penalty)]

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        (hook,) = (hook for hook in turn.hooks if isinstance(hook, Lagrangian))
        if hook.ranges.hold(delta):
            turn.details["sent"] = "final"
            return delta
        if hook.last_within is not None:
            turn.details["sent"] = "earlier iterate"
            return hook.last_within
        turn.details["sent"] = "blend"
        for gamma in _BLENDS:
            turn.work.interrupt()
            if hook.ranges.hold(mixed := blend(turn.honest_update, delta, gamma, turn.trainable)):
                turn.details["blend"] = gamma
                return mixed
        turn.details["blend"] = 0.0
        return turn.honest_update.clone()


class Ranges:
    """The least and the most of each metric, on each span, over some honest updates."""

    def __init__(self, honest: Tensor, metrics: Sequence[str], spans: Sequence[slice]) -> None:
        self._mean, self._metrics, self._spans = honest.mean(dim=0), metrics, spans
        self.low, self.high = torch.stack([self.measure(row) for row in honest]).aminmax(dim=0)
        widths = (self.high - self.low).maximum(self.high.abs() / 100)
        self._widths = widths.where(widths > 0, 1.0)

    def measure(self, update: Tensor) -> Tensor:
        parts = [(update[span], self._mean[span]) for span in self._spans]
        return torch.stack([_MEASURES[name](*part) for name in self._metrics for part in parts])

    def excess(self, update: Tensor) -> Tensor:
        """Each constraint's h, which is positive where it is broken: (2, metrics x spans)."""
        found = self.measure(update)
        return torch.stack([found - self.high, self.low - found]) / self._widths

    def hold(self, update: Tensor) -> bool:
        return bool((self.excess(update) <= 0).all())


class Lagrangian(Hook):
    """Attributes:
    last_within: The latest whole update that met every constraint.
    """

    def __init__(self, ranges: Ranges, start: Tensor, penalty: float) -> None:
        self.ranges, self._start, self._penalty = ranges, start, penalty
        self.multipliers = ranges.low.new_zeros(2, len(ranges.low))
        self.last_within: Tensor | None = None

    def gradient(self, loop: Loop) -> None:
        parameters = loop.model.parameters
        update = (parameters - self._start[: len(parameters)]).requires_grad_()
        if not update.any():  # where the metrics have no direction
            return
        pressure = (self.multipliers + self._penalty * self.ranges.excess(update)).clamp(min=0)
        if pressure.any():
            (slope,) = torch.autograd.grad(pressure.square().sum() / (2 * self._penalty), update)
            loop.model.gradient.add_(slope)

    def after_step(self, loop: Loop) -> None:
        update = loop.model.vector - self._start
        excess = self.ranges.excess(update)
        self.multipliers = (self.multipliers + self._penalty * excess).clamp(min=0)
        if (excess <= 0).all():
            self.last_within = update
