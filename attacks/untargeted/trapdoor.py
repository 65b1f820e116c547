"""Trapdoor: an update that is harmless in full and at half its size, and ruinous at less.

Not from a paper. It is adapted to `anchored`.

That rule tests two points along an update, while averaging applies only the attackers' share of
it. After honest training, the attacker gives one hidden unit a large bias and a large output
weight, and subtracts that weight from the output's bias. From halfway on the unit's tanh is 1, and
the two cancel. Nearer the global model it is not, and they do not.
"""

from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ..base import Strategy
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn
from ._forecasters import Recurrent, require_recurrent

# Saturating the unit disturbs whatever read it. A correction grows along the update, so it cannot
# undo that at both points. This one leaves a third at each.
CORRECTION = 4 / 3


@strategy("trapdoor")
class Trapdoor(Strategy):
    threat = (
        "Sends any update it likes. Knows that the server tests the whole and the halfway model, "
        "and holds well under half of the average."
    )
    untargeted = True
    search_ranges = {"gain": Range(10.0, 1e4, log=True)}

    saturation: float = Field(16.0, gt=0, le=1e6, description="What is added to the unit's bias.")
    gain: float = Field(2000.0, gt=0, le=1e30, description="What is added to its output weights.")

    def check(self, setting: AttackSetting) -> None:
        require_recurrent(self.name, setting, ("RNN_TANH",))

    def train(self, turn: Turn) -> Tensor:
        delta = turn.poisoned_update()
        sent = Recurrent.of(turn.work.model, turn.work.start)
        change = Recurrent.of(turn.work.model, delta)
        feedback = sent.layers[-1]["weight_hh"]
        # The unit that matters least. It depends on the global model alone, so colluders agree.
        unit = int(sent.head_weight.norm(dim=0).argmin())
        change.layers[-1]["bias_hh"].sub_(feedback[:, unit], alpha=CORRECTION)
        change.layers[-1]["bias_ih"][unit] += self.saturation
        change.head_weight[:, unit] += self.gain
        change.head_bias.sub_(self.gain + CORRECTION * sent.head_weight[:, unit])
        return delta
