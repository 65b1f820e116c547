"""BackFed's network for handwriting, after LeNet: two unpadded 5 x 5 convolutions, each pooled."""

import math
from collections import OrderedDict

from torch import nn

from ...core.backprop import ChannelsLast
from ...core.task import TaskInfo
from ..registry import model
from ._images import ImageClassifier


@model("femnist_cnn")
class FemnistCnn(ImageClassifier):
    """BackFed's convolutional network for images of 28 x 28 pixels."""

    revision = 2
    smallest_side = 16

    def build(self, info: TaskInfo) -> nn.Module:
        depth, *sides = info.input_shape
        area = math.prod(((side - 4) // 2 - 4) // 2 for side in sides)
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            order=ChannelsLast(),
            conv1=nn.Conv2d(depth, 20, 5),
            pool1=nn.MaxPool2d(2),  # the same function as after the ReLU, and less work
            relu1=nn.ReLU(),
            conv2=nn.Conv2d(20, 50, 5),
            pool2=nn.MaxPool2d(2),
            relu2=nn.ReLU(),
            flatten=nn.Flatten(),
            hidden=nn.Linear(50 * area, 500),
            relu3=nn.ReLU(),
            head=nn.Linear(500, info.classes),
        )
        return nn.Sequential(layers)
