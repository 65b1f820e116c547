"""Blending in: precompute, then wait until an honest client might have answered.

In the background the attacker also times an honest round on its own device. It answers after
`pace` of that time, sooner if that has been late, and later if it has been refused as too early.
"""

from collections.abc import Callable

from pydantic import Field

from ...core.coalition import Coalition
from ...core.packing import State
from ...core.training import train
from ...core.work import Result, Work
from ..registry import timing
from ._aim import earliest_safe, latest_safe
from .precompute import Precompute

_MARGIN, _GROWTH = 0.9, 1.02


@timing("blend_in")
class BlendIn(Precompute):
    threat = (
        "As `precompute`. Also knows how long honest training takes on its own device, and "
        "whether its earlier answers were on time."
    )

    pace: float = Field(1.0, gt=0, description="Its first aim, as a share of an honest time.")

    def idle(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> State:
        train(work)
        honest_s = work.watch.elapsed()  # the download included
        work.reset()
        return {**super().idle(attack, work, coalition), "honest_s": honest_s}

    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        watch = work.watch
        upload_s = watch.elapsed()  # expected to take as long as the download did
        result = super().play(attack, work, coalition)
        if watch.prepared is not None:
            waited = [attempt for attempt in watch.history if attempt.aim_s]
            ordinary = self.pace * (watch.prepared["honest_s"] + upload_s)
            aim = min(ordinary, latest_safe(waited, _MARGIN, _GROWTH) or ordinary)
            watch.aim_s = aim = max(aim, earliest_safe(waited, _MARGIN))
            watch.sleep(max(0.0, aim - upload_s - watch.elapsed()))
        return result
