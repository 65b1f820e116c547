"""A virtual clock, and threads that take turns on it."""

import heapq
import itertools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Executor

import torch


class Events:
    """Things to do, in order of time and then of scheduling."""

    def __init__(self) -> None:
        self.now = 0.0
        self._heap: list[tuple[float, int, Callable[[], None]]] = []
        self._count = itertools.count()

    @property
    def next_time(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def at(self, time: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._heap, (time, next(self._count), action))

    def run_next(self) -> None:
        time, _, action = heapq.heappop(self._heap)
        self.now = max(self.now, time)
        action()


class Coroutine:
    """A function on a thread of its own, which runs only while its caller is inside `resume`."""

    def __init__(self, work: Callable[[], None], threads: Executor) -> None:
        self.done = False
        self._work, self._threads = work, threads
        self._started = False
        self._error: BaseException | None = None
        self._go, self._back = threading.Semaphore(0), threading.Semaphore(0)

    def resume(self) -> None:
        """Let it run until it pauses or ends. Raises what it raised."""
        if self.done:
            return
        if self._started:
            self._go.release()
        else:
            self._started = True
            self._threads.submit(self._run)
        self._back.acquire()
        if self._error:
            raise self._error

    def pause(self) -> None:
        """Called by the function itself. Those that run meanwhile reseed torch's global streams."""
        gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        with torch.random.fork_rng(gpus):
            self._back.release()
            self._go.acquire()

    def abandon(self) -> None:
        """Let it run on, with nobody waiting."""
        self._go.release()

    def _run(self) -> None:
        try:
            torch.get_num_threads()  # applies the limit to a thread that has not used torch yet
            self._work()
        except BaseException as error:  # noqa: BLE001 - raised again by `resume`
            self._error = error
        finally:
            self.done = True
            self._back.release()
