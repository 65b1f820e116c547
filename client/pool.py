"""Several workers under one parent, none of which outlives it."""

import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import Any, Literal

from ..core import process
from ..core.files import allow_many_open

StartMethod = Literal["fork", "spawn"]

DEFAULT_START: StartMethod = "fork" if sys.platform == "linux" else "spawn"

_DEATHS, _DEATHS_S = 8, 60.0  # a worker that dies more often than this is not started again
_OWN_STATUSES = (0, 1, 2)


def run_pool(workers: Sequence[Callable[[], int]], method: StartMethod) -> int:
    """Run each worker in a process, replace any that is killed, and return the worst exit status.

    Forked workers share the pages that this process has loaded. It must not have used gRPC or
    CUDA, which do not survive a fork. If its own parent ends, the workers are killed.
    """
    context: Any = multiprocessing.get_context(method)
    allow_many_open()
    process.settle()
    parent = multiprocessing.parent_process()
    # A handler that raised could do so inside a fork's own hooks, which swallow the exception.
    terminated, tell = os.pipe()
    lifeline = [terminated, parent.sentinel] if parent else [terminated]
    alive: dict[int, tuple[int, Any]] = {}
    deaths = [deque[float](maxlen=_DEATHS) for _ in workers]
    worst = 0

    def start(place: int) -> None:
        child = context.Process(target=_child, args=(workers[place], os.getpid()))
        child.start()
        alive[child.sentinel] = place, child

    try:
        signal.signal(signal.SIGTERM, lambda number, frame: os.write(tell, b"."))
        for place in range(len(workers)):
            start(place)
        while alive:
            for ended in wait([*alive, *lifeline]):
                if ended in lifeline:
                    return 128 + signal.SIGTERM if ended == terminated else 1
                assert isinstance(ended, int)
                place, child = alive.pop(ended)
                child.join()
                if child.exitcode in _OWN_STATUSES:
                    worst = max(worst, child.exitcode)
                    continue
                (recent := deaths[place]).append(time.monotonic())
                if len(recent) == _DEATHS and recent[-1] < recent[0] + _DEATHS_S:
                    return 1
                start(place)
    finally:
        for _, child in alive.values():
            child.kill()  # a stopped process would never see its parent go
        for _, child in alive.values():
            child.join()
    return worst


def _child(worker: Callable[[], int], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    process.end_with_parent(parent)
    os._exit(worker())  # tearing torch down takes longer than a round
