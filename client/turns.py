"""Runs jobs one at a time, in order, and lets one step aside while it waits."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue


class Turns:
    """One thread serves, and keeps torch's per-thread caches warm. Waiting adds another."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._turn = threading.Lock()
        self._add_thread()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    @contextmanager
    def aside(self) -> Iterator[None]:
        self._add_thread()
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()
            self._jobs.put(None)  # retires whichever thread takes it

    def _add_thread(self) -> None:
        threading.Thread(target=self._serve, name="jobs", daemon=True).start()

    def _serve(self) -> None:
        while job := self._jobs.get():
            with self._turn:
                job()
            del job
