"""Baseline: train on poisoned batches, and submit the result.

Gu et al., 2017, with BackFed's recipe for the attacker.

It is the trainer whenever a config lists only modifiers.
"""

from ..base import Strategy
from ..registry import strategy


@strategy("baseline")
class Baseline(Strategy):
    pass
