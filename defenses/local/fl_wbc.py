"""FL-WBC: honest clients perturb the weights where an attack's effect could hide.

Sun et al., NeurIPS 2021.

Training does not wash out a change along which the gradient stays the same. So after every step
but an epoch's first, each weight draws Laplace noise. If its gradient has changed by no more than
the size of that draw since the step before, the weight moves by the draw times the learning rate.
Biases are left alone.
"""

import torch
from pydantic import Field

from ...core import seeds
from ...core.training import Hook, Loop
from ...core.work import Work
from ..base import Defense
from ..context import DefenseSetting
from ..registry import defense


@defense("fl_wbc")
class FlWbc(Defense):
    scale: float = Field(0.4, ge=0, le=1e6, description="Scale of the Laplace noise.")

    assumes = "An attack persists in directions where honest losses are flat."
    cost = "On each honest client, D random draws in every step, and one stored gradient."
    differs = (
        "The default scale is that of the authors' CIFAR-10 example. BackFed's paper calls the "
        "method norm clipping, and its code does not have it."
    )

    def check(self, setting: DefenseSetting) -> list[str]:
        typical, batch = setting.typical_samples, setting.recipe.batch_size
        if typical is None or typical > batch + 1:
            return []
        warning = (
            f"fl_wbc acts from an epoch's second step, and a typical client's {typical} samples "
            f"make one batch of {batch}. Lower training.batch_size."
        )
        return [warning]

    def client_hook(self, work: Work) -> Hook:
        return _Perturbation(self.scale, work)


class _Perturbation(Hook):
    def __init__(self, scale: float, work: Work) -> None:
        self._random = seeds.generator(work.seed, "fl_wbc", device=work.model.device)
        self._previous = torch.zeros_like(work.model.parameters)
        self._scales = torch.full_like(self._previous, scale)
        for entry in work.model.layout.parameters:
            if "bias" in entry.name.rpartition(".")[2]:
                self._scales[entry.span] = 0

    def after_step(self, loop: Loop) -> None:
        gradient = loop.model.gradient
        if loop.step_in_epoch:
            uniform = torch.empty_like(gradient).uniform_(-1, 1, generator=self._random)
            # The inverse of Laplace's distribution function, which is infinite at exactly -1.
            size = uniform.abs().clamp_(max=1 - 2**-24).neg_().log1p_().neg_().mul_(self._scales)
            size *= self._previous.sub_(gradient).abs_() <= size
            loop.model.parameters.add_(size.copysign_(uniform), alpha=loop.lr)
        self._previous.copy_(gradient)
