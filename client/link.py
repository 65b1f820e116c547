"""One connection to the server: dialling, joining, downloads and uploads."""

import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import grpc

from ..core.errors import InputError, RunError
from ..proto import PROTOCOL_VERSION, chunks
from ..proto import federation_pb2 as pb
from ..proto.address import Address
from ..proto.channels import open_channel
from ..proto.federation_pb2_grpc import FederationStub
from ..proto.security import Security
from .diagnosis import unreachable

Outgoing = pb.WorkerMessage | bytes
CallWatcher = Callable[[Any], None]
"""Is shown each call as it starts, so that it can cancel it."""

_ATTEMPT_S = 10.0
_HELD_S = 3.0  # the server may not have noticed yet that an id's last holder died
_TRANSIENT = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.UNKNOWN,
    grpc.StatusCode.INTERNAL,
)


@dataclass(frozen=True)
class Contact:
    """Where to dial, as whom, and for how many seconds to keep trying."""

    address: Address
    security: Security = field(default_factory=Security)
    worker: int | None = None
    name: str = field(default_factory=socket.gethostname)
    wait: float = 60.0


class Link:
    def __init__(self, channel: grpc.Channel, place: pb.JoinReply) -> None:
        self.channel, self.place = channel, place
        self.closed = False
        self._identity = (("worker", str(place.worker)), ("secret", place.secret))
        # Not the stub's methods, which would parse and copy every chunk.
        service, request = "/fedsiege.v1.Federation/", pb.DownloadRequest.SerializeToString
        self._download: Any = channel.unary_stream(f"{service}Download", request)
        self._control: Any = channel.stream_stream(f"{service}Control")
        self._upload: Any = channel.stream_unary(f"{service}Upload")

    def close(self) -> None:
        self.closed = True
        self.channel.close()

    def control(self, messages: Iterable[Outgoing]) -> Iterator[pb.ServerMessage | memoryview]:
        """An inline task's model comes as its bare bytes."""
        serialised = (m if isinstance(m, bytes) else m.SerializeToString() for m in messages)
        for message in self._control(serialised, metadata=self._identity):
            model = chunks.sole_field(message, pb.ServerMessage.MODEL_FIELD_NUMBER)
            yield model or pb.ServerMessage.FromString(message)

    def fetch(self, item: pb.Item.ValueType, client: int = 0) -> bytes:
        request = pb.DownloadRequest(item=item, client=client)
        return b"".join(map(chunks.decode, self._download(request, metadata=self._identity)))

    def download_model(self, task: pb.Task, watch: CallWatcher) -> Iterator[memoryview]:
        request = pb.DownloadRequest(item=pb.MODEL, task=task.id)
        watch(call := self._download(request, metadata=self._identity))
        return map(chunks.decode, call)

    def upload(
        self, header: pb.UploadHeader, payload: bytes | memoryview, watch: CallWatcher
    ) -> None:
        metadata = (*self._identity, ("header-bin", header.SerializeToString()))
        watch(call := self._upload.future(chunks.encode(payload), metadata=metadata))
        call.result()


def dial(contact: Contact, last: pb.JoinReply | None = None) -> Link:
    """Join, or take the place in `last` again. A refusal ends the attempts at once."""
    request = pb.JoinRequest(
        protocol=PROTOCOL_VERSION,
        worker=contact.worker,
        name=contact.name,
        pid=os.getpid(),
    )
    if last:
        request.run, request.worker, request.secret = last.run, last.worker, last.secret
    fail = RunError if last else InputError
    began, pause = time.monotonic(), 0.05
    held_since = None
    while True:
        # A new channel looks the name up again and owes no back-off to earlier failures.
        channel = open_channel(contact.address, contact.security)
        token = contact.security.token_for(contact.address)
        try:
            limit = min(_ATTEMPT_S, max(contact.wait, 1.0))
            return Link(channel, FederationStub(channel).Join(request, limit, (("token", token),)))
        except grpc.RpcError as error:
            channel.close()
            code, details, now = error.code(), error.details(), time.monotonic()
        if code == grpc.StatusCode.ALREADY_EXISTS and now < (held_since or now) + _HELD_S:
            held_since = held_since or now
        elif token != contact.security.token_for(contact.address):
            pass  # the server started during this attempt
        elif code == grpc.StatusCode.UNIMPLEMENTED:
            raise fail(f"{contact.address} is not a fedsiege server's --listen address.")
        elif code not in _TRANSIENT:
            raise fail(f"the server at {contact.address} refused this client: {details}")
        elif last is None or now > began + contact.wait:
            cause, lasting = unreachable(contact.address, contact.security)
            if lasting:
                raise fail(f"cannot join the server at {contact.address}: {cause}")
            if now > began + contact.wait:
                raise fail(
                    f"no server answered at {contact.address} for {contact.wait:g} s ({cause}). "
                    "Start `fedsiege server`, check --server, or raise --wait."
                )
        time.sleep(pause)
        pause = min(2 * pause, 1.0)
