"""Attackers' background work, which goes on beside an asynchronous server's steps."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from ...config.experiment import Experiment
from .tasks import Prepared, Version


@dataclass
class _Job:
    """Attributes:
    ends: When the attacker's device is done with it. Until it is computed, when it began.
    """

    round: int
    ends: float
    result: Prepared | None = None


class Background:
    """After a step, each attacker that is free starts on the newest version that any has seen.

    The result serves `lag` rounds after that version's at the soonest. If it is charged, it also
    waits until the device could have finished it, beside the answers that it gave meanwhile.
    """

    def __init__(self, experiment: Experiment, attackers: Collection[int]) -> None:
        self._attack, self._attackers = experiment.attack, sorted(attackers)
        self._lag, self._everyone = experiment.attack.timing.background or (0, False)
        self._charged = not experiment.attack.timing.free_background
        self._seen: Version | None = None
        self._invited: set[int] = set()
        self._jobs: dict[int, _Job] = {}
        self._ready: dict[int, Prepared] = {}

    def answered(self, client: int, version: Version | None, compute_s: float) -> None:
        """An attacker's task has ended. `version` is None if the download never came through."""
        if not self._lag:
            return
        if version and not (self._seen and self._seen.number >= version.number):
            self._seen = version
        self._invited.add(client)
        if job := self._jobs.get(client):
            job.ends += compute_s

    def due(self, number: int, now: float, busy: Collection[int]) -> list[tuple[int, Version]]:
        """Who begins now, and on what. Nothing ends for one that is `busy` with a whole attack."""
        attack, seen, due = self._attack, self._seen, []
        early = (self._charged and self._everyone) or number + self._lag >= attack.start
        if not (seen and early) or number > (attack.stop or math.inf):
            return []
        for client in self._attackers if self._everyone else sorted(self._invited):
            if client in self._ready or client not in busy:
                self.prepared(client, number, now)
            ready = self._ready.get(client)
            if client in self._jobs or (ready and ready.round == seen.number):
                continue
            self._invited.discard(client)
            self._jobs[client] = _Job(seen.number, now)
            due.append((client, seen))
        return due

    def computed(self, client: int, result: Prepared | None, needs_s: float) -> None:
        if result is None:
            del self._jobs[client]
        else:
            job = self._jobs[client]
            job.result, job.ends = result, job.ends + needs_s

    def prepared(self, client: int, number: int, now: float) -> Prepared | None:
        job = self._jobs.get(client)
        if job and job.result and number >= job.round + self._lag and not self._left_s(job, now):
            self._ready[client] = job.result
            del self._jobs[client]
        return self._ready.get(client)

    def busy_s(self, client: int, now: float) -> float:
        """An attacker with nothing to send yet finishes its background work first."""
        job = self._jobs.get(client)
        return self._left_s(job, now) if job and client not in self._ready else 0.0

    def _left_s(self, job: _Job, now: float) -> float:
        return max(0.0, job.ends - now) if self._charged else 0.0
