"""The server's ports: the federation with its health service, and Prometheus."""

import asyncio
import logging
import resource
import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from ..core.errors import InputError
from ..core.files import allow_many_open
from ..proto import MAX_WORKERS, local_token
from ..proto import federation_pb2 as pb
from ..proto.address import Address
from ..proto.channels import SERVER_OPTIONS, bind, cannot_listen
from ..proto.security import Security
from .control import Control
from .gate import SPARE_CONNECTIONS, Gate
from .rpc import Call, refusing
from .scraping import serve_metrics
from .shared_state import SharedState
from .transfers import Transfers

log = logging.getLogger(__name__)

FREE_PORT = Address("127.0.0.1", 0)
_PROBES = 32  # connections to the health port


@dataclass(frozen=True)
class Network:
    """Where the server listens, and whom it lets in.

    Attributes:
        health: A further port with only the health service, for probes that cannot speak TLS.
        security: With neither a token nor client certificates, the server makes a token.
    """

    listen: Address = FREE_PORT
    metrics: Address = FREE_PORT
    health: Address | None = None
    security: Security = field(default_factory=Security)

    def __post_init__(self) -> None:
        if not self.security.tls_ca:
            own = replace(self.security, own_token=secrets.token_urlsafe())
            object.__setattr__(self, "security", own)

    def check(self) -> None:
        security = self.security
        security.ssl_context()
        if security.tls_ca and not security.tls_cert:
            raise InputError("--tls-ca needs the server's own --tls-cert and --tls-key too.")
        _ = security.token


@asynccontextmanager
async def listening(
    network: Network,
    shared: SharedState,
    control: Control,
    beside: Sequence[grpc.GenericRpcHandler],
) -> AsyncIterator[tuple[Address, Address]]:
    """Serve until the block ends. Gives the federation's address and the metrics' address."""
    allow_many_open()
    security = network.security
    async with AsyncExitStack() as stack:
        stack.push_async_callback(_let_calls_end, asyncio.all_tasks())

        def server(connections: int, *services: grpc.GenericRpcHandler) -> grpc.aio.Server:
            options = [*SERVER_OPTIONS, ("grpc.max_allowed_incoming_connections", connections)]
            made = grpc.aio.server(handlers=[_health_service(), *services], options=options)
            stack.push_async_callback(made.stop, None)
            return made

        try:
            host = socket.getaddrinfo(*network.metrics)[0][4][0]
            metrics = network.metrics._replace(host=str(host))
            http = await serve_metrics(shared.metrics.registry, metrics)
        except OSError:
            raise cannot_listen(network.metrics, "--metrics") from None
        stack.callback(http.close)
        ports = []
        if network.health:
            probes = server(_PROBES)
            ports.append(bind(probes, network.health, Security(), "--health").port)
            await probes.start()
        services = _federation_service(control, Transfers(shared)), *beside
        gate = Gate(security.token, shared.roster, services)
        federation = server(_most_connections(shared.roster.size), gate)
        address = bind(federation, network.listen, security, "--listen")
        if security.token and security.token == security.own_token:
            file = stack.enter_context(local_token.offered(security.token, address))
            if not address.is_loopback:
                log.info("clients on other machines need the join token in %s", file)
        await federation.start()
        stack.callback(asyncio.create_task(gate.close_strangers([*ports, address.port])).cancel)
        yield address, network.metrics._replace(port=http.sockets[0].getsockname()[1])


def _most_connections(workers: int | None) -> int:
    """Room for every place, with descriptors left over for the run's own files."""
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * min(workers or MAX_WORKERS, MAX_WORKERS // 2) + 2 * SPARE_CONNECTIONS
    return min(wanted, max(descriptors - 200, descriptors // 2))


def _health_service() -> grpc.GenericRpcHandler:
    """`Check`, answered with its request unread. A `Watch` would stay open for anyone."""

    async def check(messages: AsyncIterator[bytes], call: Call) -> bytes:
        serving: bytes = HealthCheckResponse(status="SERVING").SerializeToString()
        return serving

    handlers: Any = {"Check": grpc.stream_unary_rpc_method_handler(check)}
    return grpc.method_handlers_generic_handler("grpc.health.v1.Health", handlers)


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
