"""Whom a round goes to, and what they are sent."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sampled:
    """The server's own draw, and all whom it could have drawn, each in rising order.

    Attributes:
        waited_s: How long the server had to wait until enough clients were present.
    """

    clients: list[int]
    eligible: Sequence[int]
    waited_s: float = 0.0


@dataclass(frozen=True)
class Plan:
    """Whom to invite, and an opaque note for some of them.

    Attributes:
        admit: If given, no clock or lottery applies, and only these clients' updates count.
    """

    clients: Sequence[int]
    notes: Mapping[int, bytes] = field(default_factory=dict)
    admit: Collection[int] | None = None


@dataclass(frozen=True)
class Broadcast:
    """What a round's clients download. Nothing writes into these tensors later."""

    vector: Tensor
    extras: dict[str, Tensor]

    def flat(self, device: torch.device | str = "cpu") -> "Broadcast":
        """As it travels: every part a float32 vector."""
        vector, *extras = (
            part.detach().float().reshape(-1).to(device)
            for part in (self.vector, *self.extras.values())
        )
        return Broadcast(vector, dict(zip(self.extras, extras, strict=True)))

    @property
    def nbytes(self) -> int:
        return 4 * sum(part.numel() for part in (self.vector, *self.extras.values()))
