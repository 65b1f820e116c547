"""The join token and the TLS files of one side of a connection."""

import os
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..core.errors import InputError
from . import local_token
from .address import Address

TOKEN_VARIABLE = "FEDSIEGE_TOKEN"
_FILE_BYTES = 1 << 20  # far more than a token, should the path name a data set by mistake


@dataclass(frozen=True)
class Security:
    """The token comes from a file or the environment, so it is never on a command line.

    Attributes:
        tls_ca: The authority that signed the other side's certificate. On a server it makes
            client certificates compulsory.
        own_token: What a server uses if it is given none.
    """

    token_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    own_token: str = field(default="", repr=False)

    @cached_property
    def token(self) -> str:
        if self.token_file is None:
            source, token = TOKEN_VARIABLE, os.environ.get(TOKEN_VARIABLE, "").strip()
        else:
            source = f"--token-file {self.token_file}"
            token = _read(self.token_file, "--token-file").decode("utf-8-sig", "replace").strip()
            if not token:
                raise InputError(f"{source} is empty. Put the token in it.")
        if not (token.isascii() and token.isprintable()) or len(token) > 1024:
            raise InputError(
                f"{source}: a join token is one line of at most 1,024 ASCII characters, "
                "saved as UTF-8."
            )
        return token or self.own_token

    def token_for(self, server: Address) -> str:
        """What a client presents. Ask at each attempt: a server's own is new at each start."""
        return self.token or local_token.find(server)

    def ssl_context(self) -> ssl.SSLContext:
        """The files, loaded by `ssl`, which says what is wrong with them where gRPC does not."""
        cert, key, ca = self.tls_cert, self.tls_key, self.tls_ca
        if (cert is None) != (key is None):
            raise InputError("--tls-cert and --tls-key go together. Give both, or neither.")
        for flag, path in (("--tls-cert", cert), ("--tls-key", key), ("--tls-ca", ca)):
            if path:
                _read(path, flag)  # `ssl` would not say which file it cannot open
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["h2"])
        try:
            if ca:
                context.load_verify_locations(ca)
        except OSError:
            raise InputError(f"--tls-ca {ca} holds no certificate. Give one in PEM.") from None
        try:
            if cert:
                context.load_cert_chain(cert, key, password="")
        except OSError as error:
            if getattr(error, "reason", "") in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise InputError(f"--tls-key {key} is not the key of --tls-cert {cert}.") from None
            raise InputError(
                f"cannot use --tls-cert {cert} with --tls-key {key}: {error.strerror}. Give a "
                "certificate and its key as unencrypted PEM files."
            ) from None
        return context


def _read(path: Path, flag: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_FILE_BYTES)
    except OSError as error:
        raise InputError(f"{flag} {path}: {error.strerror}.") from None
