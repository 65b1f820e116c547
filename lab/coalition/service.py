"""The gRPC service through which attackers' processes reach the coalition's shelves."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import grpc

from ...core.errors import RunError
from ...core.packing import pack, unpack
from ...proto import chunks
from ...proto.coalition_pb2 import Parcel
from ...proto.federation_pb2 import Receipt
from ...server.roster import sign
from ...server.rpc import Call, Refused, header, refusing
from .shelves import Shelves


class CoalitionService:
    """Attributes:
    allowance: The bytes that one attacker may store in a round.
    """

    def __init__(self, shelves: Shelves, key: bytes) -> None:
        self.allowance = 0
        self._shelves, self._key = shelves, key
        self._changed = asyncio.Event()
        shelves.on_change = self._changed.set

    def credential(self, client: int) -> str:
        return sign(self._key, "coalition", client)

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
        meeting, pieces = self._admit(parcel).meeting, []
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
        if (shelves := self._admit(parcel)).meeting is meeting:
            try:
                shelves.put(parcel.client, parcel.topic, data, parcel.shelf == Parcel.LASTING)
            except RunError as limit:
                raise Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, str(limit)) from None
        return Receipt()

    async def _get(self, parcel: Parcel, call: Call) -> None:
        shelves, wanted = self._admit(parcel), (parcel.client, parcel.topic, parcel.sender)
        meeting = shelves.meeting
        if parcel.shelf == Parcel.LASTING:
            data = shelves.lasting.get(parcel.topic)
        elif parcel.shelf == Parcel.HOLD:
            hold = shelves.hold(parcel.steps, parcel.together or None)
            await self._wait_while(lambda: hold.missed is None and bool(meeting.pending))
            data = pack(hold.missed or 0)
        elif parcel.shelf != Parcel.HONEST:
            await self._wait_while(lambda: meeting.may_come(*wanted))
            data = meeting.receive(*wanted)
        elif meeting.honest is None:
            raise Refused(grpc.StatusCode.PERMISSION_DENIED, "this attack is not omniscient.")
        else:
            await self._wait_while(meeting.honest_may_come)
            data = meeting.honest_updates()
        if data is None:
            raise Refused(grpc.StatusCode.NOT_FOUND, "it will not come.")
        with suppress(grpc.aio.BaseError):
            for chunk in chunks.encode(data):
                await call.write(chunk)

    async def _wait_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            self._changed.clear()
            await self._changed.wait()

    def _admit(self, parcel: Parcel) -> Shelves:
        expected = self.credential(parcel.client)
        if not hmac.compare_digest(parcel.credential.encode(), expected.encode()):
            raise Refused(grpc.StatusCode.UNAUTHENTICATED, "wrong credential.")
        shelves = self._shelves.apart.get((parcel.client, parcel.round, parcel.idle), self._shelves)
        meeting = shelves.meeting
        if parcel.round != meeting.round or parcel.client not in meeting.members:
            raise Refused(grpc.StatusCode.ABORTED, "this attacker has no part in this round.")
        return shelves
