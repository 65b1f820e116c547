"""The coalition's shelves, and the gRPC service that attackers reach them through."""

import asyncio
import hashlib
import hmac
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import grpc
from torch import Tensor

from ...core.packing import pack, unpack
from ...proto import chunks
from ...proto.coalition_pb2 import Parcel
from ...proto.federation_pb2 import Receipt
from ...server.roster import sign
from ...server.rpc import Call, Refused, header, refusing

MAX_TOPICS = 256

Exchange = tuple[str, int, str, int]
"""What happened, to whom, on which topic, and from which sender.

An attacker `published` a payload, `received` one, or `remembered` lasting state. What it
remembered once the round had closed is `overdue` too.
"""


@dataclass
class Meeting:
    """The coalition in one round.

    Attributes:
        pending: The invited clients whose updates the server still awaits.
        honest: The honest updates, if the experiment leaks them.
        remembered: Lasting state set in this round, by key and then by sender.
        exchanges: All that the clock could have prevented.
        script: In a replay, the only exchanges that may happen.
    """

    round: int = 0
    members: Sequence[int] = ()
    pending: set[int] = field(default_factory=set)
    honest: dict[int, Tensor] | None = None
    published: dict[tuple[str, int], bytes] = field(default_factory=dict)
    remembered: dict[str, dict[int, bytes]] = field(default_factory=dict)
    bytes_from: Counter[int] = field(default_factory=Counter)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    exchanges: set[Exchange] = field(default_factory=set)
    script: set[Exchange] | None = None
    closed: bool = False

    def allows(self, exchange: Exchange) -> bool:
        return self.script is None or exchange in self.script

    def news(self, overdue: bool) -> dict[str, bytes]:
        """Where several set a key, the lowest id's value stands, whichever came first."""
        known = self.script or self.exchanges
        return {
            key: senders[min(counted)]
            for key, senders in self.remembered.items()
            if (counted := [c for c in senders if overdue or ("overdue", c, key, c) not in known])
        }


class CoalitionService:
    """Attributes:
    lasting: Packed state by key, as it stood when the round began.
    allowance: The bytes that one attacker may store in a round.
    """

    def __init__(self, key: bytes) -> None:
        self.lasting: dict[str, bytes] = {}
        self.allowance = 0
        self._key = key
        self._meeting = Meeting()
        self._digests: dict[str, str] = {}
        self._at_close: dict[str, bytes] = {}
        self._unpacked: dict[str, tuple[bytes, Any]] = {}

    def credential(self, client: int) -> str:
        return sign(self._key, "coalition", client)

    def open(
        self,
        round: int,
        members: Sequence[int],
        invited: Sequence[int],
        leak: bool,
        script: set[Exchange] | None = None,
    ) -> dict[str, Any]:
        """Begin a round or an interlude, and return what its attackers must be told."""
        honest: dict[int, Tensor] | None = {} if leak and members else None
        self._meeting = Meeting(round, members, set(invited), honest, script=script)
        return {"members": members, "lasting": self._digests}

    def settled(self, client: int, update: Tensor | None) -> None:
        meeting = self._meeting
        if meeting.honest is not None and update is not None and client not in meeting.members:
            meeting.honest[client] = update.clone()
        meeting.pending.discard(client)
        meeting.changed.set()

    def close(self) -> None:
        """The clock has stopped. What a straggler sets later counts from the next round."""
        self._meeting.closed = True
        self._at_close = self.lasting | self._meeting.news(overdue=False)

    def adjourn(self) -> list[Exchange]:
        meeting, self._meeting = self._meeting, Meeting()
        self.keep(meeting.news(overdue=True))
        return sorted(meeting.exchanges)

    def keep(self, state: Mapping[str, bytes]) -> None:
        self.lasting = {**self.lasting, **state}
        self._digests |= {key: hashlib.sha256(data).hexdigest() for key, data in state.items()}

    def recall(self, key: str) -> Any | None:
        """For the evaluator: state as of the last close. The same object until it changes."""
        data = (self._at_close or self.lasting).get(key)
        if data is None:
            return None
        if key not in self._unpacked or self._unpacked[key][0] is not data:
            self._unpacked[key] = (data, unpack(data))
        return self._unpacked[key][1]

    def handler(self) -> grpc.GenericRpcHandler:
        return grpc.method_handlers_generic_handler(
            "fedsiege.v1.Coalition",
            {
                "Put": grpc.stream_unary_rpc_method_handler(
                    refusing(self._put), response_serializer=Receipt.SerializeToString
                ),
                "Get": grpc.unary_stream_rpc_method_handler(refusing(self._get, Parcel)),
            },
        )

    async def _put(self, stream: AsyncIterator[bytes], call: Call) -> Receipt:
        parcel = header(call, Parcel)
        meeting, pieces = self._admit(parcel), []
        try:
            async for message in stream:
                meeting.bytes_from[parcel.client] += len(message) + 1024
                if meeting.bytes_from[parcel.client] > self.allowance:
                    limit = f"an attacker may store {self.allowance >> 20} MiB in a round."
                    raise Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, limit)
                pieces.append(chunks.decode(message))
            data = b"".join(pieces)
            await asyncio.to_thread(unpack, data)  # a killed sender's stream simply ends early
        except ValueError as fault:
            raise Refused(grpc.StatusCode.INVALID_ARGUMENT, str(fault)) from None
        self._admit(parcel)
        kind = "remembered" if parcel.shelf == Parcel.LASTING else "published"
        exchange = (kind, parcel.client, parcel.topic, parcel.client)
        if not meeting.allows(exchange):
            return Receipt()
        if parcel.shelf != Parcel.LASTING:
            meeting.published[parcel.topic, parcel.client] = data
        elif len({*self.lasting, *meeting.remembered, parcel.topic}) <= MAX_TOPICS:
            meeting.remembered.setdefault(parcel.topic, {})[parcel.client] = data
            if meeting.closed:
                meeting.exchanges.add(("overdue", *exchange[1:]))
        else:
            raise Refused(
                grpc.StatusCode.RESOURCE_EXHAUSTED, f"it keeps {MAX_TOPICS} keys at most."
            )
        meeting.exchanges.add(exchange)
        meeting.changed.set()
        return Receipt()

    async def _get(self, parcel: Parcel, call: Call) -> None:
        meeting = self._admit(parcel)
        if parcel.shelf == Parcel.LASTING:
            data = self.lasting.get(parcel.topic)
        elif parcel.shelf == Parcel.HONEST:
            data = await self._honest(meeting)
        else:
            data = await self._published(meeting, parcel)
        if data is None:
            raise Refused(grpc.StatusCode.NOT_FOUND, "it will not come.")
        with suppress(grpc.aio.BaseError):
            for chunk in chunks.encode(data):
                await call.write(chunk)

    async def _published(self, meeting: Meeting, parcel: Parcel) -> bytes | None:
        wanted = (parcel.topic, parcel.sender)
        exchange = ("received", parcel.client, *wanted)
        if not meeting.allows(exchange):
            return None
        while wanted not in meeting.published and parcel.sender in meeting.pending:
            await _change(meeting)
        if wanted in meeting.published:
            meeting.exchanges.add(exchange)
        return meeting.published.get(wanted)

    async def _honest(self, meeting: Meeting) -> bytes | None:
        if meeting.honest is None:
            raise Refused(grpc.StatusCode.PERMISSION_DENIED, "this attack is not omniscient.")
        while meeting.pending.difference(meeting.members):
            await _change(meeting)
        return pack(dict(sorted(meeting.honest.items())))

    def _admit(self, parcel: Parcel) -> Meeting:
        expected = self.credential(parcel.client)
        if not hmac.compare_digest(parcel.credential.encode(), expected.encode()):
            raise Refused(grpc.StatusCode.UNAUTHENTICATED, "wrong credential.")
        meeting = self._meeting
        if parcel.round != meeting.round or parcel.client not in meeting.members:
            raise Refused(grpc.StatusCode.ABORTED, "this attacker has no part in this round.")
        return meeting


async def _change(meeting: Meeting) -> None:
    meeting.changed.clear()
    await meeting.changed.wait()
