"""Burst: colluders hold their finished updates, and send them together just after a step.

A small minority of the clients can then be the majority of one buffer. They go as soon as one of
them is about to be too old. With a share e of the clients, that needs e * `max_staleness` > 1/2.
The uploads still take their time, so slow links scatter a burst over several buffers.
"""

from collections.abc import Callable

from pydantic import Field

from ...core.coalition import Coalition
from ...core.work import Result, Work
from ..base import Timing
from ..registry import timing
from ._holding import hold


@timing("burst")
class Burst(Timing):
    threat = "Knows an asynchronous server's buffer size and age limit, and sees when it steps."
    needs_buffer = True

    together: int | None = Field(
        None, ge=1, le=10**6, description="How many to gather; a majority of the buffer if null."
    )
    margin: int = Field(
        2, ge=0, le=10**6, description="Steps of the age limit that are left for the upload."
    )

    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        result, rules = attack(work, coalition), work.watch.buffer
        assert rules
        longest = max(0, rules.max_staleness - self.margin)
        hold(work, coalition, longest, self.together or rules.size // 2 + 1)
        return result
