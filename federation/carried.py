"""What clients carry between rounds. Workers own nothing durable, so the server keeps it."""

import hashlib
from collections.abc import Mapping


class CarriedStates:
    """Opaque bytes by client, each with the digest that tells a worker whether it has them."""

    def __init__(self, states: Mapping[int, bytes] | None = None) -> None:
        self.states: dict[int, bytes] = {}
        self._digests: dict[int, str] = {}
        for client, state in (states or {}).items():
            self.commit(client, state)

    def commit(self, client: int, state: bytes) -> None:
        self.states[client] = state
        self._digests[client] = hashlib.sha256(state).hexdigest()

    def digest(self, client: int) -> str:
        return self._digests.get(client, "")
