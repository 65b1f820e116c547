import asyncio
from types import SimpleNamespace

import pytest

from fedsiege.server import enrolment


class ScriptedRoster:
    """Two have joined, and others do at the given times. Waiting moves its clock."""

    def __init__(self, joins):
        self.now, self.workers, self._joins = 0, [0, 0], list(joins)

    def connected(self):
        return self.workers

    async def until(self, condition, timeout):
        end = self.now + timeout
        while not condition() and self._joins and self._joins[0] <= end:
            self.now = self._joins.pop(0)
            self.workers.append(self.now)
        self.now = self.now if condition() else end
        return condition()


@pytest.mark.parametrize(
    ("joins", "size", "closed"),
    [([], 2, 20), (range(3, 301, 3), 102, 320), ([15, 50], 4, 155), ([1, 22], 3, 21)],
    ids=["nobody else", "a long steady stream", "growing gaps", "too late"],
)
def test_enrolment_waits_as_long_as_the_gaps_suggest(monkeypatch, joins, size, closed):
    roster = ScriptedRoster(joins)
    monkeypatch.setattr(enrolment, "time", SimpleNamespace(monotonic=lambda: roster.now))

    assert asyncio.run(enrolment.close_when_settled(roster, 20, 900)) == size
    assert roster.now == closed
