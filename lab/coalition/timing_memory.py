"""Keeps what attackers know of the clock between rounds, since workers own nothing durable."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...attacks.config import AttackConfig
from ...core.packing import State
from ...federation.invitation import Invitation
from ...server.observer import Broadcast
from ..records.contention import figure
from ..records.stored import Row

ATTEMPTS_KEPT = 16

_COSTS = ("cpu_s", "device_s")


class TimingMemory:
    """It passes on only what an attacker saw for itself: models, times and verdicts of the clock.

    Background work goes one model at a time. It starts on the newest that the coalition has seen,
    and its results serve from `lag` rounds later. The interlude that computes them is held at the
    end of that span, so that nothing of them exists before they are due.
    """

    def __init__(self, config: AttackConfig, attackers: Sequence[int]) -> None:
        self._config, self._attackers = config, attackers
        self._background = config.timing.background
        self._seen: State | None = None
        self._begun: State | None = None
        self._finished: State | None = None
        self._prepared: dict[int, int] = {}
        self._history: dict[int, list[Any]] = {}
        self._owed: dict[int, Row] = {}

    def note(self, client: int, common: Mapping[str, Any]) -> bytes:
        own = {"history": self._history.get(client, []), "prepared": self._prepared.get(client)}
        return json.dumps({**common, **own}).encode()

    def due(self, round: int, active: Sequence[int]) -> tuple[list[int], Broadcast] | None:
        """Who has background work to do ahead of this round, and on what."""
        if self._background is None:
            return None
        lag, everyone = self._background
        if self._begun is None and self._seen and round + lag - 1 >= self._config.start:
            self._begun, self._seen = {**self._seen, "due": round + lag - 1}, None
        if self._begun and round >= self._begun["due"]:
            self._finished, self._begun = self._begun, None
        if not (model := self._finished) or not self._config.in_window(round):
            return None
        candidates = sorted(self._attackers) if everyone else active
        behind = [client for client in candidates if self._prepared.get(client) != model["round"]]
        return (behind, Broadcast(model["vector"], model["extras"])) if behind else None

    def idled(self, invitations: Sequence[Invitation]) -> Row:
        """The interlude's record."""
        assert self._finished
        done, spent = [], []
        for invitation in invitations:
            client, report = invitation.client, invitation.self_reported
            cost = {
                "cpu_s": figure(report, "cpu_s") or 0.0,
                "device_s": figure(report, "emulated_s") or figure(report, "train_s") or 0.0,
            }
            owed = self._owed.get(client, {})
            self._owed[client] = {name: owed.get(name, 0.0) + cost[name] for name in _COSTS}
            spent.append(cost)
            if invitation.outcome == "accepted":
                self._prepared[client] = self._finished["round"]
                done.append(client)
        return {
            "model_round": self._finished["round"],
            "clients": done,
            "cpu_s": sum(cost["cpu_s"] for cost in spent),
            "device_s": max(cost["device_s"] for cost in spent),
        }

    def charge(self, client: int) -> Row | None:
        """The background work that a client has done since it was last charged."""
        return self._owed.pop(client, None)

    def saw(self, round: int, broadcast: Broadcast) -> None:
        if self._background:
            self._seen = {"round": round, "vector": broadcast.vector, "extras": broadcast.extras}

    def attempted(self, invitation: Invitation) -> None:
        elapsed = figure(invitation.self_reported, "elapsed_s")
        if elapsed is None or invitation.outcome in ("lost", "invalid"):
            return
        verdict = {"slow": "late", "early": "early"}.get(invitation.left_out or "", "on_time")
        attempt = [verdict, elapsed, figure(invitation.self_reported, "aim_s")]
        earlier = self._history.get(invitation.client, [])
        self._history[invitation.client] = [*earlier, attempt][-ATTEMPTS_KEPT:]

    def state(self) -> State:
        return {
            "seen": self._seen,
            "begun": self._begun,
            "finished": self._finished,
            "prepared": dict(self._prepared),
            "history": dict(self._history),
            "owed": dict(self._owed),
        }

    def restore(self, state: State) -> None:
        self._seen, self._begun, self._finished = map(state.get, ("seen", "begun", "finished"))
        self._prepared, self._history, self._owed = (
            state.get(name, {}) for name in ("prepared", "history", "owed")
        )
