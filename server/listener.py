"""The server's ports: the federation with its health service, and Prometheus."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from prometheus_client import start_http_server

from ..core.errors import InputError
from ..core.files import allow_many_open
from ..proto import federation_pb2 as pb
from ..proto.address import Address
from ..proto.channels import SERVER_OPTIONS, bind, cannot_listen
from ..proto.security import Security
from .control import Control
from .rpc import refusing
from .shared_state import SharedState
from .transfers import Transfers

FREE_PORT = Address("127.0.0.1", 0)


@dataclass(frozen=True)
class Network:
    """Where the server listens, and whom it lets in.

    Attributes:
        health: A further port with only the health service, for probes that cannot speak TLS.
    """

    listen: Address = FREE_PORT
    metrics: Address = FREE_PORT
    health: Address | None = None
    security: Security = field(default_factory=Security)
    allow_anonymous: bool = False

    def check(self) -> None:
        security = self.security
        security.ssl_context()
        if security.tls_ca and not security.tls_cert:
            raise InputError("--tls-ca needs the server's own --tls-cert and --tls-key too.")
        if not (
            security.token or security.tls_ca or self.listen.is_loopback or self.allow_anonymous
        ):
            raise InputError(
                f"listening on {self.listen} would let anyone who can reach it join. Set a join "
                "token (FEDSIEGE_TOKEN or --token-file), or pass --allow-anonymous."
            )


@asynccontextmanager
async def listening(
    network: Network,
    shared: SharedState,
    control: Control,
    beside: Sequence[grpc.GenericRpcHandler],
) -> AsyncIterator[tuple[Address, Address]]:
    """Serve until the block ends. Gives the federation's address and the metrics' address."""
    allow_many_open()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(_let_calls_end, asyncio.all_tasks())

        async def serve(
            address: Address, security: Security, flag: str, *services: grpc.GenericRpcHandler
        ) -> Address:
            server = grpc.aio.server(handlers=services, options=SERVER_OPTIONS)
            health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
            address = bind(server, address, security, flag)
            await server.start()
            stack.push_async_callback(server.stop, None)
            return address

        try:
            host, port = network.metrics
            http, _ = start_http_server(port, host, shared.metrics.registry)
        except OSError:
            raise cannot_listen(network.metrics, "--metrics") from None
        stack.callback(http.server_close)
        stack.callback(http.shutdown)
        if network.health:
            await serve(network.health, Security(), "--health")
        federation = _federation_service(control, Transfers(shared))
        address = await serve(network.listen, network.security, "--listen", federation, *beside)
        yield address, network.metrics._replace(port=http.server_port)


async def _let_calls_end(others: set[asyncio.Task[Any]]) -> None:
    """gRPC prints a traceback for each call that is still unwinding when the loop closes."""
    if calls := asyncio.all_tasks() - others:
        await asyncio.wait(calls, timeout=2)


def _federation_service(control: Control, transfers: Transfers) -> grpc.GenericRpcHandler:
    """Registered by hand, because the generated code would parse and copy every chunk."""
    return grpc.method_handlers_generic_handler(
        "fedsiege.v1.Federation",
        {
            "Join": grpc.unary_unary_rpc_method_handler(
                refusing(control.join, pb.JoinRequest), None, pb.JoinReply.SerializeToString
            ),
            "Control": grpc.stream_stream_rpc_method_handler(refusing(control.stream)),
            "Download": grpc.unary_stream_rpc_method_handler(
                refusing(transfers.download, pb.DownloadRequest)
            ),
            "Upload": grpc.stream_unary_rpc_method_handler(
                refusing(transfers.upload), None, pb.Receipt.SerializeToString
            ),
        },
    )
