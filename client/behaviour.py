"""What a worker asks of the code that acts as a client."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..federation.devices import Device
from ..proto import federation_pb2 as pb
from .link import Link
from .pace import Pace


@dataclass(frozen=True)
class Answer:
    """An update's little-endian float32 bytes, its claims, and the state to carry on."""

    update: memoryview
    num_examples: int
    steps: int
    state: bytes = b""
    details: dict[str, float | str] = field(default_factory=dict)


class Job(Protocol):
    """One task while it runs.

    Attributes:
        clock: For the report. The job itself fills in the times.
        dropped_out: Set it, and raise `Cancelled`, if the emulated device ignores the task.
    """

    clock: pb.Clock
    dropped_out: bool

    @property
    def task(self) -> pb.Task: ...

    @property
    def link(self) -> Link: ...

    @property
    def pace(self) -> Pace: ...

    @property
    def details(self) -> dict[str, float | str]:
        """Figures for the report, which is sent even if the task is cancelled."""

    def emulate(self, device: Device) -> None:
        """Hold the task, from its arrival on, to a device's speed. Call it before any work."""

    def interrupt(self) -> None:
        """Raise `Cancelled` if the round has closed."""

    def watch(self, call: Any) -> None:
        """Cancel this gRPC call if the task is cancelled."""

    def afterwards(self, work: Callable[[], object]) -> None:
        """Do this once the task has ended, off its clock."""

    def waiting(self) -> AbstractContextManager[None]:
        """A block that only waits. The worker runs other tasks meanwhile."""


class Behaviour(Protocol):
    """Its methods never run at the same time, except while one is inside `Job.waiting`."""

    def prepare(self, client: int, link: Link) -> str:
        """Get ready to act as a client, and return the digest of the model's layout."""

    def answer(self, job: Job, download: memoryview, state: bytes) -> Answer:
        """`download` holds the model and then the task's extra vectors, for this task only.

        An idle task's update is empty.
        """


LoadBehaviour = Callable[[int], Behaviour]
"""Given the worker's id. It is called after enrolment, so it may be slow."""
