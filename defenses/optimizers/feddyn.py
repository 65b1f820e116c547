"""FedDyn: a linear term per client, so that the clients' optima meet at the joint one.

Acar et al., ICLR 2021.

Client i minimises its loss - <q_i, v> + (alpha / 2) |v - w|^2, and then subtracts alpha times its
update from q_i. The server holds h, the mean of q_i over all N clients, and steps by the
aggregate minus h / alpha. Both sides count only accepted updates, so they agree unless a
stage rescales the updates.
"""

from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.training import Hook, Loop
from ...core.updates import Updates
from ...core.work import Work
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense
from .fedprox import Proximal

KEY = "feddyn"


@defense("feddyn")
class FedDyn(Defense):
    alpha: float = Field(0.1, gt=0, le=1e6, description="The weight of the regulariser.")

    defends = False
    sums_rows = True
    assumes = "Every client is honest. It is an optimiser: put a filter or clipping beside it."
    cost = "One vector for each client and one on the server."

    def check(self, setting: DefenseSetting) -> list[str]:
        if setting.server_lr != 1:
            raise InputError(
                f"feddyn sets the size of the server's step itself, but server.lr is "
                f"{setting.server_lr}. Set server.lr=1."
            )
        return []

    def client_hook(self, work: Work) -> Hook:
        centre = work.start[: work.model.layout.trainable]
        linear = work.state.get(KEY, torch.zeros_like(centre)).to(centre.device)
        return _Regulariser(self.alpha, centre, linear)

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        mean = context.state.get("h", torch.zeros_like(step)).to(step.device)
        shares = torch.ones(len(counted), dtype=torch.float64) / context.setting.population
        context.state["h"] = mean = mean - counted.combine(self.alpha * shares)
        return step - mean / self.alpha  # type: ignore[no-any-return]


@dataclass
class _Regulariser(Proximal):
    linear: Tensor

    def gradient(self, loop: Loop) -> None:
        super().gradient(loop)
        loop.model.gradient.sub_(self.linear)

    def end(self, loop: Loop) -> None:
        loop.work.state[KEY] = self.linear - self.weight * (loop.model.parameters - self.centre)
