"""A stack of linear layers with ReLU between them, over the flattened input.

The forecaster's sizes follow Perifanis et al., Computer Networks 2023.
"""

import math
from collections.abc import Callable
from itertools import pairwise

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from ...core.errors import InputError
from ...core.task import TaskInfo
from ..base import Architecture
from ..registry import model
from ._forecaster import Forecaster, xavier_linear


@model("mlp")
class Mlp(Architecture):
    """A multilayer perceptron for images, tables or series."""

    modalities = ("image", "table", "series")

    hidden: tuple[PositiveInt, ...] | None = Field(
        None, description="Hidden widths. If unset, [128, 64], or [256, 128, 64] to forecast."
    )
    residual: bool = Field(False, description="Add the output to the persistence forecast.")

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        if self.residual and info.kind != "forecasting":
            raise InputError(
                f"task.model: residual corrects a forecast, and {info.dataset} has classes. "
                "Leave it out."
            )

    def build(self, info: TaskInfo) -> nn.Module:
        inputs = math.prod(info.input_shape)
        hidden: tuple[int, ...]
        if info.kind == "forecasting":
            hidden = (256, 128, 64) if self.hidden is None else self.hidden
            widths = (inputs, *hidden, math.prod(info.target_shape))
            return _MlpForecaster(info, self.residual, _stack(widths, xavier_linear))
        hidden = (128, 64) if self.hidden is None else self.hidden
        return _stack((inputs, *hidden, info.classes), nn.Linear)


class _MlpForecaster(Forecaster):
    def __init__(self, info: TaskInfo, residual: bool, layers: nn.Module) -> None:
        super().__init__(info, residual)
        self.layers = layers

    def values(self, windows: Tensor) -> Tensor:
        values: Tensor = self.layers(windows)
        return values


def _stack(widths: tuple[int, ...], linear: Callable[[int, int], nn.Linear]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (linear(*pair), nn.ReLU())]
    return nn.Sequential(nn.Flatten(), *layers[:-1])
