"""Scaffold: correct each client's drift with control variates.

Karimireddy et al., ICML 2020.

The server sends c with the model, and client i holds c_i. Every local gradient gains c - c_i.
With L the distance that the round's steps travel along a unit gradient, c_i then changes by
-c - update / L, and c by the sum of those changes over N. Both sides count only accepted
updates, so c stays the mean of all the c_i, unless a stage rescales the updates.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.training import Hook, Loop
from ...core.updates import Updates
from ...core.work import Work
from .._sizes import median_norm
from ..context import Context
from ..registry import defense
from ._steps import CountsSteps, travel, travels

KEY = "scaffold"
MOST_PULL = 5


@defense("scaffold")
class Scaffold(CountsSteps):
    sums_rows = True
    revision = 2
    assumes = "Every client is honest. It is an optimiser: put a filter or clipping beside it."
    cost = "Twice the download. One vector for each client and one on the server."
    differs = (
        "Clients upload no control variate, which would bypass the defenses: the server works it "
        "out from the accepted update. L allows for momentum and a rate schedule. Under Adam the "
        "variates are mean step directions, so they correct the step instead of the gradient. "
        "Beside a defense, an update is rejected if it claims so few steps that it would move c "
        "over five times as far as the median one does."
    )

    def extras(self, context: Context) -> dict[str, Tensor]:
        return {KEY: _control(context)}

    def client_hook(self, work: Work) -> Hook:
        shared = work.extras[KEY]
        own = work.state.get(KEY, torch.zeros_like(shared)).to(shared.device)
        return _Corrected(shared - own)

    def prepare(self, updates: Updates, context: Context) -> Updates:
        updates = super().prepare(updates, context)
        if not context.defended or not len(updates):
            return updates
        # A defense judges an update's length, and c gains that length over L.
        lengths = travels(context.setting.recipe, updates)
        usual = (updates.norms / lengths).quantile(0.5)
        pull = updates.norms.clamp(max=median_norm(updates)) / lengths
        return updates.select(pull <= MOST_PULL * usual)

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        control, setting = _control(context), context.setting
        directions = counted.combine(1 / travels(setting.recipe, counted))
        context.state["c"] = control - (len(counted) * control + directions) / setting.population
        return step


def _control(context: Context) -> Tensor:
    control: Tensor = context.state.get("c", torch.zeros_like(context.parameters))
    return control.to(context.setting.device)


@dataclass
class _Corrected(Hook):
    correction: Tensor

    def gradient(self, loop: Loop) -> None:
        if loop.recipe.optimizer == "sgd":
            loop.model.gradient.add_(self.correction)

    def after_step(self, loop: Loop) -> None:
        if loop.recipe.optimizer != "sgd":
            loop.model.parameters.sub_(self.correction, alpha=loop.lr)

    def end(self, loop: Loop) -> None:
        update = loop.work.delta()[: len(self.correction)]
        loop.work.state[KEY] = -self.correction - update / travel(loop.recipe, max(1, loop.step))
