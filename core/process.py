"""Settings for a whole process, which the command applies before it imports torch."""

import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune() -> None:
    gc.set_threshold(200_000)  # until `settle`: importing torch makes much and drops little
    # A thread that spins after the defense would take a core from the next round's clients.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands chunks and activations back to the kernel as they are freed,
        # and the next one pays a page fault for every 4 KiB.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def settle() -> None:
    """Everything is loaded. Keep the collector away from it.

    A pass over torch's objects would stall a round's clock for a tenth of a second, and in a
    forked worker it would copy every page that holds one.
    """
    gc.freeze()
    gc.set_threshold(700)
