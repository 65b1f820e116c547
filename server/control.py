"""Joining, and each worker's control stream."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import grpc

from ..core.errors import RunError
from ..proto import chunks
from ..proto import federation_pb2 as pb
from .reports import printable
from .roster import Worker
from .rpc import Call, Refused, metadata, parse
from .shared_state import SharedState
from .transfers import Transfers


class Control:
    def __init__(self, shared: SharedState) -> None:
        self._shared, self._roster = shared, shared.roster
        self._stop: pb.ServerMessage | None = None
        self._leaving = False

    async def join(self, request: pb.JoinRequest, call: Call) -> pb.JoinReply:
        worker = self._roster.join(request, metadata(call, "token"))
        return pb.JoinReply(run=self._roster.run, worker=worker.id, secret=worker.secret)

    async def stream(self, messages: AsyncIterator[bytes], call: Call) -> None:
        worker = self._roster.authorise(metadata(call, "worker"), metadata(call, "secret"))
        worker.check_pace()
        if worker.connected:  # it saw its old connection fail before we did
            self._disconnect(worker)
        worker.outbox = outbox = asyncio.Queue[bytes | None]()
        worker.joined_at = float("-inf")
        kind = "rejoined" if worker.connections else "joined"
        worker.connections.append(time.monotonic())
        self._shared.event(kind, worker=worker.id, name=worker.name, pid=worker.pid)
        if self._stop:
            worker.send(self._stop)
        else:
            self._shared.warm_up(worker)
        self._changed()

        async def listen() -> None:
            try:
                with suppress(Refused, grpc.aio.BaseError):
                    async for message in messages:
                        if worker.outbox is outbox:
                            await self._take(worker, _read(message))
            finally:
                if worker.outbox is outbox:
                    self._disconnect(worker)

        worker.listener = listener = asyncio.create_task(listen())
        try:
            with suppress(grpc.aio.BaseError):
                while message := await outbox.get():
                    await call.write(message)
                    if chunks.sole_field(message, pb.ServerMessage.MODEL_FIELD_NUMBER):
                        self._shared.metrics.bytes_sent.inc(len(message))
        finally:
            listener.cancel()
            if worker.outbox is outbox:
                self._disconnect(worker)

    async def dismiss(self, error: str = "") -> None:
        """Tell every worker that the run is over, and give them a moment to hang up."""
        self.stand_down()
        self._stop = pb.ServerMessage(stop=pb.Stop(error=error))
        for worker in self._roster.connected():
            worker.send(self._stop)
        await self._roster.until(lambda: all(w.tasks for w in self._roster.connected()), 5)

    def stand_down(self) -> None:
        """The server is leaving without ending the run, so no worker is lost by it."""
        self._leaving = True

    async def _take(self, worker: Worker, message: pb.WorkerMessage) -> None:
        match message.WhichOneof("kind"):
            case "update":
                received = await Transfers(self._shared).upload_inline(worker, message.update)
                worker.send(pb.ServerMessage(received=received))
            case "ready":
                self._ready(worker, message.ready)
            case "waiting":
                if worker.busy is self._shared.delivery(worker, message.waiting.task):
                    worker.busy = None
            case "report":
                self._report(worker, message.report)
            case "failure":
                error = printable(message.failure.error)
                self._shared.event("failed", worker=worker.id, error=error)
                self._disconnect(worker)
        self._roster.notify()

    def _report(self, worker: Worker, report: pb.Report) -> None:
        exchange = self._shared.exchange(worker, report.task)
        client = worker.tasks.pop(report.task, None)
        worker.stalled = False
        if report.error and client is not None:
            self._shared.fail(RunError(f"client {client} failed: {printable(report.error)}"))
        elif exchange:
            exchange.reported(exchange.by_task[report.task], report)

    def _ready(self, worker: Worker, ready: pb.Ready) -> None:
        setup = self._shared.setup
        if setup is None or ready.client != worker.preparing:
            return
        if ready.layout_digest == setup.layout_digest:
            worker.ready, worker.holds = True, (ready.client, ready.state_digest)
            return
        error = "its model is not laid out like the server's. Install the same versions on both."
        worker.send(pb.ServerMessage(stop=pb.Stop(error=error)))
        self._shared.event("failed", worker=worker.id, error=error)
        self._disconnect(worker)

    def _disconnect(self, worker: Worker) -> None:
        worker.disconnect()
        for exchange in self._shared.exchanges:
            exchange.lose_worker(worker)
        if not self._leaving:
            self._shared.event("lost", worker=worker.id, name=worker.name, pid=worker.pid)
        self._changed()

    def _changed(self) -> None:
        self._shared.metrics.connected.set(len(self._roster.connected()))
        self._roster.notify()


def _read(message: bytes) -> pb.WorkerMessage:
    update = chunks.sole_field(message, pb.WorkerMessage.UPDATE_FIELD_NUMBER)
    return parse(pb.WorkerMessage, message, is_upload=update is not None)
