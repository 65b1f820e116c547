"""Giving each call a process of its own, and a pool of processes that do so.

A run may fork its clients, and a plugin may keep state or crash, so no process is used twice. On
Linux they are forked, and start in milliseconds: the caller must not have used gRPC or CUDA.
"""

import importlib
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from ...client.pool import DEFAULT_START, StartMethod
from ...core.errors import FedsiegeError, RunError, cause_of
from ...core.process import end_with_parent

T = TypeVar("T")

# What one process had to import of these, its parent imports for the next ones.
_SHARED = (
    *("fedsiege", "hdbscan", "numpy", "scipy", "sklearn", "torch", "torchvision"),
    *("peft", "timm", "transformers"),
)
_GRACE_S, _ORPHAN_GRACE_S = 20, 3

_to_import: list[str] = []


def in_own_process(work: Callable[..., T], *arguments: Any) -> T:
    """Raises `RunError` if that process dies, and ends it if this one is interrupted."""
    while _to_import and DEFAULT_START == "fork":
        with suppress(ImportError):  # some entries of sys.modules are mere aliases
            importlib.import_module(_to_import.pop(0))
    context: Any = multiprocessing.get_context(DEFAULT_START)
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(theirs, work, arguments))
    with ours:
        with theirs:
            child.start()
        try:
            while not ours.poll(1):  # the pipe stays open while any descendant lives
                if not child.is_alive() and not ours.poll():
                    raise EOFError
            value, error, imported = ours.recv()
        except EOFError:
            raise _death(child) from None
        finally:
            _end([child])
    _to_import.extend(imported)
    if error:
        raise error
    return value  # type: ignore[no-any-return]


class WorkerPool:
    """Has a worker for each slot. A slot holds the GPU that its calls see, if they have one."""

    def __init__(self, slots: Sequence[str | None], method: StartMethod = DEFAULT_START) -> None:
        self.slots, context = slots, multiprocessing.get_context(method)
        self._pool = ProcessPoolExecutor(
            len(slots), context, _take_slot, (slots, context.Value("i"))
        )
        self._workers: set[BaseProcess] = set()

    def submit(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        others = set(multiprocessing.active_children())
        future = self._pool.submit(work, *arguments)
        self._workers |= set(multiprocessing.active_children()) - others
        return future

    def close(self) -> None:
        """Ends what is still running. A run gets the time to save its last round."""
        _end(self._workers)
        self._pool.shutdown(cancel_futures=True)


def _take_slot(slots: Sequence[str | None], taken: Any) -> None:
    with taken.get_lock():
        gpu, taken.value = slots[taken.value], taken.value + 1
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    _follow_parent(_end_with_children)


def _end_with_children(number: int, frame: Any) -> None:
    signal.signal(number, signal.SIG_IGN)
    _end(multiprocessing.active_children())
    os._exit(128 + number)


def _follow_parent(on_sigterm: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, on_sigterm)
    parent = multiprocessing.parent_process()
    assert parent and parent.pid
    end_with_parent(parent.pid, _ORPHAN_GRACE_S)  # to save its last round


def _answer(parent: Connection, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    _follow_parent(signal.SIG_DFL)
    before, value, failure = set(sys.modules), None, None
    try:
        value = work(*arguments)
    except FedsiegeError as error:
        failure = error
    except SystemExit as error:
        failure = RunError(f"its code called exit({error}).")
    except Exception as error:  # noqa: BLE001 - whatever a plugin raises
        traceback.print_exc()
        failure = RunError(cause_of(error))
    new = [name for name in list(sys.modules) if name not in before]
    sys.stdout.flush()
    sys.stderr.flush()
    parent.send((value, failure, [name for name in new if name.partition(".")[0] in _SHARED]))
    os._exit(0)  # a thread may be deep in training


def _end(processes: Iterable[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    end = time.monotonic() + _GRACE_S
    for process in processes:
        process.join(max(end - time.monotonic(), 0))
        process.kill()


def _death(process: BaseProcess) -> RunError:
    process.join(_ORPHAN_GRACE_S)
    if not (code := process.exitcode):
        return RunError("its process ended early.")
    how = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
    hint = " If memory ran out, lower --jobs." * (code == -signal.SIGKILL)
    return RunError(f"its process {how}.{hint}")
