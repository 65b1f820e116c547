"""What the image classifiers share."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field
from torch import nn

from ...core.errors import InputError
from ...core.options import Neutral
from ...core.task import TaskInfo
from ..base import Architecture


class ImageClassifier(Architecture):
    modalities = ("image",)
    smallest_side: ClassVar[int] = 1

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        _, height, width = info.input_shape
        if min(height, width) < self.smallest_side:
            raise InputError(
                f"task.model: {self.name} needs images at least {self.smallest_side} pixels a "
                f"side, and those of {info.dataset} are {height} x {width}. Use cnn or mlp."
            )


class NormalisedClassifier(ImageClassifier):
    norm: Annotated[Literal["batch", "group"], Neutral("batch")] = Field(
        "batch", description="BatchNorm, or GroupNorm in two groups, which keeps no statistics."
    )

    def normaliser(self, channels: int) -> nn.Module:
        if self.norm == "batch":
            return nn.BatchNorm2d(channels)
        return nn.GroupNorm(math.gcd(2, channels), channels)
