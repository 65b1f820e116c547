"""What the attacks on forecasters need of the task and of its model."""

from collections.abc import Collection
from dataclasses import dataclass

from torch import Tensor, nn

from ...core.errors import InputError
from ...core.model import Model
from ...core.seeds import seeded
from ..setting import AttackSetting

MODELS = {"RNN_TANH": "rnn", "GRU": "gru", "LSTM": "lstm"}


def require_forecasting(attack: str, setting: AttackSetting) -> None:
    if setting.info.kind != "forecasting":
        raise InputError(
            f"attack.strategy: {attack} attacks a forecaster, and {setting.info.dataset} is not a "
            "forecasting task. Choose another strategy, or a dataset such as synthetic_traffic."
        )


def require_recurrent(attack: str, setting: AttackSetting, modes: Collection[str] = MODELS) -> None:
    require_forecasting(attack, setting)
    with seeded(0):
        module = setting.task.build_model()
    cells = [part for part in module.modules() if isinstance(part, nn.RNNBase)]
    heads = [part for part in module.modules() if isinstance(part, nn.Linear)]
    if len(cells) != 1 or len(heads) != 1 or cells[0].mode not in modes or cells[0].bidirectional:
        raise InputError(
            f"attack.strategy: {attack} rewires a recurrent network with a linear head, which "
            f"this model is not. Set task.model to {' or '.join(MODELS[mode] for mode in modes)}."
        )


@dataclass(frozen=True)
class Recurrent:
    """Views into one vector of a recurrent forecaster.

    Attributes:
        layers: Each layer's `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh`.
    """

    mode: str
    layers: list[dict[str, Tensor]]
    head_weight: Tensor
    head_bias: Tensor

    @classmethod
    def of(cls, model: Model, vector: Tensor) -> "Recurrent":
        views = model.layout.views(vector)
        ((path, cell),) = (p for p in model.module.named_modules() if isinstance(p[1], nn.RNNBase))
        kinds = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        layers = [
            {kind: views[f"{path}.{kind}_l{depth}"] for kind in kinds}
            for depth in range(cell.num_layers)
        ]
        weight, bias = model.layout.head
        return cls(cell.mode, layers, views[weight.name], views[bias.name])
