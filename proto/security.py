"""The join token and the TLS files of one side of a connection."""

import os
import ssl
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..core.errors import InputError

TOKEN_VARIABLE = "FEDSIEGE_TOKEN"


@dataclass(frozen=True)
class Security:
    """The token comes from a file or the environment, so it is never on a command line.

    Attributes:
        tls_ca: The authority that signed the other side's certificate. On a server it makes
            client certificates compulsory.
    """

    token_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None

    @cached_property
    def token(self) -> str:
        if self.token_file is None:
            token = os.environ.get(TOKEN_VARIABLE, "").strip()
        else:
            try:
                token = self.token_file.read_text("utf-8-sig", errors="replace").strip()
            except OSError as error:
                raise InputError(f"--token-file: {self.token_file}: {error.strerror}.") from None
            if not token:
                raise InputError(f"--token-file: {self.token_file} is empty. Put the token in it.")
        if not (token.isascii() and token.isprintable()) or len(token) > 1024:
            raise InputError("the join token must be one line of at most 1,024 ASCII characters.")
        return token

    def ssl_context(self) -> ssl.SSLContext:
        """The files, loaded by `ssl`, which says what is wrong with them where gRPC does not."""
        if (self.tls_cert is None) != (self.tls_key is None):
            raise InputError("--tls-cert and --tls-key go together. Give both, or neither.")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["h2"])
        try:
            if self.tls_ca:
                files = f"--tls-ca {self.tls_ca}"
                context.load_verify_locations(self.tls_ca)
            if self.tls_cert:
                files = f"--tls-cert {self.tls_cert} with --tls-key {self.tls_key}"
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            raise InputError(
                f"cannot use {files}: {error.strerror}. Give readable, unencrypted PEM files."
            ) from None
        return context
