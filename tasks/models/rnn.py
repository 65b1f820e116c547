"""A recurrent network of tanh units. Elman, Cognitive Science 1990."""

from torch import nn

from ..registry import model
from ._recurrent import Recurrent


@model("rnn")
class Rnn(Recurrent):
    """A plain recurrent network for series or text."""

    cell = nn.RNN
