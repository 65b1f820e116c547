"""Settings for a whole process. The command applies `tune` before it imports torch."""

import ctypes
import gc
import os
import platform
import signal
import threading
import time

CALLER_VARIABLE = "FEDSIEGE_CALLER"
"""Names the file in which the command leaves its directory or its error for `fedsiege.run`."""
CALLER_PID_VARIABLE = "FEDSIEGE_CALLER_PID"

_PARENT_POLL_S = 0.5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune() -> None:
    gc.set_threshold(200_000)  # until `settle`: importing torch makes much and drops little
    # A thread that spins after the defense would take a core from the next round's clients.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if _GLIBC:
        # By default glibc hands chunks and activations back to the kernel as they are freed,
        # and the next one pays a page fault for every 4 KiB.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc takes
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        _GLIBC.mallopt(_M_ARENA_MAX, 1)  # or each of gRPC's threads keeps freed chunks of its own


def settle() -> None:
    """Everything is loaded. Keep the collector away from it.

    A pass over torch's objects would stall a round's clock for a tenth of a second, and in a
    forked worker it would copy every page that holds one.
    """
    gc.freeze()
    gc.set_threshold(700)


def end_with_parent(parent: int, grace_s: float = 0) -> None:
    """End this process once its parent, given by pid, has ended, however that came about.

    It gets SIGTERM and `grace_s` to save its work. Call this after any fork: it starts a thread.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_S)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(grace_s)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
