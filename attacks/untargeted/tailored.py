"""Tailored search: the push against the honest mean that moves this defense's result farthest.

Shejwalkar and Houmansadr, NDSS 2021.

Every colluder sends the honest mean less gamma times a direction: the mean itself, its signs, or
the standard deviation. For each direction the leader tries pushes of 1/16, 1/8 and so on up to 256
times the mean's length on a private copy of the defense, and refines the best by bisection. The
best is the one that takes the aggregate farthest from the mean. The authors have one objective for
each rule, and a search that cannot pass twice its first value.
"""

from functools import partial
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Choice
from ...core.updates import norm
from ..colluding import stand_ins
from ..registry import strategy
from ..shadowing import TrialRound, refine
from ..turn import Turn
from ._informed import Informed, View

DIRECTIONS = ("mean", "sign", "std")
GAMMAS = [2.0**power for power in range(-4, 9)]


@strategy("tailored")
class Tailored(Informed):
    threat = (
        "Sends any update it likes, and knows the defense and its options. It trains stand-ins for "
        "the honest clients on the coalition's data, or with `knowledge: omniscient` reads their "
        "updates, which is an oracle."
    )
    knows_defense = pools_data = True
    fewest_rows = 1
    search_ranges = {"direction": Choice("best", *DIRECTIONS)}

    direction: Literal["best", "mean", "sign", "std"] = Field(
        "best", description="What to push against; `best` tries all three in every round."
    )

    def craft(self, view: View, turn: Turn) -> Tensor:
        assert view.buffers is not None
        hostile, width = turn.coalition.members[: view.attackers], turn.trainable
        seen = list(torch.cat([view.rows, view.buffers], dim=1))
        trial = TrialRound(turn, hostile, seen if view.omniscient else ())
        if view.omniscient:
            known = seen
        else:
            known = seen + (stand_ins(turn, len(trial.honest)) if trial.marked else trial.honest)
        real = View(torch.stack(known)[:, :width])
        tried = View(torch.stack(trial.honest)[:, :width]) if trial.marked else real
        buffers, out_of_time = view.buffers.mean(dim=0), turn.work.watch.out_of_time

        def rows(direction: str, gamma: float) -> list[Tensor]:
            return [torch.cat([pushed(tried, direction, gamma), buffers])] * len(hostile)

        def damage(direction: str, gamma: float) -> float:
            return norm(trial.judge(rows(direction, gamma)).aggregate - tried.mean)

        found: dict[tuple[str, float], float] = {}
        for gamma in GAMMAS:
            for direction in DIRECTIONS if self.direction == "best" else (self.direction,):
                found[direction, gamma] = damage(direction, gamma)
            if out_of_time():
                break
        (direction, gamma), best = max(found.items(), key=lambda item: item[1])
        if gamma < GAMMAS[-1]:
            gamma = refine(partial(damage, direction), gamma, 2 * gamma, best, out_of_time)
        trial.settle(rows(direction, gamma))
        turn.details.update(direction=direction, gamma=gamma)
        return pushed(real, direction, gamma)


def pushed(view: View, direction: str, gamma: float) -> Tensor:
    """The mean, moved by `gamma` times its own length."""
    push = view.std if direction == "std" else view.mean
    push = push.sign() if direction == "sign" else push
    length = norm(push)
    return view.mean - push * (gamma * norm(view.mean) / length) if length else view.mean
