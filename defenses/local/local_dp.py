"""Local DP: honest clients clip each minibatch's gradient and add noise to it.

As in the BackFed benchmark.

The whole minibatch is clipped at once. This is not DP-SGD, which clips each sample, and it earns
no privacy budget.
"""

import torch
from pydantic import Field

from ...core import seeds
from ...core.training import Hook, Loop
from ...core.work import Work
from ..base import Defense
from ..registry import defense


@defense("local_dp")
class LocalDp(Defense):
    bound: float = Field(5.0, gt=0, le=1e30, description="Largest norm of a minibatch's gradient.")
    sigma: float = Field(
        0.01, ge=0, le=1e6, description="Deviation of the noise on each coordinate."
    )

    assumes = "Honest clients' noise wears a backdoor down. Attackers do not obey it."
    cost = "On each honest client, D random draws in every step."
    differs = "One revision of BackFed clips and adds noise while the loss is still scaled."

    def client_hook(self, work: Work) -> Hook:
        return _NoisyGradient(self, work)


class _NoisyGradient(Hook):
    def __init__(self, options: LocalDp, work: Work) -> None:
        self._options = options
        self._random = seeds.generator(work.seed, "local_dp", device=work.model.device)

    def gradient(self, loop: Loop) -> None:
        gradient = loop.model.gradient
        gradient.mul_((self._options.bound / gradient.norm()).clamp(max=1))
        if sigma := self._options.sigma:
            gradient += torch.empty_like(gradient).normal_(0, sigma, generator=self._random)
