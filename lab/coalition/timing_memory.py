"""What attackers know of the clock between rounds, since workers own nothing durable."""

from collections.abc import Mapping, Sequence

from ...attacks.config import AttackConfig
from ...core.packing import State
from ...core.watch import Attempt
from ...federation.plan import Broadcast
from ..records.rows import BackgroundRecord, RoundRecords

ATTEMPTS_KEPT = 16
_VERDICTS = {"slow": "late", "stale": "late", "early": "early"}


class TimingMemory:
    """It passes on only what an attacker saw for itself: models, times and verdicts of the clock.

    Background work goes one model at a time, starting on the newest that the coalition has seen.
    It is computed in an idle phase, no sooner than `lag` rounds later. If it is `charged`, each
    result is then held back until the rounds have lasted as long as that attacker's device needs,
    beside the time that it spent on invitations. All this follows from the records alone, so a
    replay comes to the same decisions.
    """

    def __init__(self, config: AttackConfig, attackers: Sequence[int], charged: bool) -> None:
        self._config, self._attackers, self._charged = config, attackers, charged
        self._background = config.timing.background
        self.restore({})

    def restore(self, state: State) -> None:
        self._seen: State | None = state.get("seen")
        self._begun: State | None = state.get("begun")
        self._finished: State | None = state.get("finished")
        self._prepared: dict[int, int] = state.get("prepared", {})
        self._history: State = state.get("history", {})
        self._owed: dict[int, dict[str, float]] = state.get("owed", {})
        self._held: dict[int, State] = state.get("held", {})
        self._held_lasting: dict[str, bytes] = state.get("held_lasting", {})
        self._answering_s: dict[int, float] = state.get("answering_s", {})
        times: list[float] = state.get("times", [0.0, 0.0, 0.0])
        self._now, self._free_at, self._last_need_s = times

    def history(self, client: int) -> list[Attempt]:
        return [Attempt(*attempt) for attempt in self._history.get(client, ())]

    def prepared_from(self, client: int) -> int | None:
        return self._prepared.get(client)

    def busy_s(self, client: int) -> float:
        """An attacker with nothing to send yet finishes its background work first."""
        if client in self._prepared or client not in self._held:
            return 0.0
        return max(0.0, self._ready_at(client) - self._now)

    def due(self, round: int, active: Sequence[int]) -> tuple[list[int], int, Broadcast] | None:
        """Who has background work to do ahead of this round, and on which round's broadcast."""
        if self._background is None:
            return None
        lag, everyone = self._background
        # Work that takes time has to start ahead of the window.
        early = self._charged and everyone and round < self._config.start
        wanted = early or round + lag - 1 >= self._config.start
        if wanted and self._seen and not (self._begun or self._held):
            start = max(self._seen.get("at", 0.0), self._free_at)
            self._begun, self._seen = {**self._seen, "due": round + lag - 1, "start": start}, None
        if self._begun and round >= self._begun["due"]:
            # Where only the invited work, the others are taken to need as long as the last did.
            end = self._begun.get("start", 0.0) + self._last_need_s
            if everyone or not self._charged or self._now >= end:
                self._finished, self._begun = self._begun, None
                self._free_at = self._free_at if everyone else end
        if not (model := self._finished) or not (early or self._config.in_window(round)):
            return None
        behind = [
            client
            for client in (sorted(self._attackers) if everyone else active)
            if self._prepared.get(client) != model["round"] and client not in self._held
        ]
        broadcast = Broadcast(model["vector"], model["extras"])
        return (behind, model["round"], broadcast) if behind else None

    def hold(
        self, record: BackgroundRecord, states: Mapping[int, bytes], lasting: Mapping[str, bytes]
    ) -> None:
        """Take an idle phase's results: each attacker's, and the coalition's lasting state."""
        assert self._finished
        needs = record.get("needs_s") or [0.0] * len(record["clients"])
        for client, need in zip(record["clients"], needs, strict=True):
            at = self._finished.get("start", 0.0) + need
            self._held[client] = {"round": record["model_round"], "state": states[client], "at": at}
        self._held_lasting |= lasting
        self._last_need_s = max(needs, default=0.0)

    def release(self) -> tuple[dict[int, bytes], dict[str, bytes]]:
        """The results that could have been finished by now."""
        states = {}
        for client, held in list(self._held.items()):
            end = self._ready_at(client)
            if not self._charged or end <= self._now:
                if client in self._prepared:
                    self._answering_s.pop(client, None)
                states[client], self._prepared[client] = held["state"], held["round"]
                self._free_at = max(self._free_at, end)
                del self._held[client]
        if not states:
            return {}, {}
        lasting, self._held_lasting = self._held_lasting, {}
        return states, lasting

    def after_round(self, round: int, broadcast: Broadcast, records: RoundRecords) -> None:
        self._now += records.clock.get("waited_s", 0.0)
        if records.clock.get("model_seen"):
            model = {"vector": broadcast.vector, "extras": broadcast.extras}
            self._seen = {"round": round, "at": self._now, **model}
        self._now += records.clock["duration_s"]
        for row in records.updates:
            if not (attempt := row.get("attempt")):
                continue
            client = row["client"]
            if self._charged and self._background:
                self._answering_s[client] = self._answering_s.get(client, 0) + attempt["compute_s"]
            if row["outcome"] not in ("lost", "invalid"):
                verdict = _VERDICTS.get(row["left_out"] or "", "on_time")
                latest = [verdict, attempt["elapsed_s"], attempt["aim_s"]]
                self._history[client] = [*self._history.get(client, []), latest][-ATTEMPTS_KEPT:]

    def owe(self, client: int, cost: Mapping[str, float]) -> None:
        owed = self._owed.get(client, {})
        self._owed[client] = {name: owed.get(name, 0.0) + value for name, value in cost.items()}

    def charge(self, client: int) -> dict[str, float] | None:
        """The background work that a client has done since it was last charged."""
        return self._owed.pop(client, None)

    def state(self) -> State:
        return {
            "seen": self._seen,
            "begun": self._begun,
            "finished": self._finished,
            "prepared": dict(self._prepared),
            "history": dict(self._history),
            "owed": dict(self._owed),
            "held": dict(self._held),
            "held_lasting": dict(self._held_lasting),
            "answering_s": dict(self._answering_s),
            "times": [self._now, self._free_at, self._last_need_s],
        }

    def _ready_at(self, client: int) -> float:
        """Invitations interrupt the work, except for an attacker's first, which they wait for."""
        delay = self._answering_s.get(client, 0.0) if client in self._prepared else 0.0
        return float(self._held[client]["at"]) + delay
