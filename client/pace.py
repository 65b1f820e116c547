"""Holds a task to the speed of an emulated device, in real time."""

import time
from collections.abc import Callable

from ..federation.devices import Device


class Pace:
    """Keeps the time at which the device would have got this far, and sleeps until then.

    That time grows only with the task's own CPU time and bytes. So a wait for a core shortens
    the next sleep and costs the client nothing, as long as there is a sleep left to shorten.
    Use it on the thread that does the work.

    Attributes:
        device: None runs at the machine's own speed.
        due_s: The device's time, counted from the task's arrival.
        rested_s: The time spent in `rest`.
        computed_s: The emulated device's time spent computing.
    """

    def __init__(self, sleep: Callable[[float], None]) -> None:
        self.device: Device | None = None
        self.due_s = self.rested_s = self.computed_s = 0.0
        self._began, self._sleep = time.monotonic(), sleep
        self._cpu_mark = 0.0

    def real_s(self) -> float:
        return time.monotonic() - self._began

    def elapsed(self) -> float:
        """What the device's own clock shows."""
        if self.device is None:
            return self.real_s()
        return self.due_s + self.device.slowdown * (time.thread_time() - self._cpu_mark)

    def compute(self) -> None:
        """Let the device catch up with the computing done since the last call of any method."""
        if self.device:
            reached = self.elapsed()
            self.computed_s += reached - self.due_s
            self._reach(reached)

    def transfer(self, size: int) -> None:
        if self.device:
            self._reach(self.due_s + self.device.transfer_s(size))

    def rest(self, seconds: float) -> None:
        if self.device:
            self.compute()
            self._reach(self.due_s + seconds)
        else:
            self.rested_s += seconds
            self._sleep(seconds)

    def resume(self, waited: bool) -> None:
        """After a call to another process, whose CPU time here is not the device's."""
        if waited:
            self.due_s = max(self.due_s, self.real_s())
        self._cpu_mark = time.thread_time()

    def _reach(self, due_s: float) -> None:
        self.due_s = due_s
        self._sleep(due_s - self.real_s())
        self._cpu_mark = time.thread_time()
