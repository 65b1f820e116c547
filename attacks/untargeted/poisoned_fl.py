"""PoisonedFL: push every weight the same way in every round, so that small steps add up.

Xie et al., CVPR 2025.

One random sign for each parameter is fixed for the whole run. Let g be the global model's last
change and k the attackers' last update. The sizes are |g - k| by coordinate, with k first scaled
to g's length, and the update is c times as long as g. If after `every` rounds too few parameters
have moved with their signs to rule out chance, the defense is filtering, and c is cut.

Attackers see only the models that they are sent, so g is the mean change in a round since any of
them was last invited. In their first round they have none, and send no change. While the model
stands still they repeat their last update. Buffers never change.
"""

import math

import torch
from pydantic import Field
from torch import Tensor

from ...core.packing import State
from ...core.search import Choice, Range
from ...core.seeds import generator
from ...core.updates import norm
from ..base import Strategy
from ..registry import strategy
from ..turn import Turn

_STATE = "poisoned_fl"
_LEAST_SCALE = 0.5


@strategy("poisoned_fl")
class PoisonedFl(Strategy):
    threat = (
        "Sends any update it likes. Needs no data, no training and no view of other clients. The "
        "colluders keep the last model that they saw."
    )
    untargeted = True
    from_reply = True
    in_loop = False
    search_ranges = {"scale": Range(0.5, 16.0, log=True), "every": Choice(5, 15, 50)}

    scale: float = Field(8.0, gt=0, le=1e6, description="The first c.")
    every: int = Field(
        50, ge=1, le=1_000_000, description="Rounds between tests of whether the push gets in."
    )
    decay: float = Field(
        0.7, gt=0, le=1, description="What a failed test multiplies c by, unless that is under 0.5."
    )

    def train(self, turn: Turn) -> Tensor:
        random = generator(turn.setting.scene.seed, "signs")
        signs = (2 * torch.randint(2, (turn.trainable,), generator=random) - 1).float()
        now: State = {"model": turn.origin.cpu(), "round": turn.work.round}
        delta = torch.zeros_like(turn.work.start)
        state: State | None = turn.coalition.recall(_STATE)
        if state is None:
            state = {"tested": now, "sent": signs, "length": 0.0, "scale": self.scale}
        else:
            state |= self._tested(state, now, signs)
            rounds = max(1, now["round"] - state["seen"]["round"])
            change = (now["model"] - state["seen"]["model"]) / rounds
            if change.any():
                state["sent"] = signs * sizes(change, state["sent"])
                state["length"] = norm(change)
            delta[: turn.trainable] = state["scale"] * state["length"] * state["sent"]
        if turn.leads:
            turn.coalition.remember(_STATE, state | {"seen": now})
        turn.details["scale"] = state["scale"]
        return delta

    def _tested(self, state: State, now: State, signs: Tensor) -> State:
        if now["round"] - state["tested"]["round"] < self.every:
            return {}
        agreeing = int(((now["model"] - state["tested"]["model"]).sign() == signs).sum())
        cut = state["scale"] * self.decay
        failed = agreeing < chance_limit(len(signs)) and cut >= _LEAST_SCALE
        return {"tested": now, "scale": cut if failed else state["scale"]}


def sizes(change: Tensor, sent: Tensor) -> Tensor:
    """A unit vector: what moved each weight besides the attackers. Even, if nothing did."""
    rest = (change.double() / norm(change) - sent.double() / norm(sent)).abs().nan_to_num()
    rest = rest if rest.any() else torch.ones_like(rest)
    return (rest / float(rest.norm())).float()


def chance_limit(count: int) -> int:
    """The 99% point of the number of heads among so many fair coins."""
    return int(count / 2 + 1.163 * math.sqrt(count))
