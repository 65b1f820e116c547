"""Federated adversarial training: honest clients also train on adversarial examples.

Future work in the BackFed benchmark, against triggers that are adversarial examples. The examples
are those of Madry et al., ICLR 2018.

A share of each batch is replaced. Each image starts at a random point within `epsilon` of itself,
and takes `steps` steps of 2.5 epsilon / `steps` along the sign of the loss's gradient, staying
within epsilon and within [0, 1]. It keeps its true label.
"""

import math

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.task import Batch
from ...core.training import Hook, Loop
from ...core.work import Work
from ..base import Defense
from ..registry import defense

_REACH = 2.5
"""All the steps together, in epsilons: enough to cross the ball from any start."""


@defense("adversarial_training")
class AdversarialTraining(Defense):
    epsilon: float = Field(0.05, gt=0, le=1, description="The largest change of a pixel in [0, 1].")
    steps: int = Field(3, ge=1, le=1000, description="Steps to find an example.")
    share: float = Field(0.5, gt=0, le=1, description="Share of a batch replaced, rounded up.")

    needs = ("classifier", "images")
    search_ranges = {"epsilon": Range(0.01, 0.3, log=True), "share": Range(0.25, 1.0)}
    assumes = "The trigger changes no pixel by much more than epsilon. Attackers do not obey it."
    cost = "On each honest client, `steps` more forward and backward passes over the share."
    differs = (
        "BackFed names the idea and gives no method. The default epsilon is the floor of IBA's "
        "bound, which starts at 0.3."
    )

    def client_hook(self, work: Work) -> Hook:
        return _AdversarialExamples(self, work)


class _AdversarialExamples(Hook):
    def __init__(self, options: AdversarialTraining, work: Work) -> None:
        self._options, self._random = options, work.generator("adversarial_training")

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        count = math.ceil(self._options.share * len(batch.inputs) - 1e-9)
        loop.model.module.eval()  # or the search would move BatchNorm's statistics
        examples = self._search(loop, Batch(batch.inputs[:count], batch.targets[:count]))
        loop.model.module.train()
        return Batch(torch.cat([examples, batch.inputs[count:]]), batch.targets)

    def _search(self, loop: Loop, clean: Batch) -> Tensor:
        epsilon, steps = self._options.epsilon, self._options.steps
        low, high = (clean.inputs - epsilon).clamp(min=0), (clean.inputs + epsilon).clamp(max=1)
        offset = torch.empty(clean.inputs.shape).uniform_(-epsilon, epsilon, generator=self._random)
        examples = (clean.inputs + offset.to(low.device)).clamp(low, high)
        for _ in range(steps):
            loop.work.interrupt()
            loss = loop.task_loss(Batch(examples.requires_grad_(), clean.targets))
            (slope,) = torch.autograd.grad(loss, examples)
            examples = (examples.detach() + _REACH * epsilon / steps * slope.sign()).clamp(
                low, high
            )
        return examples
