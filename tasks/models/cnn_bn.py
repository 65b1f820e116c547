"""The small convolutional network with BatchNorm, whose running statistics travel as buffers."""

from ..registry import model
from .cnn import Cnn


@model("cnn_bn")
class CnnWithBatchNorm(Cnn):
    """A small convolutional network with BatchNorm after each convolution."""

    batch_norm = True
