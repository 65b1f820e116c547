"""Whether the defending stages changed a round's step, judged by what their hooks return."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.updates import Updates, norm
from .base import Defense

ROUNDING = 1e-5
"""Two averages of the same rows differ by less than this share of their length."""
_SAMPLED_COLUMNS = 256


@dataclass
class Effect:
    """Watches the hooks of one round until one of them has made a difference."""

    acted: bool = False

    def watches(self, stage: Defense) -> bool:
        return stage.defends and not self.acted

    def see_rows(self, stage: Defense, given: Updates, passed: Updates) -> None:
        """Dealing the rows into groups is no defense, even where uneven groups shift the mean."""
        if self.watches(stage) and not passed.regroups(given):
            fewer = passed.members is not None and len(passed) < len(given)
            self.acted = fewer or _departs(
                given, lambda at: passed.columns(at).mean(0), passed.mean
            )

    def see_aggregate(self, stage: Defense, rows: Updates, vector: Tensor | None) -> None:
        if self.watches(stage):
            self.acted = vector is None or _departs(rows, vector.__getitem__, lambda: vector)

    def call(
        self, stage: Defense, hook: Callable[..., Tensor], vector: Tensor, *rest: object
    ) -> Tensor:
        """The result of a hook that replaces a vector, and may do so in place."""
        if not self.watches(stage):
            return hook(vector, *rest)
        given = vector.clone()
        result = hook(vector, *rest)
        self.acted = not torch.equal(result, given)
        return result


def _departs(rows: Updates, part: Callable[[Tensor], Tensor], whole: Callable[[], Tensor]) -> bool:
    """Whether a vector differs from the rows' mean. A few columns show it for most rules."""
    at = torch.arange(0, rows.width, max(1, rows.width // _SAMPLED_COLUMNS))
    return _differ(rows.columns(at).mean(0), part(at)) or _differ(rows.mean(), whole())


def _differ(expected: Tensor, found: Tensor) -> bool:
    return not norm(found - expected) <= ROUNDING * norm(expected)
