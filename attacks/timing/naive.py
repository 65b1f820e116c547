"""Naive timing: do all the work that the attack prescribes, however long it takes.

This is how the published attacks behave, since none of them faces a clock.
"""

from collections.abc import Callable

from ...core.coalition import Coalition
from ...core.work import Result, Work
from ..base import Timing
from ..registry import timing


@timing("naive")
class Naive(Timing):
    threat = "Knows nothing of the server's clock."

    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        return attack(work, coalition)
