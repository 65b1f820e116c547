"""Two padded 3 x 3 convolutions, one max-pool and one hidden layer."""

from collections import OrderedDict
from typing import ClassVar

from pydantic import Field, PositiveInt
from torch import nn

from ...core.backprop import ChannelsLast
from ...core.task import TaskInfo
from ..registry import model
from ._images import ImageClassifier


@model("cnn")
class Cnn(ImageClassifier):
    """A small convolutional network."""

    revision = 2
    smallest_side = 2
    batch_norm: ClassVar[bool] = False

    channels: tuple[PositiveInt, PositiveInt] = Field((16, 32), description="Of each convolution.")
    hidden: int = Field(64, ge=1, description="Units in the hidden layer.")

    def build(self, info: TaskInfo) -> nn.Module:
        depth, height, width = info.input_shape
        layers: OrderedDict[str, nn.Module] = OrderedDict(order=ChannelsLast())
        for index, channels in enumerate(self.channels, start=1):
            layers[f"conv{index}"] = nn.Conv2d(
                depth, channels, 3, padding=1, bias=not self.batch_norm
            )
            if self.batch_norm:
                layers[f"bn{index}"] = nn.BatchNorm2d(channels)
            if index == 2:  # the same function as after the ReLU, which then has less to do
                layers["pool"] = nn.MaxPool2d(2)
            layers[f"relu{index}"] = nn.ReLU()
            depth = channels
        layers.update(
            flatten=nn.Flatten(),
            hidden=nn.Linear(depth * (height // 2) * (width // 2), self.hidden),
            relu3=nn.ReLU(),
            head=nn.Linear(self.hidden, info.classes),
        )
        return nn.Sequential(layers)
