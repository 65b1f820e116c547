"""Stale cover: answer late on purpose, and undo the weight that this costs.

The update is judged among the widely spread stale ones. It is divided by the server's factor for
the steps that it has missed, so a mean counts it as a fresh one, unless a step falls in its upload.
"""

from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from ...core.coalition import Coalition
from ...core.search import Range
from ...core.work import Result, Work
from ..base import Timing
from ..registry import timing
from ._holding import hold

_SMALLEST_FACTOR = 1e-6


@timing("stale_cover")
class StaleCover(Timing):
    threat = "Knows an asynchronous server's weights and age limit, and sees when it steps."
    needs_buffer = True
    search_ranges = {"age": Range(0.0, 0.9)}

    age: float = Field(
        0.25, ge=0, le=1, description="The steps to miss, as a share of the server's age limit."
    )

    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        result, rules = attack(work, coalition), work.watch.buffer
        assert rules
        missed = hold(work, coalition, round(self.age * rules.max_staleness))
        return replace(result, delta=result.delta / max(rules.weight.of(missed), _SMALLEST_FACTOR))
