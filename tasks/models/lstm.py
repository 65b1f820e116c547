"""Long short-term memory. Hochreiter and Schmidhuber, Neural Computation 1997."""

from torch import nn

from ..registry import model
from ._recurrent import Recurrent


@model("lstm")
class Lstm(Recurrent):
    """An LSTM for series or text."""

    cell = nn.LSTM
