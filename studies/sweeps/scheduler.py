"""Which run starts when."""

import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

from ...core import plugins
from ...core.errors import FedsiegeError, Terminated
from .cell import run_cell
from .children import Child
from .directory import SweepDirectory
from .plan import SweepRun


@dataclass(frozen=True)
class Ended:
    """A run that is over, as the `place`th of `total`. `failure` is None if it finished."""

    job: SweepRun
    failure: str | None
    seconds: float
    place: int
    total: int


def run_jobs(
    directory: SweepDirectory,
    jobs: Sequence[SweepRun],
    slots: Sequence[str | None],
    watcher: Callable[[Ended], None],
) -> list[Ended]:
    """Run one job at a time in each slot, which is a GPU or None. Returns those that failed.

    A job's pretraining must be finished, or come before it in `jobs`.
    """
    waiting = sorted(jobs, key=lambda job: job.experiment.admission.timed)
    running: dict[Child[None], tuple[SweepRun, str | None, float]] = {}
    free, ended = list(slots), dict[str, Ended]()

    def end(job: SweepRun, failure: str | None, seconds: float) -> None:
        if failure:
            directory.fail(job.folder, failure)
        ended[job.folder] = Ended(job, failure, seconds, len(ended) + 1, len(jobs))
        watcher(ended[job.folder])

    def start_what_can() -> None:
        for job in list(waiting):
            busy = [other for other, _, _ in running.values()]
            if not free or (busy and any(j.experiment.admission.timed for j in (job, *busy))):
                return
            before = ended.get(job.after.folder) if job.after else None
            if before and before.failure:
                waiting.remove(job)
                end(job, f"its pretraining failed: {before.failure}", 0)
            elif not job.after or before or directory.is_finished(job.after.folder):
                waiting.remove(job)
                slot = free.pop(0)
                running[_start(directory, job, slot)] = job, slot, time.monotonic()

    def stop(number: int, frame: Any) -> None:
        raise Terminated("stopped by SIGTERM. The same command continues the sweep.")

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        start_what_can()
        while running:
            ready = wait([child.pipe for child in running])
            for child in [child for child in running if child.pipe in ready]:
                try:
                    failure = child.result()
                except FedsiegeError as error:
                    failure = str(error)
                job, slot, began = running.pop(child)
                child.close()
                free.append(slot)
                end(job, failure, time.monotonic() - began)
            start_what_can()
    finally:
        for child in running:
            child.ask_to_stop()
        for child in running:
            child.close()
        signal.signal(signal.SIGTERM, previous)
    return [one for one in ended.values() if one.failure]


def _start(directory: SweepDirectory, job: SweepRun, gpu: str | None) -> Child[None]:
    tree = job.experiment.tree()
    if job.after:
        tree["init"] = str((directory.path / job.after.folder).absolute())
    return Child(run_cell, directory, job.folder, tree, plugins.hashes(job.experiment), gpu)
