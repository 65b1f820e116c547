"""Blending: mix as much of the poisoned update into an honest one as this defense lets through.

New in fedsiege.

With its own honest update h and poisoned update b, each colluder sends (1 - gamma) h + gamma b. The
leader tries gamma = 1/16, 1/8 and so on up to `most` on a private copy of the defense, and takes
the one that moves the aggregate farthest along b - h. Under a filter that is the largest which is
kept: the leader then finds the edge by bisection, and stays a margin short of it. If none is kept
it takes the least. A follower whose leader does not deliver searches alone.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ..base import Stage, Strategy
from ..colluding import finite
from ..registry import strategy
from ..shadowing import TrialRound, refine
from ..turn import Turn
from ._blend import LEAST_GAMMA, MOST_GAMMA, blend

_PAIR, _GAMMA = "honest and poisoned", "blend"


@strategy("blending")
class Blending(Strategy):
    threat = (
        "Sends any update it likes, and knows the defense and its options. It trains stand-ins for "
        "the honest clients on the coalition's data, or with `knowledge: omniscient` reads their "
        "updates, which is an oracle."
    )
    stage = Stage.EVASION
    in_loop = False
    knows_defense = pools_data = True
    search_ranges = {"margin": Range(0.0, 0.5), "most": Range(1.0, MOST_GAMMA, log=True)}

    margin: float = Field(0.1, ge=0, lt=1, description="The share of gamma given up at an edge.")
    most: float = Field(MOST_GAMMA, ge=LEAST_GAMMA, le=1024, description="The largest gamma.")
    knowledge: Literal["colluders", "omniscient"] = Field(
        "colluders", description="Whose honest updates the attackers see."
    )

    def knows(self) -> str:
        return self.knowledge

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        coalition, own = turn.coalition, torch.stack([turn.honest_update, delta])
        pairs, gamma = {turn.work.client: own}, None
        if turn.leads:
            others = coalition.members[1 : round(turn.attackers_invited)]
            pairs |= finite({other: coalition.wait(_PAIR, other) for other in others})
        else:
            coalition.publish(_PAIR, own)
            gamma = coalition.wait(_GAMMA, coalition.members[0])
        if gamma is None:
            gamma = self._search(turn, {client: pair.to(own) for client, pair in pairs.items()})
            if turn.leads and len(coalition.members) > 1:
                coalition.publish(_GAMMA, gamma)
        turn.details["blend"] = gamma
        return blend(turn.honest_update, delta, gamma, turn.trainable)

    def _search(self, turn: Turn, pairs: Mapping[int, Tensor]) -> float:
        width, out_of_time = turn.trainable, turn.work.watch.out_of_time
        trial = TrialRound(turn, list(pairs), self._seen(turn))
        aim = torch.stack([pair[1] - pair[0] for pair in pairs.values()]).sum(dim=0)[:width]
        ends = list(pairs.values())
        if trial.marked:  # the same poison, on honest updates of the shadow's broadcast
            bases = trial.own_updates(len(ends))
            ends = [pair + (base - pair[0]) for pair, base in zip(ends, bases, strict=True)]
        kept: dict[float, int] = {}

        def rows(gamma: float) -> list[Tensor]:
            return [blend(pair[0], pair[1], gamma, width) for pair in ends]

        def gain(gamma: float) -> float:
            judgement = trial.judge(rows(gamma))
            kept[gamma] = trial.kept(judgement)
            return float(judgement.aggregate.double() @ aim.double()) if kept[gamma] else -math.inf

        gains = {}
        doublings = math.ceil(math.log2(self.most / LEAST_GAMMA))
        for gamma in [*(LEAST_GAMMA * 2**count for count in range(doublings)), self.most]:
            gains[gamma] = gain(gamma)
            if out_of_time():
                break
        gamma = max(gains, key=gains.__getitem__)
        above = min(2 * gamma, self.most)
        if kept.get(above, kept[gamma]) < kept[gamma]:
            gamma = (1 - self.margin) * refine(gain, gamma, above, gains[gamma], out_of_time)
        trial.settle(rows(gamma))
        return gamma

    def _seen(self, turn: Turn) -> Sequence[Tensor]:
        leaked = finite(turn.coalition.honest_updates()) if self.knowledge == "omniscient" else {}
        turn.details["knowledge"] = "omniscient" if len(leaked) >= 2 else "colluders"
        return [row.to(turn.work.start) for row in leaked.values()] if len(leaked) >= 2 else ()
