"""FedProx: tie each client's training to the global model.

Li et al., MLSys 2020.

An honest client adds (mu / 2) |v - w|^2 to its loss, where v is its model and w the one it was
sent. The server does nothing more.
"""

from dataclasses import dataclass

from pydantic import Field
from torch import Tensor

from ...core.training import Hook, Loop
from ...core.work import Work
from ..base import Defense
from ..registry import defense


@defense("fedprox")
class FedProx(Defense):
    mu: float = Field(0.01, ge=0, le=1e6, description="The weight of the proximal term.")

    defends = False
    assumes = "Every client is honest. It is an optimiser: put a defense beside it."
    cost = "One pass over the parameters in each local step."

    def client_hook(self, work: Work) -> Hook:
        return Proximal(self.mu, work.start[: work.model.layout.trainable])


@dataclass
class Proximal(Hook):
    weight: float
    centre: Tensor

    def gradient(self, loop: Loop) -> None:
        loop.model.gradient.add_(loop.model.parameters - self.centre, alpha=self.weight)
