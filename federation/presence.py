"""Clients that leave and return. Time counts from the start of the run, and never goes back."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.errors import RunError
from ..core.seeds import numpy_generator

Spells = Callable[[np.random.Generator, int], NDArray[np.float64]]
"""Draws that many pairs of lengths in seconds: a spell of presence, and the absence after it."""

_PAIRS = 32
_MOST_RETURNS = 100_000


class Presence:
    """Each client's spells follow from the seed alone. One that has no `Spells` never leaves.

    Attributes:
        present: Who is there, as of the last `advance`.
        until: When each client next leaves or returns.
    """

    def __init__(self, spells: Sequence[Spells | None], seed: int) -> None:
        self.present = np.ones(len(spells), dtype=bool)
        self.until = np.full(len(spells), math.inf)
        self._ends: dict[int, Iterator[float]] = {}
        for client, draw in enumerate(spells):
            if draw is not None:
                self._ends[client] = _ends(draw, numpy_generator(seed, "presence", client))
                self.until[client] = next(self._ends[client])

    def advance(self, now: float) -> None:
        while len(due := np.flatnonzero(self.until <= now)):
            self.present[due] ^= True
            self.until[due] = [next(self._ends[client]) for client in due.tolist()]

    def stays_s(self, client: int, now: float) -> float | None:
        """How much longer a client that is present will be, unless that is for ever."""
        return float(self.until[client]) - now if client in self._ends else None

    def wait_for(self, count: int, among: Sequence[int], now: float) -> float:
        """Advance to the first time at which `count` of these clients are present."""
        clients = np.asarray(among)
        for _ in range(_MOST_RETURNS):
            self.advance(now)
            present = self.present[clients]
            if present.sum() >= min(count, len(clients)):
                return now
            now = float(self.until[clients[~present]].min())
        raise RunError(
            f"{count} clients are hardly ever present at once. Lower admission.quorum or "
            "clients.per_round, or raise clients.population."
        )


def _ends(draw: Spells, random: np.random.Generator) -> Iterator[float]:
    """Time 0 falls at a random place in the first spells, so a run starts in the steady state."""
    ends = draw(random, _PAIRS).cumsum()
    ends -= random.random() * ends[-1]
    ends = ends[2 * (np.searchsorted(ends, 0) // 2) :]
    while True:
        yield from ends
        ends = ends[-1] + draw(random, _PAIRS).cumsum()
