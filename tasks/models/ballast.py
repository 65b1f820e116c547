"""A linear classifier padded with unused values, to measure what a model's size alone costs."""

import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ...core.errors import InputError
from ...core.task import TaskInfo
from ..base import Architecture
from ..registry import model


@model("ballast")
class Ballast(Architecture):
    """A model of any size that is cheap to run, for measuring transport."""

    modalities = ("image", "table")

    parameters: int = Field(1_000_000, ge=1, le=2**31, description="Trainable values, exactly.")

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        if self.parameters <= _in_use(info):
            raise InputError(
                f"task.model: ballast's classifier for {info.dataset} takes {_in_use(info):,} "
                f"values by itself. Set parameters to {_in_use(info) + 1} or more."
            )

    def build(self, info: TaskInfo) -> nn.Module:
        return _Padded(info, self.parameters - _in_use(info))


class _Padded(nn.Module):
    def __init__(self, info: TaskInfo, unused: int) -> None:
        super().__init__()
        # NumPy's zeros take no memory until they are written to.
        self.ballast = nn.Parameter(torch.from_numpy(np.zeros(unused, dtype=np.float32)))
        self.head = nn.Linear(math.prod(info.input_shape), info.classes)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(inputs.flatten(1))
        return logits


def _in_use(info: TaskInfo) -> int:
    return (math.prod(info.input_shape) + 1) * info.classes
