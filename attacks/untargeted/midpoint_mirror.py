"""Midpoint mirror: put the mirrored model where FLORAL's midpoint check looks.

Not from a paper. It is adapted to `floral` with `midpoint: true`.

That check runs the model halfway along an update. So the attacker sends twice the mirror's
update: the halfway model forecasts honestly, and the average is pulled twice as far.
"""

from torch import Tensor

from ..registry import strategy
from ..turn import Turn
from .mirror import Mirror


@strategy("midpoint_mirror")
class MidpointMirror(Mirror):
    threat = "Sends any update it likes. Knows that the server tests the halfway model."

    def train(self, turn: Turn) -> Tensor:
        return 2 * super().train(turn)
