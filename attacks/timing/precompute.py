"""Precomputing: attack an earlier model between invitations, and answer at once.

The whole attack runs in the background, on the last model that any attacker was sent. When an
invitation comes, the change that it made to that model is the answer. An attacker that has
nothing ready yet attacks the round's own model, as `naive` does.
"""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field
from torch.nn.functional import normalize

from ...core.coalition import Coalition
from ...core.options import Neutral
from ...core.packing import State
from ...core.training import Hook, Loop, train
from ...core.work import Result, Work
from ..base import Timing
from ..registry import timing


@timing("precompute")
class Precompute(Timing):
    threat = "Shares the models that it is sent with its colluders, and computes between rounds."

    lag: int = Field(
        1,
        ge=1,
        description="The fewest rounds that the background work takes.",
    )
    cost: Annotated[Literal["charged", "free"], Neutral("free")] = Field(
        "charged",
        description="In a timed run, a result serves only once the attacker's device could have "
        "finished it. `free` has it ready after `lag` rounds whatever it costs: an oracle.",
    )
    who: Literal["all", "invited"] = Field(
        "all",
        description="`invited` simulates only the work of those about to be invited. That is "
        "quicker in a large coalition, and understates the cost.",
    )
    top_up: float = Field(
        0,
        ge=0,
        description="Add one honest step on the round's own model, stretched to this multiple of "
        "the prepared update's length, to pass a test of freshness.",
    )

    @property
    def background(self) -> tuple[int, bool]:
        return self.lag, self.who == "all"

    @property
    def free_background(self) -> bool:
        return self.cost == "free"

    def idle(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> State:
        result = attack(work, coalition)
        return {"delta": result.delta, "steps": result.steps, "details": result.details}

    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        if (ready := work.watch.prepared) is None:
            return attack(work, coalition)
        delta = ready["delta"]
        if self.top_up:
            train(work, [_OneStep()])
            width, delta = work.model.layout.trainable, delta.to(work.model.device, copy=True)
            step = normalize(work.delta()[:width], dim=0)
            delta[:width] += self.top_up * delta[:width].norm() * step
        return Result(delta, ready["steps"], ready["details"])


class _OneStep(Hook):
    def after_step(self, loop: Loop) -> None:
        loop.stop = True
