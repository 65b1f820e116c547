"""DP-FedAvg: clip, sum and add noise, so that the model hides whether any one client took part.

McMahan et al., ICLR 2018. Adaptive clipping: Andrew et al., NeurIPS 2021.

Each client is invited independently, with probability K0 / N. The step is the sum of the updates,
each clipped to the norm C, plus Gaussian noise of deviation z C, divided by K0 whatever number
arrived. A round with no update still adds noise. Each round's record has the epsilon spent so far,
or the reason why none holds.

With `adaptive`, C starts at `bound` and follows a quantile of the norms, from a noisy count of the
updates within it. That count is paid for by a little more noise on the sum.
"""

import math
from typing import Any, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor

from ...core.errors import InputError
from ...core.search import Range
from ...core.updates import Updates
from ..aggregators.norm_clipping import clip
from ..aggregators.weak_dp import noisy
from ..base import Aggregate, Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense
from ._accountant import epsilon_of, noise_for, opacus

LEAST_NOISE = 0.01
"""Below this multiplier, epsilon is in the thousands after one round."""


@defense("dp_fedavg")
class DpFedAvg(Defense):
    bound: float = Field(1.0, gt=0, le=1e30, description="C, the largest norm of an update.")
    noise_multiplier: float | None = Field(
        None, ge=0, le=1e6, description="z. If neither it nor `epsilon` is set, 1."
    )
    epsilon: float | None = Field(
        None, ge=0.01, le=1000, description="The privacy loss to spend, in place of z."
    )
    rounds: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Rounds over which `epsilon` is spent; the run's if unset.",
    )
    delta: float | None = Field(
        None, gt=0, lt=1, description="If unset, the lower of 1e-5 and 1 / (10 N)."
    )
    adaptive: bool = Field(False, description="Let C follow a quantile of the norms.")
    quantile: float = Field(0.5, gt=0, lt=1, description="The share of updates that C aims to fit.")
    adaptation_rate: float = Field(0.2, gt=0, le=10, description="How fast C's logarithm moves.")

    poisson_sampling = True
    clips = True
    allows_running_statistics = False
    revision = 2
    search_ranges = {"bound": Range(0.03, 3.0, log=True)}
    knows_bases = True
    assumes = (
        "A trusted server. Epsilon is what a deployment with these settings would earn: a run's "
        "noise follows from its recorded seed, so the run itself protects nobody."
    )
    cost = "Two passes over the updates, and D random numbers."
    differs = (
        "Clients count equally, and buffers never change. The adaptive count's noise has "
        "deviation max(K0 / 20, z), since the paper's K0 / 20 is too little in a small round."
    )

    @field_validator("bound", mode="before")
    @classmethod
    def _not_relative(cls, given: Any) -> Any:
        if isinstance(given, str) and given.lower().endswith("x"):
            raise ValueError(
                f"the round's median norm is not private, so {given:.40} would earn no epsilon. "
                "Give a number, and adaptive: true to follow the median privately."
            )
        return given

    @model_validator(mode="after")
    def _one_source_of_noise(self) -> Self:
        if self.epsilon is not None and self.noise_multiplier is not None:
            raise ValueError("epsilon and noise_multiplier each decide the noise. Give only one.")
        if self.epsilon is None and self.rounds is not None:
            raise ValueError("rounds has no effect without epsilon. Set both or neither.")
        return self

    def bears(self, count: int) -> int:
        return minority(count)

    def over(self, rounds: int) -> Self:
        """So a sweep's pretraining, which is a shorter run, spends only its part of `epsilon`."""
        is_open = self.epsilon is not None and self.rounds is None
        return self.model_copy(update={"rounds": rounds}) if is_open else self

    def check(self, setting: DefenseSetting) -> list[str]:
        opacus()  # now, or loading Opacus would count as defense time
        self._noise(setting)
        if self._delta(setting) * setting.population < 1:
            return []
        warning = (
            f"dp_fedavg: delta={self.delta:g} is not below 1 / {setting.population}, so it allows "
            "some client's data to be published whole."
        )
        return [warning]

    def before_broadcast(self, context: Context) -> Tensor:
        """A round is paid for as it opens, whatever then becomes of it."""
        state, setting = context.state, context.setting
        history = [list(entry) for entry in state.get("history", [])]
        noise = state["noise"] = state["noise"] if "noise" in state else self._noise(setting)
        rate, unpaid = _sampling_rate(setting), context.round - _paid(history)
        if context.not_private or noise < LEAST_NOISE:
            state.setdefault("void", context.not_private or "the noise is too little")
        if unpaid > 1:
            state.setdefault("void", f"the rounds before {context.round} ran without this stage")
        if not history or history[-1][:2] != [noise, rate]:
            history.append([noise, rate, 0])
        history[-1][2] += unpaid
        state["history"], delta = history, self._delta(setting)

        spent = None if "void" in state else epsilon_of([*map(tuple, history)], delta)
        if spent is not None and self.epsilon is not None and spent > self.epsilon:
            raise InputError(
                f"dp_fedavg: epsilon={self.epsilon:g} is spent after round {context.round - 1}. "
                "To carry a run on, give the stage the whole length as rounds from the start, or "
                "a noise_multiplier."
            )
        context.privacy = {"epsilon": spent, "delta": delta, "reason": state.get("void")}
        context.notes["noise_multiplier"] = noise
        return context.vector

    def transform(self, updates: Updates, context: Context) -> Updates:
        bound = context.state.get("bound", self.bound)
        context.memo["within"] = float((updates.norms <= bound).sum()) - len(updates) / 2
        return clip(updates, bound, context)

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        sizes = [1] * len(updates) if updates.members is None else [*map(len, updates.members)]
        weights = torch.tensor(sizes, dtype=torch.float64) / context.setting.invited
        return Aggregate(updates.combine(weights))

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        state, expected = context.state, context.setting.invited
        bound, noise = state.get("bound", self.bound), state["noise"]
        if self.adaptive:
            count_noise = max(expected / 20, noise) if noise else 0.0
            drawn = float(torch.randn((), generator=context.generator("count")))
            share = 0.5 + (context.memo.get("within", 0.0) + count_noise * drawn) / expected
            change = -self.adaptation_rate * (share - self.quantile)
            state["bound"] = min(max(bound * math.exp(min(change, 50)), 1e-30), 1e30)
            noise = noise and (noise**-2 - (2 * count_noise) ** -2) ** -0.5
        sigma = context.notes["sigma"] = noise * bound / expected
        return noisy(step, sigma, context.generator("noise", device=step.device))

    def after_step(self, vector: Tensor, context: Context) -> Tensor:
        width = context.setting.layout.trainable
        vector[width:] = context.vector[width:]  # nothing clips the buffers
        return vector

    def _delta(self, setting: DefenseSetting) -> float:
        return self.delta or min(1e-5, 0.1 / setting.population)

    def _noise(self, setting: DefenseSetting) -> float:
        if self.epsilon is None:
            return 1.0 if self.noise_multiplier is None else self.noise_multiplier
        if (rounds := self.rounds or setting.rounds) is None:
            raise InputError("dp_fedavg: epsilon is spent over a number of rounds. Set rounds.")
        if rounds < (setting.rounds or 0):
            raise InputError(
                f"dp_fedavg: epsilon would be spent after rounds={rounds}, and the run has "
                f"{setting.rounds}. Start a run in which the stage's rounds is the whole length."
            )
        try:
            return noise_for(self.epsilon, self._delta(setting), _sampling_rate(setting), rounds)
        except ValueError:
            raise InputError(
                f"dp_fedavg: no noise brings {rounds} rounds under epsilon={self.epsilon:g} at "
                f"delta={self._delta(setting):g}. Raise either."
            ) from None


def _sampling_rate(setting: DefenseSetting) -> float:
    return min(1.0, setting.invited / setting.population)


def _paid(history: list[list[Any]]) -> int:
    return sum(rounds for _, _, rounds in history)
