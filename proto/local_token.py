"""How a server that was given no join token passes its own to the same user's clients.

Each listening address has a file, with a new token at each start. So whatever else listens on a
port, a tunnel to another host included, is never sent a token that a server would accept.
"""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.files import replace_file
from .address import Address

_EVERYWHERE = {"0.0.0.0", "::"}


@contextmanager
def offered(token: str, address: Address) -> Iterator[Path]:
    """Keep the token of the server at `address` in a file that only this user can read."""
    hosts = _resolved(address.host)
    files = [_file(host, address.port) for host in ({"all"} if hosts & _EVERYWHERE else hosts)]
    try:
        try:
            files[0].parent.mkdir(0o700, parents=True, exist_ok=True)
            for file in files:
                replace_file(file, f"{token}\n".encode(), 0o600)
        except OSError as error:
            raise InputError(
                f"cannot keep a join token in {files[0].parent}: {error.strerror}. Set "
                "XDG_STATE_HOME to a folder of yours, or give both sides a token in FEDSIEGE_TOKEN."
            ) from None
        yield files[0]
    finally:
        for file in files:
            with suppress(OSError):
                file.unlink()


def find(address: Address) -> str:
    """The token of this user's server at `address`. Empty if there is none on this machine."""
    with suppress(OSError, ValueError):
        hosts = {"127.0.0.1" if host in _EVERYWHERE else host for host in _resolved(address.host)}
        if all(map(_is_this_machine, hosts)):
            files = [_file(host, address.port) for host in (*hosts, "all")]
            # A server that was killed has left its file, so the newest one counts.
            return max(filter(Path.exists, files), key=os.path.getmtime).read_text("ascii").strip()
    return ""


def _file(host: str, port: int) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    # A cluster's machines share a home directory.
    return state / "fedsiege" / f"token-{socket.gethostname()}-{host}-{port}"


def _resolved(host: str) -> set[str]:
    return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}


def _is_this_machine(host: str) -> bool:
    import psutil  # which a client that was given its token never needs

    own = {one.address for interface in psutil.net_if_addrs().values() for one in interface}
    return ipaddress.ip_address(host).is_loopback or host in own
