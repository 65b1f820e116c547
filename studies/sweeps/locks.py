"""Taking turns with other processes. Each lock ends with its holder, however that ends."""

import itertools
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


@contextmanager
def holding(path: Path) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("waiting for the process that holds %s", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def machine_turn(alone: bool) -> Iterator[None]:
    """A run that is `alone` waits for this user's others, of any sweep, and holds new ones back."""
    folder, stem = Path(tempfile.gettempdir()), f"fedsiege-{os.getuid()}"
    with ExitStack() as queue, ExitStack() as seat:
        queue.enter_context(holding(folder / f"{stem}.queue"))
        if alone:
            for taken in folder.glob(f"{stem}.seat*"):
                with holding(taken):
                    pass
        else:
            for number in itertools.count():
                with suppress(Timeout):
                    seat.enter_context(FileLock(folder / f"{stem}.seat{number}", blocking=False))
                    break
            queue.close()
        yield
