"""BackFed's network for handwriting, after LeNet: two unpadded 5 x 5 convolutions, each pooled."""

import math
from collections import OrderedDict

from torch import nn

from ...core.task import TaskInfo
from ..registry import model
from ._images import ImageClassifier


@model("femnist_cnn")
class FemnistCnn(ImageClassifier):
    """BackFed's convolutional network for images of 28 x 28 pixels."""

    smallest_side = 16

    def build(self, info: TaskInfo) -> nn.Module:
        depth, *sides = info.input_shape
        area = math.prod(((side - 4) // 2 - 4) // 2 for side in sides)
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=nn.Conv2d(depth, 20, 5),
            relu1=nn.ReLU(),
            pool1=nn.MaxPool2d(2),
            conv2=nn.Conv2d(20, 50, 5),
            relu2=nn.ReLU(),
            pool2=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            hidden=nn.Linear(50 * area, 500),
            relu3=nn.ReLU(),
            head=nn.Linear(500, info.classes),
        )
        return nn.Sequential(layers)
