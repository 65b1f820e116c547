"""Who is enrolled, who is connected, and the secrets that tell them apart."""

import asyncio
import hmac
import itertools
import secrets
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import grpc

from ..proto import MAX_WORKERS, PROTOCOL_VERSION
from ..proto import federation_pb2 as pb
from .reports import printable
from .rpc import Refused

_RESERVATION_S = 10.0  # between Join and the control stream
_CONNECTIONS, _CONNECTIONS_S = 10, 10.0  # the most that one worker may open in that time
_BACKLOG = 1_000  # of unread messages, or of tasks not reported on


@dataclass(eq=False)
class Worker:
    """A place in the federation, and the process that holds it.

    Attributes:
        outbox: The control stream's queue while connected. None on the queue ends the stream.
        listener: Reads that stream, and disconnects the worker when it ends.
        connections: When its last few streams began.
        holds: The client that it is prepared to act as, and the digest of that client's state.
        preparing: The client whose brief it may fetch.
        tasks: The clients of the tasks that it has not yet reported on, by task id.
        fetched_at: When it last asked for a download.
        busy: What it is working on, unless that only waits for other clients.
        stalled: Whether it let a task time out, and has reported nothing since.
        has_answered: Whether an update has come over this connection.
    """

    id: int
    name: str = ""
    pid: int = 0
    secret: str = ""
    joined_at: float = float("-inf")
    outbox: asyncio.Queue[bytes | None] | None = None
    listener: asyncio.Task[Any] | None = None
    connections: deque[float] = field(default_factory=lambda: deque(maxlen=_CONNECTIONS))
    ready: bool = False
    holds: tuple[int, str] | None = None
    preparing: int | None = None
    tasks: dict[int, int] = field(default_factory=dict)
    fetched_at: float = float("-inf")
    transfers: int = 0
    busy: object | None = None
    stalled: bool = False
    has_answered: bool = False

    @property
    def connected(self) -> bool:
        return self.outbox is not None

    @property
    def taken(self) -> bool:
        return self.connected or time.monotonic() < self.joined_at + _RESERVATION_S

    @property
    def held_off(self) -> bool:
        recent = self.connections
        return len(recent) == _CONNECTIONS and time.monotonic() < recent[0] + _CONNECTIONS_S

    def check_pace(self) -> None:
        if self.held_off:
            raise Refused(grpc.StatusCode.UNAVAILABLE, "this worker reconnects too often.")

    def send(self, message: pb.ServerMessage | bytes) -> None:
        if self.outbox is not None:
            serialised = message if isinstance(message, bytes) else message.SerializeToString()
            self.outbox.put_nowait(serialised)
            if self.listener and max(self.outbox.qsize(), len(self.tasks)) > _BACKLOG:
                self.listener.cancel()

    def prepare(self, client: int, state_digest: str) -> None:
        self.preparing, self.holds = client, None
        self.send(pb.ServerMessage(prepare=pb.Prepare(client=client, state_digest=state_digest)))

    def disconnect(self) -> None:
        if self.outbox is not None:
            self.outbox.put_nowait(None)
        self.outbox, self.ready, self.holds, self.preparing = None, False, None, None
        self.stalled = self.has_answered = False
        self.tasks.clear()


class Roster:
    """Places 0 to `size` - 1 make up the federation, and later ones are spares.

    `size` is None while enrolment is open. The key outlives the server, so that a worker's secret
    still proves its place after a restart.
    """

    def __init__(self, key: bytes, size: int | None, token: str = "") -> None:
        self.size = size
        self.workers: dict[int, Worker] = {}
        self.run = sign(key, "run")[:16]
        self._key, self._token = key, token
        self._changed = asyncio.Event()

    def join(self, request: pb.JoinRequest, token: str) -> Worker:
        if self._token and not hmac.compare_digest(token.encode(), self._token.encode()):
            raise Refused(
                grpc.StatusCode.UNAUTHENTICATED,
                f"the join token is {'wrong' if token else 'missing'}. Put the server's in "
                "FEDSIEGE_TOKEN, or name its file with --token-file.",
            )
        if request.protocol != PROTOCOL_VERSION:
            raise Refused(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"the client speaks protocol version {request.protocol} and the server version "
                f"{PROTOCOL_VERSION}. Install the same fedsiege on both.",
            )
        if request.run and request.run != self.run:
            raise Refused(
                grpc.StatusCode.FAILED_PRECONDITION,
                "this client belongs to another run. Start a new client for this one.",
            )
        place = self._place(request)
        worker = self.workers.setdefault(place, Worker(place))
        worker.check_pace()
        if not (request.secret and self._proves(request.secret, place)):
            nonce = secrets.token_hex(8)
            request.secret = f"{nonce}.{sign(self._key, place, nonce)}"
        worker.name, worker.pid = printable(request.name), request.pid
        worker.secret, worker.joined_at = request.secret, time.monotonic()
        return worker

    def authorise(self, worker: str, secret: str) -> Worker:
        found = self.workers.get(int(worker)) if worker.isdecimal() and len(worker) < 9 else None
        if not (
            found and found.secret and hmac.compare_digest(secret.encode(), found.secret.encode())
        ):
            raise Refused(grpc.StatusCode.UNAUTHENTICATED, "unknown worker or wrong secret.")
        return found

    def connected(self) -> list[Worker]:
        return [worker for worker in self.workers.values() if worker.connected]

    def ready(self) -> list[Worker]:
        return [worker for worker in self.workers.values() if worker.ready]

    def notify(self) -> None:
        """Wake whatever is in `until`."""
        self._changed.set()

    async def changed(self) -> None:
        """Wait for the next `notify`."""
        self._changed.clear()
        await self._changed.wait()

    async def until(self, condition: Callable[[], object], timeout: float | None) -> bool:
        """Wait for something that `notify` announces, and say whether it came in time."""
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    await self.changed()
        except TimeoutError:
            return bool(condition())
        return True

    def _place(self, request: pb.JoinRequest) -> int:
        places = MAX_WORKERS if self.size is None else max(2 * self.size, self.size + 16)
        if request.HasField("worker"):
            holder = self.workers.get(request.worker)
            returning = self._proves(request.secret, request.worker)
            if request.worker >= (self.size or places) and not returning:
                raise Refused(
                    grpc.StatusCode.OUT_OF_RANGE,
                    f"there is no id {request.worker}: this run has ids 0 to "
                    f"{(self.size or places) - 1}. Pick one of those, or leave --id out.",
                )
            if (
                holder is None
                or not holder.taken
                or (returning and holder.secret == request.secret)
            ):
                return request.worker
            if not returning:
                raise Refused(
                    grpc.StatusCode.ALREADY_EXISTS,
                    f"id {request.worker} is held by a connected client. Pick another, or leave "
                    "--id out.",
                )
        name = printable(request.name)
        for worker in self.workers.values():
            if worker.name == name and not worker.taken:
                return worker.id
        # A new name takes a new place before it takes one that its holder may come back to.
        unused = next(place for place in itertools.count() if place not in self.workers)
        if unused < (self.size or places):
            return unused
        left = (w.id for w in self.workers.values() if not (w.taken or w.held_off))
        vacant = min(left, default=unused)
        if vacant >= places:
            raise Refused(
                grpc.StatusCode.RESOURCE_EXHAUSTED, "the run has all the clients it needs."
            )
        return vacant

    def _proves(self, secret: str, place: int) -> bool:
        nonce, _, signature = secret.partition(".")
        return hmac.compare_digest(signature.encode(), sign(self._key, place, nonce).encode())


def sign(key: bytes, *parts: int | str) -> str:
    return hmac.new(key, repr(parts).encode(), "sha256").hexdigest()
