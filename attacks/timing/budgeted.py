"""Budgeted timing: learn the cut-off from one's own outcomes, and stop in time.

An attacker does the whole attack until it has been late once. From then on it aims to be done a
little before the moment at which it was cut off. A trigger search gets half of that time. Every
training pass takes at least one step, and ends when another would not fit.
"""

from collections.abc import Callable

from pydantic import Field

from ...core.coalition import Coalition
from ...core.work import Result, Work
from ..base import Timing
from ..registry import timing
from ._aim import earliest_safe, latest_safe


@timing("budgeted")
class Budgeted(Timing):
    threat = "Knows how long its own earlier answers took, and whether they were on time."

    margin: float = Field(0.85, gt=0, lt=1, description="Its aim, as a share of a late time.")
    growth: float = Field(1.02, ge=1, le=2, description="Multiplies the aim after each success.")

    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        watch = work.watch
        floor = earliest_safe(watch.history, self.margin)
        download_s = watch.elapsed()  # the upload is expected to take as long
        if aim := latest_safe(watch.history, self.margin, self.growth):
            watch.aim_s = aim = max(aim, floor)
            watch.stop_by(aim - download_s)
        result = attack(work, coalition)
        watch.sleep(max(0.0, floor - download_s - watch.elapsed()))
        return result
