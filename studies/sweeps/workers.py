"""Where a batch's runs are carried out, and this machine as one such place."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol, TypeVar

from ...lab.run.capacity import free_memory
from .cell import CellResult, CellSpec, run_cell
from .executor import WorkerPool, in_own_process
from .machine import Machine
from .preflight import Findings

T = TypeVar("T")


class Workers(Protocol):
    def call(self, work: Callable[[], T], wants_gpu: bool) -> T:
        """Call it where runs will run, in a process of its own."""

    def slots(self, findings: Findings) -> list[str | None]:
        """An entry for each run at a time, which holds its GPU if it has one."""

    def prepare(self, findings: Findings, out: Path, inputs: Sequence[Path]) -> None:
        """Get ready for runs that write under `out`, or raise `InputError`."""

    def start(self, spec: CellSpec) -> Future[CellResult]:
        """The future raises `RunError` if the run's process died."""

    def close(self) -> None:
        """Stop the runs that are under way."""


class LocalPool:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._pool: WorkerPool | None = None

    def call(self, work: Callable[[], T], wants_gpu: bool) -> T:
        return in_own_process(work)

    def slots(self, findings: Findings) -> list[str | None]:
        return self._machine.slots(findings.run_bytes, free_memory(), findings.gpus)

    def prepare(self, findings: Findings, out: Path, inputs: Sequence[Path]) -> None:
        slots = self.slots(findings)
        if not (self._pool and self._pool.slots == slots):
            self.close()
            self._pool = WorkerPool(slots)

    def start(self, spec: CellSpec) -> Future[CellResult]:
        assert self._pool
        return self._pool.submit(in_own_process, run_cell, spec)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
