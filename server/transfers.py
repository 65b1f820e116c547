"""Downloads and uploads. Both move serialised chunks, which `proto.chunks` reads and writes."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import TypeVar

import grpc

from ..federation.invitation import Invitation
from ..proto import chunks
from ..proto import federation_pb2 as pb
from . import intake
from .roster import Worker
from .round import Round
from .rpc import Call, Refused, header, metadata
from .shared_state import ClientSetup, SharedState

T = TypeVar("T")
Pieces = AsyncIterator[memoryview]

_OPEN_TRANSFERS = 8  # for each worker


class Transfers:
    def __init__(self, shared: SharedState) -> None:
        self._shared = shared

    async def download(self, request: pb.DownloadRequest, call: Call) -> None:
        with self._caller(call) as (worker, supplies):
            worker.fetched_at = time.monotonic()
            if request.item == pb.MODEL:
                round, invitation = self._task(worker, request.task)
                for index in range(len(round.chunks)):
                    _expect(invitation)
                    await self._send(call, round.chunks[index])
            else:
                for chunk in chunks.encode(await self._supply(worker, supplies, request)):
                    await self._send(call, chunk)

    async def download_whole(self, request: pb.DownloadRequest, call: Call) -> bytes:
        with self._caller(call) as (worker, _):
            round = self._task(worker, request.task)[0]
            if request.item != pb.MODEL or len(round.chunks) != 1:
                raise Refused(grpc.StatusCode.FAILED_PRECONDITION, "this takes a stream.")
            self._shared.metrics.bytes_sent.inc(len(round.chunks[0]))
            return round.chunks[0]

    async def upload(self, stream: AsyncIterator[bytes], call: Call) -> pb.Receipt:
        with self._caller(call) as (worker, _):
            await self._receive(worker, header(call, pb.UploadHeader), _decoded(stream))
            return pb.Receipt()

    async def upload_whole(self, chunk: bytes | None, call: Call) -> pb.Receipt:
        return await self.upload(_only(chunk or b""), call)

    async def upload_inline(self, worker: Worker, update: pb.Update) -> pb.Received:
        claims = pb.UploadHeader()
        claims.CopyFrom(update.header)  # or keeping it would keep the data too
        try:
            await self._receive(worker, claims, _only(memoryview(update.data)))
        except Refused as refusal:
            return pb.Received(task=claims.task, error=str(refusal))
        return pb.Received(task=claims.task)

    async def _receive(self, worker: Worker, claims: pb.UploadHeader, pieces: Pieces) -> None:
        round, invitation = self._task(worker, claims.task)
        supplies = self._shared.supplies
        assert supplies is not None  # no round opens without them
        if claims.item == pb.MODEL and invitation.header is not None:
            raise Refused(grpc.StatusCode.ALREADY_EXISTS, "this task has had its update.")
        pieces = self._while_expected(pieces, invitation)
        try:
            if claims.item == pb.MODEL:
                invitation.header = claims
                intake.check_header(claims, invitation, *supplies.briefs.limits(invitation.client))
                await self._receive_update(pieces, round, invitation)
            else:
                invitation.state = await self._receive_state(pieces, invitation, supplies)
                worker.holds = (invitation.client, hashlib.sha256(invitation.state).hexdigest())
        except ValueError as fault:
            # A killed client's stream ends early too. Let the news of that come first.
            await asyncio.sleep(0.05 if isinstance(fault, intake.Short) else 0)
            round.drop(invitation, "invalid", str(fault))
            raise Refused(grpc.StatusCode.INVALID_ARGUMENT, str(fault)) from None

    async def _receive_update(self, pieces: Pieces, round: Round, invitation: Invitation) -> None:
        writer = intake.RowWriter(round.matrix[invitation.row].numpy())
        async for piece in pieces:
            if round.is_open:
                writer.write(piece)
            else:
                writer.skip(piece)
        writer.finish()
        round.arrive(invitation)

    async def _receive_state(
        self, pieces: Pieces, invitation: Invitation, supplies: ClientSetup
    ) -> bytes:
        if not (invitation.header and invitation.header.state_follows):
            raise intake.Invalid("it sent carried state that its update did not announce")
        state = bytearray()
        async for piece in pieces:
            state += piece
            if len(state) > supplies.state_bytes:
                raise intake.Invalid(f"its carried state is over {supplies.state_bytes} bytes")
        if hashlib.sha256(state).hexdigest() != invitation.header.state_follows:
            raise intake.Short("its carried state is not what its update announced")
        return bytes(state)

    async def _while_expected(self, pieces: Pieces, invitation: Invitation) -> Pieces:
        async for piece in pieces:
            self._shared.metrics.bytes_received.inc(len(piece))
            _expect(invitation)
            yield piece
        _expect(invitation)

    async def _supply(
        self, worker: Worker, supplies: ClientSetup, request: pb.DownloadRequest
    ) -> bytes:
        if request.item == pb.SETUP:
            return supplies.briefs.setup()
        if request.client != worker.preparing and request.client not in worker.tasks.values():
            raise Refused(grpc.StatusCode.PERMISSION_DENIED, "this worker is not that client.")
        if request.item == pb.STATE:
            return self._shared.carried.states.get(request.client, b"")
        write = supplies.briefs.brief if request.item == pb.BRIEF else supplies.briefs.shard
        return await asyncio.to_thread(write, request.client)

    async def _send(self, call: Call, chunk: bytes) -> None:
        try:
            await call.write(chunk)
        except grpc.aio.BaseError:
            raise asyncio.CancelledError from None  # the client hung up
        self._shared.metrics.bytes_sent.inc(len(chunk))

    def _task(self, worker: Worker, task: int) -> tuple[Round, Invitation]:
        invitation = self._shared.invitation(worker, task)
        if self._shared.round is None or invitation is None:
            raise Refused(grpc.StatusCode.NOT_FOUND, "this worker has no such task in this round.")
        _expect(invitation)
        return self._shared.round, invitation

    @contextmanager
    def _caller(self, call: Call) -> Iterator[tuple[Worker, ClientSetup]]:
        worker = self._shared.roster.authorise(metadata(call, "worker"), metadata(call, "secret"))
        if self._shared.supplies is None:
            raise Refused(grpc.StatusCode.FAILED_PRECONDITION, "enrolment is still open.")
        if worker.transfers >= _OPEN_TRANSFERS:
            raise Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many open transfers.")
        worker.transfers += 1
        try:
            yield worker, self._shared.supplies
        finally:
            worker.transfers -= 1


async def _decoded(stream: AsyncIterator[bytes]) -> Pieces:
    """Unlike a generator expression, this leaves alone a stream that is refused unread."""
    async for message in stream:
        yield chunks.decode(message)


async def _only(item: T) -> AsyncIterator[T]:
    yield item


def _expect(invitation: Invitation) -> None:
    if invitation.over:
        raise Refused(grpc.StatusCode.ABORTED, "the task is over.")
