"""Work in a child of the sweep's process.

That process has imported torch but never computes, dials or touches CUDA, so on Linux its
children are forked, and start in milliseconds.
"""

import importlib
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from ...client.pool import DEFAULT_START
from ...core import plugins
from ...core.errors import FedsiegeError, RunError

T = TypeVar("T")

# What one child had to import of these, the parent imports for the next ones.
_SHARED = ("fedsiege", "hdbscan", "numpy", "scipy", "sklearn", "torchvision")
_GRACE_S = 20


class Child(Generic[T]):
    """Runs `work(*arguments)`. `pipe` becomes readable when it has ended."""

    def __init__(self, work: Callable[..., T], *arguments: Any) -> None:
        context: Any = multiprocessing.get_context(DEFAULT_START)
        self.pipe, theirs = context.Pipe(duplex=False)
        sys.stdout.flush()
        self._process = context.Process(target=_serve, args=(theirs, work, arguments))
        self._process.start()
        theirs.close()

    def result(self) -> T:
        """Waits for the work, and raises what it raised."""
        try:
            value, error, modules = self.pipe.recv()
        except EOFError:
            self._process.join()
            code = self._process.exitcode
            how = (
                f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
            )
            hint = " If memory ran out, lower --jobs." * (code == -signal.SIGKILL)
            raise RunError(f"its process {how}.{hint}") from None
        self._process.join()
        for name in modules if DEFAULT_START == "fork" else ():
            with suppress(ImportError):  # some entries of sys.modules are mere aliases
                importlib.import_module(name)
        if error:
            raise error
        return value  # type: ignore[no-any-return]

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        self.pipe.close()
        self._process.join(_GRACE_S)
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    before, value, failure = set(sys.modules), None, None
    try:
        plugins.load()
        value = work(*arguments)
    except FedsiegeError as error:
        failure = error
    except Exception as error:  # noqa: BLE001 - a plugin's bug must fail only its own cell
        traceback.print_exc()
        failure = RunError(f"{type(error).__name__}: {error}")
    new = [m for m in list(sys.modules) if m not in before and m.partition(".")[0] in _SHARED]
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        pipe.send((value, failure, new))
    finally:
        os._exit(0)  # a thread may be deep in training, and torch is slow to tear down
