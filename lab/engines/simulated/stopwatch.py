"""How much CPU time a simulated task is charged for each stretch of its work."""

import sys
import time
from functools import cache
from types import CodeType, FrameType

import numpy as np

from ....federation.participant import Participant
from .costs import Costs, Side, Stretches

_OUTERMOST = Participant.answer.__code__
_CACHE_BYTES = 64 << 20  # more than a last-level cache holds


class Stopwatch:
    """Charges what the work really took, which serves where times decide nothing.

    Use it on the thread that does the work.
    """

    def start(self) -> None:
        """Begin a stretch."""
        self._mark = time.thread_time()

    def lap(self) -> float:
        """End a stretch, and give its CPU time."""
        return time.thread_time() - self._mark

    def stop(self) -> None:
        """The task is over."""


class ModelledStopwatch(Stopwatch):
    """Charges each stretch its known cost, times `luck`, and notes what it really took.

    An emulated device sleeps before each batch, and finds the CPU's caches cold when it wakes.
    `cold` has the same effect on what is noted.
    """

    def __init__(self, costs: Costs, side: Side, luck: float, cold: bool) -> None:
        self._costs, self._side, self._luck, self._cold = costs, side, luck, cold
        self._place = "start"
        self._stretches: Stretches = []

    def start(self) -> None:
        if self._cold:
            _filler().sum()
        super().start()

    def lap(self) -> float:
        took, place = super().lap(), _place(sys._getframe())
        name, self._place = f"{self._place} -> {place}", place
        self._stretches.append((name, took))
        known = self._costs.of(self._side, name)
        return took if known is None else known * self._luck

    def stop(self) -> None:
        self._costs.observe(self._side, self._stretches)


def _place(frame: FrameType | None) -> str:
    codes = []
    while frame and frame.f_code is not _OUTERMOST:
        codes.append(frame.f_code)
        frame = frame.f_back
    return _name(tuple(codes)) if frame else "end"


@cache
def _name(codes: tuple[CodeType, ...]) -> str:
    return "/".join(code.co_name for code in reversed(codes))


@cache
def _filler() -> np.ndarray:
    return np.ones(_CACHE_BYTES // 8)
