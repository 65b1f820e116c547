"""An executor that gives each call a process of its own.

A run may fork its clients, and a plugin may keep state or crash, so no process is used twice. On
Linux they are forked, and start in milliseconds: the caller must not have used gRPC or CUDA.
"""

import importlib
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from ...client.pool import DEFAULT_START
from ...core.errors import RunError
from ...core.process import end_with_parent

T = TypeVar("T")

# What one process had to import of these, the parent imports for the next ones.
_SHARED = ("fedsiege", "hdbscan", "numpy", "scipy", "sklearn", "torch", "torchvision")
_GRACE_S, _ORPHAN_GRACE_S = 20, 3


class LocalExecutor(Executor):
    """Starts every call at once. If its process dies, that call alone fails, with a `RunError`."""

    def __init__(self) -> None:
        self._processes: list[BaseProcess] = []
        self._to_import: list[str] = []

    def submit(self, work: Callable[..., T], /, *arguments: Any) -> Future[T]:  # type: ignore[override]
        while self._to_import and DEFAULT_START == "fork":
            with suppress(ImportError):  # some entries of sys.modules are mere aliases
                importlib.import_module(self._to_import.pop(0))
        sys.stdout.flush()
        others = set(multiprocessing.active_children())
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(DEFAULT_START), _begin)
        call, future = pool.submit(_call, work, arguments), Future[T]()
        started = set(multiprocessing.active_children()) - others
        self._processes = [one for one in self._processes if one in others] + list(started)

        def pass_on(_: object) -> None:
            if isinstance(error := call.exception(), BrokenExecutor):
                future.set_exception(_death(next(iter(started), None)))
            elif error:
                future.set_exception(error)
            else:
                self._to_import += call.result()[1]
                future.set_result(call.result()[0])

        call.add_done_callback(pass_on)
        pool.shutdown(wait=False)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends what is still running. A run gets the time to save its last round."""
        for process in self._processes:
            process.terminate()
        end = time.monotonic() + _GRACE_S
        for process in self._processes:
            process.join(max(end - time.monotonic(), 0))
            process.kill()
        self._processes = []


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if parent := multiprocessing.parent_process():
        assert parent.pid
        end_with_parent(parent.pid, _ORPHAN_GRACE_S)  # to save its last round


def _call(work: Callable[..., T], arguments: tuple[Any, ...]) -> tuple[T, list[str]]:
    before = set(sys.modules)
    value = work(*arguments)
    new = [name for name in list(sys.modules) if name not in before]
    return value, [name for name in new if name.partition(".")[0] in _SHARED]


def _death(process: BaseProcess | None) -> RunError:
    if process:
        process.join(_ORPHAN_GRACE_S)
    code = process and process.exitcode
    if not code:
        return RunError("its process ended early.")
    how = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
    hint = " If memory ran out, lower --jobs." * (code == -signal.SIGKILL)
    return RunError(f"its process {how}.{hint}")
