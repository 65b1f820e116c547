"""What the optimisers make of the number of steps that a client claims."""

import math

import torch
from pydantic import Field
from torch import Tensor

from ...core.recipe import Recipe
from ...core.updates import Updates
from ..base import Defense
from ..context import Context, DefenseSetting

TYPICAL_ROUNDS_ALLOWED = 50
STEPS_ALLOWED_BLIND = 10_000


def travel(recipe: Recipe, steps: int) -> float:
    """How far `steps` steps move the model along a constant gradient of 1.

    At a constant rate this is the rate times FedNova's a, which without momentum is `steps`.
    Adam's steps have the size of the rate whatever the gradient, so it counts as having none.
    """
    rho = recipe.momentum if recipe.optimizer == "sgd" else 0.0

    def gathered(count: float) -> float:
        return float(count - rho * (1 - rho**count) / (1 - rho)) / (1 - rho)

    epochs = max(1, recipe.epochs)
    return sum(
        recipe.lr_in(epoch)
        * (gathered(steps * (epoch + 1) / epochs) - gathered(steps * epoch / epochs))
        for epoch in range(epochs)
    )


def travels(recipe: Recipe, updates: Updates) -> Tensor:
    distances = [travel(recipe, int(steps)) for steps in updates.steps.tolist()]
    return torch.tensor(distances, dtype=torch.float64)


class CountsSteps(Defense):
    """An optimiser that divides by a claimed step count, and so has to check it."""

    max_steps: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="An update that claims more local steps is rejected. If unset, 50 times the "
        "median client's.",
    )

    defends = False
    needs_single_updates = "divides each update by its client's step count"

    def prepare(self, updates: Updates, context: Context) -> Updates:
        steps, most = updates.steps, self._most_steps(context.setting)
        context.notes["max_steps"] = most
        context.scores["steps"] = dict(zip(updates.ids, steps.tolist(), strict=True))
        credible = (steps >= 1) & (steps <= most) & (steps == steps.round())
        return updates if credible.all() else updates.select(credible)

    def _most_steps(self, setting: DefenseSetting) -> int:
        if self.max_steps is not None:
            return self.max_steps
        if setting.typical_samples is None:
            return STEPS_ALLOWED_BLIND
        batches = math.ceil(setting.typical_samples / setting.recipe.batch_size)
        return TYPICAL_ROUNDS_ALLOWED * max(1, setting.recipe.epochs * batches)
