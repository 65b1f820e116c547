"""Downloads and uploads. Both move serialised chunks, which `proto.chunks` reads and writes."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import TypeVar

import grpc

from ..federation.intake import Invalid, check_claims
from ..federation.invitation import Claims
from ..proto import chunks
from ..proto import federation_pb2 as pb
from . import intake
from .exchange import Delivery, Exchange
from .roster import Worker
from .rpc import Call, Refused, header, metadata
from .shared_state import ClientSetup, SharedState

T = TypeVar("T")
Pieces = AsyncIterator[memoryview]

_OPEN_TRANSFERS = 8  # for each worker
_NEWS_S = {True: 0.05, False: 2.0}  # the wait for a killed sender's end, in a race and otherwise


class Transfers:
    def __init__(self, shared: SharedState) -> None:
        self._shared = shared

    async def download(self, request: pb.DownloadRequest, call: Call) -> None:
        with self._caller(call) as (worker, setup):
            worker.fetched_at = time.monotonic()
            if request.item == pb.MODEL:
                exchange, delivery = self._task(worker, request.task)
                for index in range(len(exchange.chunks)):
                    _expect(delivery)
                    await self._send(call, exchange.chunks[index])
            else:
                for chunk in chunks.encode(await self._supply(worker, setup, request)):
                    await self._send(call, chunk)

    async def upload(self, stream: AsyncIterator[bytes], call: Call) -> pb.Receipt:
        with self._caller(call) as (worker, _):
            await self._receive(worker, header(call, pb.UploadHeader), _decoded(stream))
            return pb.Receipt()

    async def upload_inline(self, worker: Worker, update: pb.Update) -> pb.Received:
        claims = pb.UploadHeader()
        claims.CopyFrom(update.header)  # or keeping it would keep the data too
        try:
            await self._receive(worker, claims, _only(memoryview(update.data)))
        except Refused as refusal:
            return pb.Received(task=claims.task, error=str(refusal))
        return pb.Received(task=claims.task)

    async def _receive(self, worker: Worker, claims: pb.UploadHeader, pieces: Pieces) -> None:
        exchange, delivery = self._task(worker, claims.task)
        invitation, setup = delivery.invitation, self._shared.setup
        assert setup is not None  # no round opens without it
        if (delivery.header if claims.item == pb.MODEL else invitation.state) is not None:
            raise Refused(grpc.StatusCode.ALREADY_EXISTS, "this task has had that upload.")
        pieces = self._while_expected(pieces, delivery)
        try:
            if claims.item == pb.MODEL:
                delivery.header = claims
                invitation.claims = Claims(claims.num_examples, claims.steps)
                intake.check_header(claims, invitation)
                check_claims(invitation.claims, setup.briefs.limits(invitation.client))
                await self._receive_update(pieces, exchange, invitation.row)
                worker.has_answered = True
            else:
                invitation.state = await self._receive_state(pieces, delivery, setup)
                worker.holds = (invitation.client, hashlib.sha256(invitation.state).hexdigest())
        except ValueError as fault:
            if isinstance(fault, intake.Short):  # as a killed client's stream is
                patience = _NEWS_S[exchange.round.terms.race]
                await self._shared.roster.until(lambda: delivery.over, patience)
            if not delivery.over:
                exchange.drop(invitation.client, "invalid", str(fault))
            raise Refused(grpc.StatusCode.INVALID_ARGUMENT, str(fault)) from None
        exchange.received(delivery)

    async def _receive_update(self, pieces: Pieces, exchange: Exchange, row: int) -> None:
        writer = intake.RowWriter(exchange.round.matrix[row].numpy())
        async for piece in pieces:
            if exchange.is_open():
                writer.write(piece)
            else:
                writer.skip(piece)
        writer.finish()

    async def _receive_state(self, pieces: Pieces, delivery: Delivery, setup: ClientSetup) -> bytes:
        announced = delivery.header.state_follows if delivery.header else ""
        if not announced or delivery.arrived_at is None:
            raise Invalid("it sent carried state that no whole update had announced")
        state = bytearray()
        async for piece in pieces:
            state += piece
            if len(state) > setup.state_bytes:
                raise Invalid(f"its carried state is over {setup.state_bytes} bytes")
        if hashlib.sha256(state).hexdigest() != announced:
            raise intake.Short("its carried state is not what its update announced")
        return bytes(state)

    async def _while_expected(self, pieces: Pieces, delivery: Delivery) -> Pieces:
        async for piece in pieces:
            self._shared.metrics.bytes_received.inc(len(piece))
            _expect(delivery)
            yield piece
        _expect(delivery)

    async def _supply(
        self, worker: Worker, setup: ClientSetup, request: pb.DownloadRequest
    ) -> bytes:
        if request.item == pb.SETUP:
            return setup.briefs.setup()
        if request.item == pb.BASE:
            return await asyncio.to_thread(setup.briefs.base)
        if request.client != worker.preparing and request.client not in worker.tasks.values():
            raise Refused(grpc.StatusCode.PERMISSION_DENIED, "this worker is not that client.")
        if request.item == pb.STATE:
            return self._shared.carried.states.get(request.client, b"")
        write = setup.briefs.brief if request.item == pb.BRIEF else setup.briefs.shard
        return await asyncio.to_thread(write, request.client)

    async def _send(self, call: Call, chunk: bytes) -> None:
        try:
            await call.write(chunk)
        except grpc.aio.BaseError:
            raise asyncio.CancelledError from None  # the client hung up
        self._shared.metrics.bytes_sent.inc(len(chunk))

    def _task(self, worker: Worker, task: int) -> tuple[Exchange, Delivery]:
        if (exchange := self._shared.exchange(worker, task)) is None:
            raise Refused(grpc.StatusCode.NOT_FOUND, "this worker has no such task in this round.")
        _expect(delivery := exchange.by_task[task])
        return exchange, delivery

    @contextmanager
    def _caller(self, call: Call) -> Iterator[tuple[Worker, ClientSetup]]:
        worker = self._shared.roster.authorise(metadata(call, "worker"), metadata(call, "secret"))
        if self._shared.setup is None:
            raise Refused(grpc.StatusCode.FAILED_PRECONDITION, "enrolment is still open.")
        if worker.transfers >= _OPEN_TRANSFERS:
            raise Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many open transfers.")
        worker.transfers += 1
        try:
            yield worker, self._shared.setup
        finally:
            worker.transfers -= 1


async def _decoded(stream: AsyncIterator[bytes]) -> Pieces:
    """Unlike a generator expression, this leaves alone a stream that is refused unread."""
    async for message in stream:
        yield chunks.decode(message)


async def _only(item: T) -> AsyncIterator[T]:
    yield item


def _expect(delivery: Delivery) -> None:
    if delivery.over:
        raise Refused(grpc.StatusCode.ABORTED, "the task is over.")
