"""A worker's life: join, follow the control stream, and reconnect when it breaks."""

import logging
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

import grpc

from ..core.errors import Cancelled, FedsiegeError, RunError, cause_of
from ..proto import federation_pb2 as pb
from .behaviour import Behaviour, LoadBehaviour
from .job import RunningJob, digest
from .link import Contact, Link, Outgoing, dial
from .turns import Turns

log = logging.getLogger(__name__)

Send = Callable[[Outgoing | None], None]

_CAUSE_LENGTH = 2000  # the server bounds the size of a control message


class Session:
    """The calling thread reads the control stream, so a cancellation is seen during training."""

    def __init__(self, contact: Contact, load: LoadBehaviour) -> None:
        self._contact, self._load = contact, load
        self._turns = Turns()
        self._behaviour: Behaviour | None = None
        self._jobs: dict[int, RunningJob] = {}
        self._state = ("", b"")
        self._buffers: list[memoryview] = []
        self._failure: FedsiegeError | None = None

    def run(self) -> None:
        """Serve until the run ends. Raises if it failed, or if this worker cannot take part."""
        link = dial(self._contact)
        log.info("joined %s as worker %d", self._contact.address, link.place.worker)
        while (stop := self._follow(link)) is None:
            log.warning("lost the server; dialling again for %g s", self._contact.wait)
            link = dial(self._contact, link.place)
            log.info("joined again as worker %d", link.place.worker)
        if stop.error:
            raise RunError(f"the server stopped this client: {stop.error}")
        log.info("the run has finished")

    def _follow(self, link: Link) -> pb.Stop | None:
        outbox: SimpleQueue[Outgoing | None] = SimpleQueue()
        send, newest = outbox.put, None
        self._turns.submit(partial(self._prepare, link, send, None))
        try:
            for message in link.control(iter(outbox.get, None)):
                if isinstance(message, memoryview):
                    assert newest  # a model comes straight after its task
                    newest.deliver(message)
                    continue
                match message.WhichOneof("kind"):
                    case "prepare":
                        self._turns.submit(partial(self._prepare, link, send, message.prepare))
                    case "task":
                        newest = job = RunningJob(message.task, link, send, self._turns)
                        self._jobs[job.task.id] = job
                        self._turns.submit(partial(self._work, job, send))
                    case "received":
                        if waiting := self._jobs.get(message.received.task):
                            waiting.deliver(message.received)
                    case "cancel":
                        if cancelled := self._jobs.get(message.cancel.task):
                            cancelled.cancel()
                    case "stop":
                        return message.stop
        except grpc.RpcError:
            pass
        finally:
            send(None)
            for job in list(self._jobs.values()):
                job.cancel()
            link.close()
        if self._failure:
            raise self._failure
        return None

    def _prepare(self, link: Link, send: Send, order: pb.Prepare | None) -> None:
        """Without an order, only load the behaviour, which can overlap with enrolment."""
        try:
            behaviour = self._loaded(link)
            if order is not None:
                layout = behaviour.prepare(order.client, link)
                self._state_of(order, link)
                ready = pb.Ready(
                    client=order.client, state_digest=self._state[0], layout_digest=layout
                )
                send(pb.WorkerMessage(ready=ready))
        except BaseException as error:  # noqa: BLE001
            if not _is_hang_up(error, link):
                cause = _cause(error)
                self._failure = error if isinstance(error, FedsiegeError) else RunError(cause)
                send(pb.WorkerMessage(failure=pb.Failure(error=cause)))

    def _work(self, job: RunningJob, send: Send) -> None:
        cause = ""
        try:
            job.interrupt()
            behaviour = self._loaded(job.link)
            behaviour.prepare(job.task.client, job.link)
            before = self._state_of(job.task, job.link)
            after = job.run(behaviour, before, self._buffers)
            if after is not before:
                self._state = (digest(after), after)
        except BaseException as error:  # noqa: BLE001 - even sys.exit in a plugin is its fault
            cause = "" if _is_hang_up(error, job.link) else _cause(error)
        del self._jobs[job.task.id]
        send(pb.WorkerMessage(report=job.report(cause)))
        job.close()

    def _loaded(self, link: Link) -> Behaviour:
        if self._behaviour is None:
            self._behaviour = self._load(link.place.worker)
        return self._behaviour

    def _state_of(self, order: pb.Prepare | pb.Task, link: Link) -> bytes:
        if self._state[0] != order.state_digest:
            state = link.fetch(pb.STATE, order.client) if order.state_digest else b""
            self._state = (digest(state), state)
        return self._state[1]


def _is_hang_up(error: BaseException, link: Link) -> bool:
    """The server ended the call or the connection, so it knows why already."""
    return link.closed or isinstance(error, Cancelled | grpc.RpcError | grpc.FutureCancelledError)


def _cause(error: BaseException) -> str:
    return cause_of(error)[:_CAUSE_LENGTH].encode(errors="replace").decode()
