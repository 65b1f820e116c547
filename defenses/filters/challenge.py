"""Challenge: does an update answer this round's model, or an earlier one?

New in fedsiege.

Each broadcast carries fresh random noise z. On its own samples the server finds how the noise
changed the gradient, r = g(w) - g(w + z). Training on w + z moves along r, and training on any
earlier model knows nothing of it. An update stays if its cosine with r is above `threshold`.
The noise is taken out again at the end of the round.
"""

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.seeds import seeded
from ...core.updates import Updates, Verdict
from ..base import Defense
from ..context import Context
from ..registry import defense


@defense("challenge")
class Challenge(Defense):
    noise: float = Field(
        0.3, gt=0, le=1e6, description="The noise's size, relative to each tensor's."
    )
    threshold: float = Field(0.1, ge=-1, lt=1, description="The least cosine that stays.")

    needs = ("model", "root")
    search_ranges = {"noise": Range(0.1, 1.0, log=True), "threshold": Range(0.0, 0.3)}
    suspect_score = "low"
    revision = 2
    assumes = (
        "The attacker does no work on this round's model. It says nothing of whether an update "
        "is poisoned, so follow it with a robust rule."
    )
    cost = "Two gradients over the root samples, and one pass over the updates."

    def before_broadcast(self, context: Context) -> Tensor:
        vector, generator = context.vector, context.generator("noise")
        if "noise" in context.state:  # the round before was never closed, or revision 1 left it in
            vector = vector - context.state["noise"].to(vector.device)
        noise = torch.zeros_like(vector)
        for entry in context.setting.layout.parameters:
            values = vector[entry.span]
            drawn = torch.randn(len(values), generator=generator).to(values.device)
            noise[entry.span] = self.noise * values.square().mean().sqrt() * drawn
        context.state["noise"] = noise
        return vector + noise

    def screen(self, updates: Updates, context: Context) -> Verdict:
        plain = context.vector - context.state["noise"]
        response = _gradient(plain, context) - _gradient(context.vector, context)
        lengths = updates.norms * float(response.norm())
        fit = updates.dot(response) / lengths.clamp(min=torch.finfo(lengths.dtype).tiny)
        return Verdict(fit > self.threshold, fit)

    def after_step(self, vector: Tensor, context: Context) -> Tensor:
        return vector.sub(context.state.pop("noise"))

    def without_step(self, vector: Tensor, context: Context) -> Tensor:
        return self.after_step(vector, context)


def _gradient(vector: Tensor, context: Context) -> Tensor:
    model, task, root = context.setting.model, context.setting.task, context.setting.root
    assert model and task and root
    model.load(vector)
    model.module.train()
    task.start_epoch(model.module)
    model.zero_gradient()
    batch = task.raw(root)
    with seeded(context.seed("dropout"), device=model.device), torch.enable_grad():
        task.loss(model.module(task.normalise(batch.inputs)), batch.targets).backward()
    return model.gradient.clone()
