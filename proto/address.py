"""HOST:PORT, as users type it."""

import ipaddress
from typing import NamedTuple

from ..core.errors import InputError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, flag: str) -> "Address":
        """An empty host means loopback. `flag` names the setting in an error."""
        host, colon, port = text.strip().rpartition(":")
        if not colon or "/" in host or not port.isdecimal() or int(port) > 65535:
            raise InputError(
                f"{flag}: '{text}' is no address. Write HOST:PORT, as in 127.0.0.1:50051."
            )
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
