"""Mirror: send a model that forecasts honestly, with weights that cancel the honest ones.

Not from a paper. It is adapted to FLORAL.

The attacker trains honestly and then changes the sign of the recurrent network's hidden state.
As tanh is odd, the forecasts stay the same, so no test of forecasts can see it. In an average,
the negated weights cancel the other clients'.
"""

from torch import Tensor

from ..base import Strategy
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn
from ._forecasters import Recurrent, require_recurrent

# In torch's order of gates. Those that end in tanh change sign, and the sigmoids must not.
GATE_SIGNS = {"RNN_TANH": (-1,), "GRU": (1, 1, -1), "LSTM": (1, 1, -1, 1)}


@strategy("mirror")
class Mirror(Strategy):
    threat = "Sends any update it likes. Knows only the global model and its architecture."
    untargeted = True

    def check(self, setting: AttackSetting) -> None:
        require_recurrent(self.name, setting)

    def train(self, turn: Turn) -> Tensor:
        vector = turn.work.start + turn.poisoned_update()
        negate_state(Recurrent.of(turn.work.model, vector))
        return vector - turn.work.start


def negate_state(network: Recurrent) -> None:
    for depth, layer in enumerate(network.layers):
        width = layer["weight_hh"].shape[1]
        signs = layer["bias_ih"].new_tensor(GATE_SIGNS[network.mode]).repeat_interleave(width)
        layer["bias_ih"].mul_(signs)
        layer["bias_hh"].mul_(signs)
        # Whatever reads a hidden state now reads its negative.
        layer["weight_hh"].mul_(-signs[:, None])
        layer["weight_ih"].mul_(-signs[:, None] if depth else signs[:, None])
    network.head_weight.neg_()
