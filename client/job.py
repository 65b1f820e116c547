"""One task in a worker: download, answer, upload."""

import hashlib
import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from ..core.errors import Cancelled, RunError
from ..federation.devices import Device
from ..proto import federation_pb2 as pb
from ..proto.chunks import update_message
from .behaviour import Behaviour
from .figures import Meter
from .link import Link, Outgoing
from .pace import Pace
from .turns import Turns


class RunningJob:
    def __init__(
        self, task: pb.Task, link: Link, send: Callable[[Outgoing], None], turns: Turns
    ) -> None:
        self.task, self.link = task, link
        self._send, self._turns = send, turns
        self._cancelled = threading.Event()
        self._call: Any = None
        self._replies: SimpleQueue[memoryview | pb.Received | None] = SimpleQueue()
        self.details: dict[str, float | str] = {}
        self.clock, self.dropped_out = pb.Clock(), False
        self.pace = Pace(self._sleep)
        self._meter = Meter()
        self._ended_s: float | None = None
        self._afterwards: list[Callable[[], object]] = []

    def emulate(self, device: Device) -> None:
        self.pace.device = device
        with self._meter.phase("download"):
            self.pace.transfer(self._download_bytes)
        self.pace.resume(waited=False)

    def cancel(self) -> None:
        self._ended_s = self._ended_s or self.pace.real_s()
        self._cancelled.set()
        self._replies.put(None)
        if call := self._call:
            call.cancel()

    def deliver(self, reply: memoryview | pb.Received) -> None:
        """An inline task's model, or the answer to its update."""
        self._replies.put(reply)

    def interrupt(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def watch(self, call: Any) -> None:
        self._call = call
        if self._cancelled.is_set():
            call.cancel()

    def afterwards(self, work: Callable[[], object]) -> None:
        self._afterwards.append(work)

    def close(self) -> None:
        for work in self._afterwards:
            work()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        # Other tasks use the process meanwhile.
        with self._meter.counting(False), self._meter.phase("wait"), self._turns.aside():
            self._send(pb.WorkerMessage(waiting=pb.Waiting(task=self.task.id)))
            yield

    def run(self, behaviour: Behaviour, state: bytes, spare: list[memoryview]) -> bytes:
        """Do the task, and return the client's state as it now stands.

        `spare` keeps download buffers between tasks: fresh pages cost more than filling them.
        """
        download = spare.pop() if spare else memoryview(b"")
        if len(download) != self._download_bytes:
            download = memoryview(mmap.mmap(-1, self._download_bytes, mmap.MAP_PRIVATE))
        try:
            with self._meter.counting():
                header, after = self._exchange(behaviour, state, download)
        finally:
            spare.append(download)
        if not header.state_follows:
            return state
        header.item = pb.STATE
        self.link.upload(header, after, self.watch)
        return after

    def _exchange(
        self, behaviour: Behaviour, state: bytes, download: memoryview
    ) -> tuple[pb.UploadHeader, bytes]:
        """The part that is on the server's clock."""
        task, meter = self.task, self._meter
        with meter.phase("download"):
            self._download(download)
        with meter.phase("train"):
            answer = behaviour.answer(self, download, state)
            self.pace.compute()
        self.details |= {"bytes_down": len(download), "bytes_up": answer.update.nbytes}
        self.details |= answer.details
        header = pb.UploadHeader(
            item=pb.MODEL,
            task=task.id,
            round=task.round,
            client=task.client,
            num_examples=answer.num_examples,
            steps=answer.steps,
            state_follows=digest(answer.state) if answer.state != state else "",
        )
        with meter.phase("upload"):
            if not task.idle:
                self.pace.transfer(answer.update.nbytes)
            self._upload(header, answer.update)
        self._ended_s = self._ended_s or self.pace.real_s()
        return header, answer.state

    def _download(self, into: memoryview) -> None:
        task = self.task
        pieces = [self._reply()] if task.inline else self.link.download_model(task, self.watch)
        filled = 0
        for piece in pieces:
            into[filled : filled + len(piece)] = piece
            filled += len(piece)
        if filled != len(into):
            raise RunError(f"the server sent {filled} bytes of a model of {len(into)}.")

    def _upload(self, header: pb.UploadHeader, update: memoryview) -> None:
        if not self.task.inline:
            self.link.upload(header, update, self.watch)
            return
        self.interrupt()
        self._send(update_message(header, update))
        if self._reply().error:
            raise Cancelled

    def _reply(self) -> Any:
        if (reply := self._replies.get()) is None:
            raise Cancelled
        return reply

    def report(self, error: str) -> pb.Report:
        values = {**self.details, **self._meter.figures()}
        pace, clock = self.pace, self.clock
        values["elapsed_s"] = clock.elapsed_s = self._ended_s or pace.real_s()
        if pace.device:
            values["emulated_s"], clock.compute_s = pace.due_s, pace.computed_s
        else:
            clock.compute_s = max(0.0, float(values.get("train_s", 0)) - pace.rested_s)
        if self.task.idle:  # which neither sleeps nor is charged for its waits
            clock.elapsed_s = pace.due_s if pace.device else clock.compute_s
        return pb.Report(
            task=self.task.id,
            figures={name: float(v) for name, v in values.items() if not isinstance(v, str)},
            labels={name: v for name, v in values.items() if isinstance(v, str)},
            error=error,
            clock=clock,
            dropped_out=self.dropped_out,
        )

    @property
    def _download_bytes(self) -> int:
        return 4 * (self.task.values + sum(extra.values for extra in self.task.extras))

    def _sleep(self, seconds: float) -> None:
        """Idle work is charged its device's time, but nobody gains by sitting through it."""
        if seconds > 0 and not self.task.idle:
            self._cancelled.wait(seconds)
        self.interrupt()


def digest(state: bytes) -> str:
    return hashlib.sha256(state).hexdigest() if state else ""
