"""ResNet-18 (He et al., CVPR 2016) as BackFed has it: half as wide, with a 3 x 3 stem."""

from collections import OrderedDict
from collections.abc import Callable

from pydantic import Field
from torch import Tensor, nn

from ...core.backprop import ChannelsLast
from ...core.task import TaskInfo
from ..registry import model
from ._images import NormalisedClassifier


@model("resnet18")
class ResNet18(NormalisedClassifier):
    """BackFed's residual network for small images."""

    revision = 2

    width: int = Field(32, ge=1, le=1024, description="Channels of the first stage.")

    def build(self, info: TaskInfo) -> nn.Module:
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            # Channels-last, oneDNN's strided 1 x 1 convolution overruns its memory if it has fewer
            # channels than a vector register holds.
            order=nn.Identity() if self.width % 16 else ChannelsLast(),
            conv1=_convolution(info.input_shape[0], self.width, 3, 1),
            bn1=self.normaliser(self.width),
            relu=nn.ReLU(inplace=True),
        )
        depth = self.width
        for stage, stride in enumerate((1, 2, 2, 2), start=1):
            wider = depth * stride
            layers[f"layer{stage}"] = nn.Sequential(
                _Block(depth, wider, stride, self.normaliser),
                _Block(wider, wider, 1, self.normaliser),
            )
            depth = wider
        layers.update(
            pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), head=nn.Linear(depth, info.classes)
        )
        return nn.Sequential(layers)


class _Block(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, stride: int, norm: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        self.conv1 = _convolution(inputs, outputs, 3, stride)
        self.bn1 = norm(outputs)
        self.conv2 = _convolution(outputs, outputs, 3, 1)
        self.bn2 = norm(outputs)
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend([_convolution(inputs, outputs, 1, stride), norm(outputs)])

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return change.add_(self.shortcut(maps)).relu_()


def _convolution(inputs: int, outputs: int, side: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, padding=side // 2, bias=False)
