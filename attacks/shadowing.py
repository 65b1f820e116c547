"""Trying updates on the shadow, among stand-ins for the round's honest clients."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from torch import Tensor

from ..core.shadow import Judgement
from .colluding import own_honest_updates, stand_ins
from .turn import Turn

_STATE = "shadow"
BISECTIONS = 7


class TrialRound:
    """The round as the attackers expect it: `hostile` clients, and honest ones to fill it.

    A defense may mark each broadcast with a secret, and look for the mark in the updates. The
    shadow's secret is another, so the stand-ins then train on the shadow's broadcast.

    Attributes:
        marked: Whether that is so. Updates of the real broadcast then mean nothing to the shadow.
        honest: The honest clients' whole updates: those `seen`, or else stand-ins.
    """

    def __init__(self, turn: Turn, hostile: Sequence[int], seen: Sequence[Tensor] = ()) -> None:
        work, scene, shadow = turn.work, turn.setting.scene, turn.setting.shadow
        assert shadow, "only a strategy with `knows_defense` is given a shadow"
        self._turn, self._hostile = turn, hostile
        self._round = shadow.open(work, turn.coalition.recall(_STATE) or {})
        self.marked = not self._round.start.equal(work.start)
        if self.marked or not seen:
            with self._on_its_broadcast() as shadowed:
                seen = stand_ins(shadowed, max(2, scene.per_round - len(hostile)))
        self.honest = list(seen)
        # Honest ids come first and in a fixed order, for defenses that remember each client.
        free = set(range(max(scene.population, len(seen) + len(hostile)))) - set(hostile)
        attackers = set(scene.attackers)
        self._ids = sorted(free, key=lambda client: (client in attackers, client))
        turn.details["shadow_calls"] = self._calls = 0

    def own_updates(self, count: int) -> list[Tensor]:
        """Honest updates of the shadow's broadcast, from this attacker's data."""
        with self._on_its_broadcast() as shadowed:
            return own_honest_updates(shadowed, count)

    def judge(self, rows: Sequence[Tensor]) -> Judgement:
        """The round's outcome if the hostile clients send these whole updates."""
        updates = dict(zip(self._ids, self.honest, strict=False))
        updates.update(zip(self._hostile, rows, strict=True))
        self._turn.details["shadow_calls"] = self._calls = self._calls + 1
        return self._round.judge(updates, self._hostile)

    def kept(self, judgement: Judgement) -> int:
        """How many of the hostile updates counted."""
        return len(judgement.kept.intersection(self._hostile))

    def settle(self, rows: Sequence[Tensor]) -> None:
        """Close the shadow's round with the updates chosen, so that it remembers those."""
        judgement = self.judge(rows)
        self._turn.details["shadow_kept"] = self.kept(judgement) / len(rows)
        if judgement.state and self._turn.leads:
            self._turn.coalition.remember(_STATE, judgement.state)

    @contextmanager
    def _on_its_broadcast(self) -> Iterator[Turn]:
        work = replace(self._turn.work, start=self._round.start)
        try:
            yield replace(self._turn, work=work)
        finally:
            self._turn.work.steps = work.steps


def refine(
    score: Callable[[float], float],
    low: float,
    high: float,
    best: float,
    out_of_time: Callable[[], bool],
) -> float:
    """Bisect between `low`, which scored `best`, and `high`, for a value that scores more."""
    for _ in range(BISECTIONS):
        if out_of_time():
            break
        middle = (low + high) / 2
        if (found := score(middle)) > best:
            low, best = middle, found
        else:
            high = middle
    return low
