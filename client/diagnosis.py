"""Why a server cannot be reached. gRPC reports every cause alike, so this asks the socket."""

import socket
import ssl

from ..proto.address import Address
from ..proto.security import Security

_PROBE_S = 2.0


def unreachable(address: Address, security: Security) -> tuple[str, bool]:
    """The cause, and whether it will still hold on another attempt."""
    try:
        with socket.create_connection(address, _PROBE_S) as connection:
            if security.tls_ca:
                return _with_tls(connection, address, security)
            return _without_tls(connection)
    except OSError as error:
        return str(error.strerror or error).lower(), False


def _without_tls(connection: socket.socket) -> tuple[str, bool]:
    # The handshake only finds out whether the server speaks TLS. Nothing is sent over it.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    try:
        context.wrap_socket(connection, server_hostname="probe").close()
    except ssl.SSLCertVerificationError:
        return "it requires TLS, and this client is plaintext. Give --tls-ca its authority.", True
    except ssl.SSLError:
        pass
    return "something listens there, but it does not answer as a server", False


def _with_tls(connection: socket.socket, address: Address, security: Security) -> tuple[str, bool]:
    try:
        secured = security.ssl_context().wrap_socket(connection, server_hostname=address.host)
    except ssl.SSLCertVerificationError as error:
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')}). Give --tls-ca "
            "the authority that signed it, and --server a name that it lists."
        ), True
    except ssl.SSLError as error:
        if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return "it is plaintext, and this client expects TLS. Leave --tls-ca out.", True
        raise
    with secured:
        try:
            # Under TLS 1.3 a server rejects a client's certificate after the handshake.
            if secured.recv(1):
                return "the connection broke off", False
        except (ssl.SSLError, ConnectionResetError):
            pass
    state = "has expired, or was not signed by the server's --tls-ca"
    state = state if security.tls_cert else "is missing"
    return f"the client certificate {state}. Give --tls-cert and --tls-key that it accepts.", True
