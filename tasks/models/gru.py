"""Gated recurrent units. Cho et al., EMNLP 2014."""

from torch import nn

from ..registry import model
from ._recurrent import Recurrent


@model("gru")
class Gru(Recurrent):
    """A gated recurrent network for series or text."""

    cell = nn.GRU
