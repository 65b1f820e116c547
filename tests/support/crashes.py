"""Faults that a forked server arranges for itself."""

import itertools
import os
import signal


def die_at_sync(number):
    """SIGKILL at the given `fsync`, which falls inside a checkpoint or another record's write."""
    calls, sync = itertools.count(1), os.fsync

    def counted(descriptor):
        if next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        sync(descriptor)

    os.fsync = counted
