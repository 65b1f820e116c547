"""What a client can know of time: its own clock, and how its earlier answers fared."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .packing import State
from .staleness import BufferRules


class Attempt(NamedTuple):
    """One of a client's earlier invitations. It never shows what a defense or a lottery did.

    Attributes:
        elapsed_s: From getting the task to the end of the upload, or to being cancelled.
        aim_s: When the client meant to be done, if it had an aim.
    """

    verdict: Literal["on_time", "late", "early"]
    elapsed_s: float
    aim_s: float | None = None


def _stopwatch() -> Callable[[], float]:
    began = time.monotonic()
    return lambda: time.monotonic() - began


@dataclass
class Watch:
    """Work that depends on the clock asks `out_of_time`, whose answers a replay can repeat.

    Attributes:
        elapsed: Seconds since the task came, as the client's device lives them.
        sleep: Let this many seconds pass. Raises `Cancelled` if the round closes.
        history: This client's latest attempts, oldest first.
        prepared: What its background work left for it.
        aim_s: When it means to be done, which comes back in `history`.
        notes: Figures for the records, which are kept even if the task is cancelled.
        cuts: For each share of the budget, the question at which it ran out.
        recorded: In a replay, the `cuts` that stand in for the clock.
        buffer: The server's rules, if it is asynchronous.
    """

    elapsed: Callable[[], float] = field(default_factory=_stopwatch)
    sleep: Callable[[float], None] = time.sleep
    history: Sequence[Attempt] = ()
    prepared: State | None = None
    aim_s: float | None = None
    notes: dict[str, float | str] = field(default_factory=dict)
    cuts: dict[str, int] = field(default_factory=dict)
    recorded: Mapping[str, int] | None = None
    buffer: BufferRules | None = None
    _span: tuple[float, float] | None = None
    _asked: int = 0
    _asked_at: float | None = None

    def stop_by(self, elapsed_s: float) -> None:
        """Give the work that follows a budget, which ends at this reading of `elapsed`."""
        self._span = (self.elapsed(), elapsed_s)

    @property
    def has_budget(self) -> bool:
        return self._span is not None or bool(self.recorded)

    def begin_step(self) -> None:
        """After a wait, which says nothing of how long a step takes."""
        self._asked_at = None

    def out_of_time(self, share: float = 1.0) -> bool:
        """Whether one more step like the last would overrun `share` of the budget.

        Ask after each step. Without a budget it is never so, and once it is, it stays so.
        """
        if not self.has_budget:
            return False
        self._asked += 1
        name = f"{share:g}"
        if self.recorded is not None:
            over = self._asked >= self.recorded.get(name, float("inf"))
        else:
            assert self._span is not None
            (start, end), now = self._span, self.elapsed()
            # The first step comes with all the setting up, so it is no guide to the second.
            step = 0.0 if self._asked_at is None else now - self._asked_at
            over = now + step > start + share * (end - start)
            self._asked_at = now
        if over:
            self.cuts.setdefault(name, self._asked)
        return name in self.cuts
