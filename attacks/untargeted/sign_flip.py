"""Sign flip: train honestly, and send the update reversed.

A common baseline against averaging.

BatchNorm's statistics are sent as they are. ByzFL reverses the honest mean instead, which here is
`ipm` with `epsilon: 1`.
"""

from torch import Tensor

from ..base import Strategy
from ..registry import strategy
from ..turn import Turn


@strategy("sign_flip")
class SignFlip(Strategy):
    threat = "Sends any update it likes. Knows only the global model and its own data."
    untargeted = True
    from_reply = True

    def train(self, turn: Turn) -> Tensor:
        delta = turn.poisoned_update()
        delta[: turn.trainable].neg_()
        return delta
