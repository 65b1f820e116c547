"""Feedback: blend in more poison while the global model shows that it gets through, and else less.

New in fedsiege. It is a cheap form of 3DFed's idea, and needs no forced schedule.

With its own honest update h and poisoned update b, each colluder sends (1 - gamma) h + gamma b.
When attackers are next invited, they take the cosine of the model's change with the leader's last
b - h. If it is above that of rounds without poison, gamma grows by half, and otherwise it is
halved, within 1/16 and 16.

Attackers never see a round that none of them was invited to. So in every few of their own rounds
they send h alone, and a running mean of those rounds' cosines is the level to beat. It starts at 0.
"""

import torch
from pydantic import Field
from torch import Tensor

from ...core.packing import State
from ...core.search import Choice, Range
from ..base import Stage, Strategy
from ..registry import strategy
from ..turn import Turn
from ._blend import LEAST_GAMMA, MOST_GAMMA, blend

_STATE = "feedback"


@strategy("feedback")
class Feedback(Strategy):
    threat = (
        "Sends any update it likes. Knows nothing of the defense. The colluders keep the last "
        "model that they saw."
    )
    stage = Stage.EVASION
    in_loop = False
    search_ranges = {"most": Range(1.0, MOST_GAMMA, log=True), "honest_every": Choice(3, 5, 10)}

    gamma: float = Field(1.0, ge=LEAST_GAMMA, le=1024, description="The first gamma.")
    most: float = Field(MOST_GAMMA, ge=LEAST_GAMMA, le=1024, description="The largest gamma.")
    honest_every: int = Field(
        5, ge=2, le=1_000_000, description="One in so many attacked rounds has no poison."
    )

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        state: State | None = turn.coalition.recall(_STATE)
        if state is None:
            state = {"gamma": min(self.gamma, self.most), "usual": None, "rounds": 0}
        else:
            state |= self._learned(state, turn.origin.cpu() - state["model"])
        state["rounds"] += 1
        gamma = state["gamma"] if state["rounds"] % self.honest_every else 0.0
        if turn.leads:
            poison = (delta - turn.honest_update)[: turn.trainable]
            turn.coalition.remember(_STATE, state | {"model": turn.origin, "poison": poison})
        turn.details["blend"] = gamma
        return blend(turn.honest_update, delta, gamma, turn.trainable)

    def _learned(self, state: State, change: Tensor) -> State:
        cosine = torch.cosine_similarity(change.double(), state["poison"].double(), dim=0)
        found, usual = float(cosine.nan_to_num()), state["usual"]
        if state["rounds"] % self.honest_every == 0:
            return {"usual": found if usual is None else (usual + found) / 2}
        gamma = state["gamma"] * (1.5 if found > (usual or 0.0) else 0.5)
        return {"gamma": min(max(gamma, LEAST_GAMMA), self.most)}
