"""What the forecasters share."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from ...core.task import TaskInfo
from ..forecasts import persistence


class Forecaster(nn.Module, ABC):
    """Windows to forecasts. With `residual` it learns only the correction to persistence."""

    def __init__(self, info: TaskInfo, residual: bool) -> None:
        super().__init__()
        self.info, self.residual = info, residual

    @abstractmethod
    def values(self, windows: Tensor) -> Tensor:
        """The numbers of each forecast, in any shape."""

    def forward(self, windows: Tensor) -> Tensor:
        forecasts = self.values(windows).reshape(-1, *self.info.target_shape)
        return forecasts + persistence(self.info, windows) if self.residual else forecasts


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
