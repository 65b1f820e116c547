"""What a caller with no credential can hold: no call, no message, and few connections."""

import asyncio
import hmac
import ipaddress
import socket
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import grpc
import psutil

from ..proto.address import Address
from .roster import Roster
from .rpc import Call, Refused, metadata, refusing

SPARE_CONNECTIONS = 256
_GRACE_S = 2.0


class Gate(grpc.GenericRpcHandler):
    """Serves `services` to connections that have shown the token or a worker's secret."""

    def __init__(
        self, token: str, roster: Roster, services: Sequence[grpc.GenericRpcHandler]
    ) -> None:
        self._token, self._roster, self._services = token, roster, services
        self._known: set[str] = set()

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        found = (service.service(handler_call_details) for service in self._services)
        handler: Any = next(filter(None, found), None)
        if handler is None:
            return None
        serve = (
            handler.unary_unary
            or handler.unary_stream
            or handler.stream_unary
            or handler.stream_stream
        )

        async def checked(messages: Any, call: Call) -> Any:
            self._check(call)
            if not handler.request_streaming:
                messages = await call.read()
                if messages is grpc.aio.EOF:
                    raise Refused(grpc.StatusCode.INVALID_ARGUMENT, "the call has no request.")
            return await serve(messages, call)

        # Every request is taken as a stream. gRPC would wait for a single one, and hold all of
        # it, before it called the handler.
        kind: Any = grpc.stream_unary_rpc_method_handler
        if handler.response_streaming:
            kind = grpc.stream_stream_rpc_method_handler
        return kind(refusing(checked), handler.request_deserializer, handler.response_serializer)

    async def close_strangers(self, ports: Collection[int]) -> None:
        """While connections are plentiful, close those that linger without a credential."""
        process, lingering = psutil.Process(), set[Address]()
        usual = process.num_fds() + SPARE_CONNECTIONS
        while True:
            await asyncio.sleep(_GRACE_S)
            if process.num_fds() <= usual + len(self._roster.connected()):
                lingering.clear()
                continue
            known_before = set(self._known)
            connections = {
                _plain(*one.raddr): one.fd
                for one in await asyncio.to_thread(process.net_connections, "tcp")
                if one.raddr and one.laddr.port in ports
            }
            self._known -= {peer for peer in known_before if _peer(peer) not in connections}
            strangers = connections.keys() - map(_peer, self._known)
            for stranger in strangers & lingering:
                _shut(connections[stranger], stranger)
            lingering = strangers

    def _check(self, call: Call) -> None:
        if call.peer() in self._known:
            return
        token = metadata(call, "token")
        if worker := metadata(call, "worker"):
            self._roster.authorise(worker, metadata(call, "secret"))
        elif self._token and not hmac.compare_digest(token.encode(), self._token.encode()):
            raise Refused(
                grpc.StatusCode.UNAUTHENTICATED,
                f"the join token is {'wrong' if token else 'missing'}. Put the server's in "
                "FEDSIEGE_TOKEN, or name its file with --token-file.",
            )
        self._known.add(call.peer())


def _peer(name: str) -> Address:
    """gRPC writes `ipv6:%5B::1%5D:40000`."""
    return _plain(*Address.parse(unquote(name).partition(":")[2], "peer"))


def _plain(host: str, port: int) -> Address:
    address = ipaddress.ip_address(host.partition("%")[0])
    return Address(str(getattr(address, "ipv4_mapped", None) or address), port)


def _shut(descriptor: int, peer: Address) -> None:
    """gRPC cannot be asked to drop one connection, but it lets go of one that has ended."""
    with suppress(OSError), socket.fromfd(descriptor, socket.AF_INET6, socket.SOCK_STREAM) as twin:
        # The descriptor may have been closed, and given to something else, since it was listed.
        if isinstance(found := twin.getpeername(), tuple) and _plain(*found[:2]) == peer:
            twin.shutdown(socket.SHUT_RDWR)
