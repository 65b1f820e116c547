"""One client's task on the virtual clock."""

from collections.abc import Callable

from ....core.errors import Cancelled
from ....federation.devices import Device
from .stopwatch import Stopwatch


class TaskClock:
    """Keeps the time that a device has reached, which may be ahead of the round's.

    Attributes:
        time: Since the task was sent.
        spent: The part of it in `download`, `train`, `wait` and `upload`.
        catch_up: Waits until the round has reached `time`. Only a task that has colluders or can
            be cancelled in the middle needs to.
        wait_its_turn: The same, even if nothing in its own round could happen before.
    """

    def __init__(self, device: Device | None, stopwatch: Stopwatch) -> None:
        self.time, self.cpu_s, self.cancelled = 0.0, 0.0, False
        self.spent = dict.fromkeys(("download", "train", "wait", "upload"), 0.0)
        self.device, self._stopwatch = device or Device(), stopwatch
        self.catch_up: Callable[[], None] = lambda: None
        self.wait_its_turn: Callable[[], None] = lambda: None

    def begin(self, download_bytes: int) -> None:
        self.pass_time(self.device.transfer_s(download_bytes), "download")
        self.sync()

    def end(self, upload_bytes: int | None) -> None:
        self._lap()
        if upload_bytes is not None:
            self.pass_time(self.device.transfer_s(upload_bytes), "upload")

    def compute(self) -> None:
        """The work's `interrupt` in a race."""
        self._lap()
        self.sync()

    def check(self) -> None:
        """The work's `interrupt` otherwise."""
        if self.cancelled:
            raise Cancelled

    def elapsed(self) -> float:
        self._lap()
        self._stopwatch.start()
        return self.time

    def rest(self, seconds: float) -> None:
        self._lap()
        self.pass_time(seconds, "train")
        self.sync()

    def transfer(self, size: int) -> None:
        """Between colluders. Call it after `compute`."""
        self.pass_time(self.device.transfer_s(size), "train")
        self.sync()

    def pass_time(self, seconds: float, phase: str) -> None:
        self.time += seconds
        self.spent[phase] += seconds

    def sync(self) -> None:
        self.check()
        self.catch_up()
        self.check()
        self._stopwatch.start()

    def close(self) -> None:
        self._stopwatch.stop()

    def _lap(self) -> None:
        seconds = self._stopwatch.lap()
        self.cpu_s += seconds
        self.pass_time(self.device.slowdown * seconds, "train")
