"""How attackers talk to each other. Defenses and the server's own code never see this."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor


class Coalition(Protocol):
    """One attacker's line to its colluders, in one round.

    Payloads are trees that `core.packing` accepts, and their tensors arrive on the CPU. Waiting
    is on the attacker's clock, and raises `Cancelled` if the round closes first.
    """

    @property
    def members(self) -> tuple[int, ...]:
        """The attackers invited to this round, in rising order. The first one leads."""

    def publish(self, topic: str, payload: Any) -> None:
        """Offer a payload to the colluders, for this round only."""

    def wait(self, topic: str, sender: int) -> Any | None:
        """A colluder's payload, or None if it left the round or took too long to send one."""

    def recall(self, key: str) -> Any | None:
        """Lasting state as it stood when this round began, or None if never remembered."""

    def remember(self, key: str, payload: Any) -> None:
        """Set lasting state. It takes effect when the round closes, and joins the checkpoint."""

    def honest_updates(self) -> dict[int, Tensor]:
        """The honest clients' whole updates by id, once all have answered. An oracle."""

    def hold(self, steps: int, together: int | None = None) -> int:
        """Keep an asynchronous task open until it has missed this many steps. Returns how many.

        All who give `together` go on at once: after a step at which that many of them wait, or when
        one of them must. Nobody waits if that would stall the server, or in a synchronous round.
        """


@dataclass
class LoneCoalition:
    """A coalition of one, outside any round."""

    members: tuple[int, ...]
    memory: dict[str, Any] = field(default_factory=dict)
    honest: dict[int, Tensor] = field(default_factory=dict)

    def publish(self, topic: str, payload: Any) -> None:
        pass

    def wait(self, topic: str, sender: int) -> None:
        return None

    def recall(self, key: str) -> Any | None:
        return self.memory.get(key)

    def remember(self, key: str, payload: Any) -> None:
        self.memory[key] = payload

    def honest_updates(self) -> dict[int, Tensor]:
        return self.honest

    def hold(self, steps: int, together: int | None = None) -> int:
        return 0
