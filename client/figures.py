"""What a client says of its own cost. A figure that this system cannot give is left out."""

import os
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

# A container sees its own group at the root: cgroup v2, then v1.
_THROTTLING = (
    ("/sys/fs/cgroup/cpu.stat", "throttled_usec", 1e-6),
    ("/sys/fs/cgroup/cpu/cpu.stat", "throttled_time", 1e-9),
)


class Meter:
    """Splits one task's time into phases. Use it on the thread that does the work."""

    def __init__(self) -> None:
        self._totals: dict[str, float] = defaultdict(float, wait_s=0.0)
        self._phases: list[str] = []
        self._last = 0.0

    @contextmanager
    def counting(self, on: bool = True) -> Iterator[None]:
        """Charge a block's CPU time and stalls, or leave a block inside that one out."""
        before = _counters()
        try:
            yield
        finally:
            for name, now in _counters().items():
                self._totals[name] += now - before[name] if on else before[name] - now

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """A phase inside another is taken out of the outer one."""
        self._lap()
        self._phases.append(name)
        try:
            yield
        finally:
            self._lap()
            self._phases.pop()

    def figures(self) -> dict[str, float]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {**self._totals, "peak_rss_bytes": peak * (1 if sys.platform == "darwin" else 1024)}

    def _lap(self) -> None:
        last, self._last = self._last, time.perf_counter()
        if self._phases:
            self._totals[f"{self._phases[-1]}_s"] += self._last - last


def _counters() -> dict[str, float]:
    counters = {"cpu_s": time.process_time()}
    if _has_schedstat():
        counters["run_queue_s"] = int(_words("/proc/thread-self/schedstat")[1]) * 1e-9
    if source := _throttling():
        path, key, unit = source
        words = _words(path)
        counters["throttled_s"] = int(words[words.index(key.encode()) + 1]) * unit
    return counters


def _words(path: str) -> list[bytes]:
    """This is on the round's clock, and a file object would cost more than the reading."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 1024).split()
    finally:
        os.close(descriptor)


@cache
def _has_schedstat() -> bool:
    # A kernel that keeps no such statistics shows zeros.
    return _text("/proc/self/schedstat").split()[2:] not in ([], ["0"])


@cache
def _throttling() -> tuple[str, str, float] | None:
    return next((source for source in _THROTTLING if source[1] in _text(source[0]).split()), None)


def _text(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
