"""Several workers under one parent, none of which outlives it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import Any, Literal

from ..core import process
from ..core.files import allow_many_open

StartMethod = Literal["fork", "spawn"]

DEFAULT_START: StartMethod = "fork" if sys.platform == "linux" else "spawn"


def run_pool(workers: Sequence[Callable[[], int]], method: StartMethod) -> int:
    """Run each worker in a process, and return the worst exit status.

    Forked workers share the pages that this process has loaded. It must not have used gRPC or
    CUDA, which do not survive a fork. If its own parent ends, the workers are killed.
    """
    context: Any = multiprocessing.get_context(method)
    allow_many_open()
    process.settle()
    children = [context.Process(target=_child, args=(worker,)) for worker in workers]
    parent = multiprocessing.parent_process()
    lifeline = [parent.sentinel] if parent else []
    alive = {}
    try:
        for child in children:
            child.start()
            alive[child.sentinel] = child
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        while alive:
            for ended in wait([*alive, *lifeline]):
                if ended in lifeline:
                    return 1
                alive.pop(ended).join()
    finally:
        for child in alive.values():
            child.kill()  # a stopped process would never see its parent go
        for child in alive.values():
            child.join()
    return max(child.exitcode if child.exitcode >= 0 else 1 for child in children)


def _child(worker: Callable[[], int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os._exit(worker())  # tearing torch down takes longer than a round


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
