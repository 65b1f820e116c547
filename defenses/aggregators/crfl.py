"""CRFL: clip and perturb the whole model, then predict by a vote of noisy copies.

Xie et al., ICML 2021.

After the step of round t, the model is clipped to the norm min(rho, slope t + intercept), and then
gets noise, except in the last round. The last round's accuracy and ASR come from a majority vote of
the same noisy copies. Earlier rounds are evaluated plainly, and the saved model is the plain one.
No certified radius is computed.
"""

import math
from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from ...core.sizes import Size, absolute
from ...core.task import Predictor
from ...core.updates import Updates, norm
from .._backfed import by_dataset
from .._sizes import DEVIATIONS, Bound, length, median_norm
from ..base import Defense, minority
from ..context import Context
from ..registry import defense
from .norm_clipping import clip
from .weak_dp import WeakDP, noisy


@defense("crfl")
class CRFL(Defense):
    clip: Literal["model", "update"] = Field(
        "model", description="Clip the model, or clip and perturb the updates as `weak_dp` does."
    )
    rho: float | None = Field(
        None,
        gt=0,
        le=1e30,
        description="Largest norm of the model; twice the starting model's if unset.",
    )
    slope: float = Field(0.0, ge=0, le=1e6, description="Growth of the norm limit in a round.")
    intercept: float | None = Field(
        None,
        gt=0,
        le=1e30,
        description="The norm limit in round 0. If unset, the limit is always rho.",
    )
    bound: Bound = Field("1.5x", description="Largest norm of an update, for `clip: update`.")
    sigma: Size = Field("0.01x", description="Standard deviation of the noise in training.")
    eval_sigma: Size = Field("0.01x", description="Standard deviation of a copy's noise.")
    copies: int = Field(1000, ge=1, le=1_000_000, description="Noisy copies that vote.")

    needs = ("model", "classifier")
    clips = True
    search_ranges = {"sigma": DEVIATIONS, "eval_sigma": DEVIATIONS}
    knows_bases = True
    assumes = "The backdoor changes the model by little, and the model bears the noise."
    cost = "One pass over the updates. The last evaluation takes `copies` times as long."
    differs = (
        "The authors' limits (rho 15, slope 0.1, intercept 2) suit only their small MNIST model, "
        "so the default follows the starting model instead, and the noise follows the round's "
        "median norm. BackFed's CRFL is `weak_dp` with the vote, and it takes the vote for "
        "accuracy but not for ASR."
    )

    @model_validator(mode="after")
    def _slope_has_a_start(self) -> Self:
        if self.slope and self.intercept is None:
            raise ValueError("slope has no effect without intercept. Set both or neither.")
        return self

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        options = {"clip": "update", "eval_sigma": 0.01, "copies": 100} | WeakDP.backfed(dataset)
        return options | by_dataset(dataset, "eval_sigma", 0.025, 0.025, 0.01)

    @property
    def reads_rows(self) -> bool:
        return self.clip == "update"

    def bears(self, count: int) -> int:
        return minority(count) if self.clip == "update" else 0

    def transform(self, updates: Updates, context: Context) -> Updates:
        if self.clip == "model":
            return updates
        self._measure(updates, context)
        return clip(updates, self.bound, context)

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        if self.clip == "model":
            self._measure(counted, context)
            return step
        return noisy(step, context.notes["sigma"], context.generator("noise", device=step.device))

    def after_step(self, vector: Tensor, context: Context) -> Tensor:
        if self.clip == "update":
            return vector
        width = context.setting.layout.trainable
        parameters = vector[:width]
        size, limit = norm(parameters), self._limit(context)
        context.notes.update(rho=limit, model_norm=size)
        if size > limit:
            parameters = Updates(parameters[None]).clipped(limit).row(0)
        if context.round != context.setting.rounds:
            generator = context.generator("noise", device=vector.device)
            parameters = noisy(parameters, context.notes["sigma"], generator)
        return torch.cat([parameters, vector[width:]])

    def predictor(self, vector: Tensor, context: Context) -> Predictor | None:
        setting = context.setting
        sigma = absolute(self.eval_sigma, lambda: context.state.get("median_norm", 0.0))
        if not sigma or setting.rounds not in (None, context.round):
            return None
        task, model = setting.task, setting.model
        assert task and model

        def vote(inputs: Tensor) -> Tensor:
            # The stream starts again in each call, so every input meets the same copies.
            generator = context.generator("copies", device=model.device)
            parameters, classes = vector[: setting.layout.trainable], task.info.classes
            tally = torch.zeros(len(inputs), classes, dtype=torch.int64, device=model.device)
            inputs, held = inputs.to(model.device), model.vector.clone()
            model.load(vector)
            try:
                for _ in range(self.copies):
                    model.parameters.copy_(noisy(parameters, sigma, generator))
                    tally += torch.nn.functional.one_hot(
                        task.predict(model.module, inputs), classes
                    )
            finally:
                model.load(held)
            return tally.argmax(dim=1)

        return vote

    def _measure(self, updates: Updates, context: Context) -> None:
        context.notes["sigma"] = length(self.sigma, updates)
        if isinstance(self.eval_sigma, str):
            context.state["median_norm"] = median_norm(updates)

    def _limit(self, context: Context) -> float:
        if self.rho is None and not context.state.get("rho"):
            context.state["rho"] = 2 * norm(context.parameters)
        # A model that starts at zero gives no scale, and a limit of zero would keep it there.
        rho: float = self.rho or context.state["rho"] or math.inf
        if self.intercept is None:
            return rho
        return min(rho, self.slope * context.round + self.intercept)
