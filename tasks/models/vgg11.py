"""The VGG (Simonyan and Zisserman, ICLR 2015) that BackFed calls VGG11. It has ten convolutions."""

from collections import OrderedDict

from torch import nn

from ...core.backprop import ChannelsLast
from ...core.task import TaskInfo
from ..registry import model
from ._images import NormalisedClassifier


@model("vgg11")
class Vgg11(NormalisedClassifier):
    """BackFed's VGG, with BatchNorm."""

    revision = 2
    smallest_side = 32

    def build(self, info: TaskInfo) -> nn.Module:
        features, depth = nn.Sequential(), info.input_shape[0]
        for width in (64, 128, 256, 512, 512):
            for _ in range(2):
                convolution = nn.Conv2d(depth, width, 3, padding=1)
                features.extend([convolution, self.normaliser(width), nn.ReLU(inplace=True)])
                depth = width
            features.append(nn.MaxPool2d(2))
        classifier = nn.Sequential()
        for _ in range(2):
            classifier.extend([nn.Dropout(0.5), nn.Linear(depth, depth), nn.ReLU()])
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            order=ChannelsLast(),
            features=features,
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            classifier=classifier,
            head=nn.Linear(depth, info.classes),
        )
        return nn.Sequential(layers).apply(_initialise)


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    elif isinstance(layer, nn.Linear):
        nn.init.normal_(layer.weight, std=0.01)
    else:
        return
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
