"""gRPC's settings on both sides."""

from pathlib import Path

import grpc

from ..core.errors import InputError
from .address import Address
from .chunks import CHUNK_BYTES
from .security import Security

MESSAGE_BYTES = 4 << 20

# A peer that answers no ping for 40 s is gone. gRPC's own threads answer, so a client that is
# training is never taken for dead.
_BOTH_SIDES = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 30_000),
    ("grpc.http2.ping_timeout_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    # A fixed window of two chunks. gRPC's own search for one costs pings and buffers far more.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2 * CHUNK_BYTES),
    ("grpc.http2.max_frame_size", 2 << 20),
]

SERVER_OPTIONS = [
    *_BOTH_SIDES,
    ("grpc.so_reuseport", 0),  # or two servers could share a port and split its clients
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    # What a peer that never joins can hold on to. A worker's control stream keeps it from idling.
    ("grpc.server_handshake_timeout_ms", 30_000),
    ("grpc.max_connection_idle_ms", 60_000),
]

_CLIENT_OPTIONS = [
    *_BOTH_SIDES,
    ("grpc.enable_http_proxy", 0),  # or http_proxy would capture even loopback traffic
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),  # retries keep a copy of everything sent
]


def open_channel(address: Address, security: Security) -> grpc.Channel:
    if security.tls_ca is None:
        return grpc.insecure_channel(str(address), _CLIENT_OPTIONS)
    credentials = grpc.ssl_channel_credentials(
        _read(security.tls_ca), _read(security.tls_key), _read(security.tls_cert)
    )
    return grpc.secure_channel(str(address), credentials, _CLIENT_OPTIONS)


def bind(server: grpc.aio.Server, address: Address, security: Security, flag: str) -> Address:
    """Listen on an address, and return it with the port that was given."""
    try:
        if security.tls_cert is None or security.tls_key is None:
            return address._replace(port=server.add_insecure_port(str(address)))
        credentials = grpc.ssl_server_credentials(
            [(_read(security.tls_key) or b"", _read(security.tls_cert) or b"")],
            _read(security.tls_ca),
            require_client_auth=security.tls_ca is not None,
        )
        return address._replace(port=server.add_secure_port(str(address), credentials))
    except RuntimeError:
        raise cannot_listen(address, flag) from None


def cannot_listen(address: Address, flag: str) -> InputError:
    return InputError(
        f"cannot listen on {address}: the port is in use, or the host is not this machine. "
        f"Stop what holds it, or give {flag} another address (port 0 picks a free one)."
    )


def _read(path: Path | None) -> bytes | None:
    return path.read_text("utf-8-sig", errors="replace").encode() if path else None
