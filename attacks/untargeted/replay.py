"""Replay: send an early honest update again and again.

It is long, as early updates are, and soon points the wrong way. The coalition keeps the first
honest update that its leader makes in the attack's window, so start that early.
"""

from torch import Tensor

from ..base import Strategy
from ..registry import strategy
from ..turn import Turn

_KEY = "replayed update"


@strategy("replay")
class Replay(Strategy):
    threat = "Keeps one honest update of the coalition's. After that it needs no data or training."
    untargeted = True
    in_loop = False

    def train(self, turn: Turn) -> Tensor:
        kept: Tensor | None = turn.coalition.recall(_KEY)
        if kept is None and turn.leads:
            turn.coalition.remember(_KEY, turn.honest_update)
        return (turn.honest_update if kept is None else kept).to(turn.work.model.device, copy=True)
