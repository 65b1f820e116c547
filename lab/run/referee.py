"""The referee knows who attacks. It scores each round, and tells the server nothing of it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

from torch import Tensor

from ...attacks.schedules import plan
from ...core.packing import State
from ...federation.invitation import OUTCOMES, Invitation
from ...server.intake import NOT_FINITE
from ...server.observer import IdlePhase, Plan, RoundResult
from ..coalition.service import CoalitionService
from ..coalition.timing_memory import TimingMemory
from ..records.contention import contention
from ..records.directory import Records
from ..records.stored import Row
from .evaluator import Evaluator
from .parts import RunParts

log = logging.getLogger(__name__)

Watcher = Callable[[Row, int], None]
"""Is shown each round's record, and the last round's number."""


class Referee:
    """Implements the server's `Observer`."""

    def __init__(
        self, parts: RunParts, records: Records, coalition: CoalitionService, watcher: Watcher
    ) -> None:
        self._parts, self._records = parts, records
        self._coalition, self._watcher = coalition, watcher
        self.evaluator = Evaluator(parts, coalition.recall)
        self._active: set[int] = set()
        self._schedule: State = {}
        self._elapsed_s = 0.0
        experiment, profile = parts.experiment, parts.experiment.clients.profile
        self._handler = TimingMemory(experiment.attack, parts.attackers)
        self._attackers = set(parts.attackers)
        self._background: Row | None = None
        self._devices = profile and profile.assign(
            experiment.population, parts.attackers, experiment.seed
        )
        if self._devices:
            records.manifest["emulated_devices"] = [asdict(device) for device in self._devices]

    def interlude(
        self, round: int, sampled: Sequence[int], eligible: Sequence[int]
    ) -> IdlePhase | None:
        self._background = None
        if self._parts.experiment.attack.timing.background is None:
            return None
        _, active = self._invite(round, sampled, eligible, dict(self._schedule))
        if not (due := self._handler.due(round, active)):
            return None
        members, broadcast = due
        common = self._coalition.open(round, members, members, leak=False)
        notes = {client: self._handler.note(client, common) for client in members}
        return IdlePhase(Plan(members, notes), broadcast)

    def idled(self, invitations: Sequence[Invitation]) -> None:
        self._coalition.adjourn()
        self._background = self._handler.idled(invitations)

    def plan(self, round: int, sampled: Sequence[int], eligible: Sequence[int]) -> Plan:
        invited, active = self._invite(round, sampled, eligible, self._schedule)
        self._active = set(active)
        common = self._coalition.open(round, active, invited, self._parts.attack.omniscient)
        return Plan(invited, {client: self._handler.note(client, common) for client in active})

    def settled(self, invitation: Invitation, update: Tensor | None) -> None:
        self._coalition.settled(invitation.client, update)

    def closed(self) -> None:
        self._coalition.close()

    def true_attackers(self, clients: Iterable[int]) -> int:
        return sum(map(self._is_malicious, clients))

    def record(self, result: RoundResult) -> dict[str, Any]:
        clock, updates = self._account(result)
        experiment, step = self._parts.experiment, result.step
        metrics, diverged = self._evaluate(result)
        self._elapsed_s += clock["duration_s"] + result.defense_s
        outcomes = Counter(update["outcome"] for update in updates)
        if clock.get("model_seen"):
            self._handler.saw(result.round, result.broadcast)
        row = {
            "round": result.round,
            "duration_s": clock["duration_s"],
            "defense_s": result.defense_s,
            "elapsed_s": self._elapsed_s,
            **metrics,
            "diverged": diverged,
            "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
            "attackers": self.true_attackers(self._active),
            **step.record(),
            **clock,
            **contention(updates),
        }
        self._records.append("updates", updates)
        self._records.append("rounds", [row])
        if step.fallback:
            log.warning("round %d: %s", result.round, step.fallback)
        if step.discarded:
            log.warning(
                "round %d: the new model was not finite, so the old one stands", result.round
            )
        self._watcher(row, experiment.rounds)
        return metrics

    def state(self) -> State:
        return {
            "logs": self._records.lengths(),
            "elapsed_s": self._elapsed_s,
            "schedule": dict(self._schedule),
            "coalition": self._coalition.lasting,
            "handler": self._handler.state(),
            "constants": self._parts.model.constants(),
        }

    def sync(self) -> None:
        self._records.sync()

    def restore(self, state: State) -> None:
        self._records.rewind(state.get("logs", {}))
        self._elapsed_s, self._schedule = state.get("elapsed_s", 0.0), state.get("schedule", {})
        self._coalition.keep(state.get("coalition", {}))
        self._handler.restore(state.get("handler", {}))
        self._parts.model.load_constants(state.get("constants", {}))

    def _invite(
        self, round: int, sampled: Sequence[int], eligible: Sequence[int], schedule: State
    ) -> tuple[list[int], list[int]]:
        """The clients to invite, and those of them that attack."""
        parts, experiment = self._parts, self._parts.experiment
        return plan(
            experiment.attack, round, sampled, parts.attackers, eligible, experiment.seed, schedule
        )

    def _account(self, result: RoundResult) -> tuple[Row, list[Row]]:
        """All that the clock decided: its part of the round's row, and a row per invitation."""
        exchanges = self._coalition.adjourn()
        clock: Row = {"duration_s": result.duration_s, "rule": result.rule.record()}
        hostile = [i for i in result.invitations if i.client in self._attackers]
        for invitation in hostile:
            if invitation.client in self._active:
                self._handler.attempted(invitation)
        if self._parts.experiment.attack.timing.background:
            clock["model_seen"] = any(i.header or "bytes_down" in i.self_reported for i in hostile)
        extras = {"background": self._background, "exchanges": exchanges}
        clock |= {name: value for name, value in extras.items() if value}
        return clock, [self._update_row(invitation) for invitation in result.invitations]

    def _evaluate(self, result: RoundResult) -> tuple[dict[str, float | None], bool]:
        honest = [i for i in result.invitations if i.header and not self._is_malicious(i.client)]
        untrainable = bool(honest) and all(i.reason == NOT_FINITE for i in honest)
        return self.evaluator.evaluate(
            result.round, result.step.vector, result.predictor, untrainable
        )

    def _is_malicious(self, client: int) -> bool:
        return client in self._active and not self._parts.experiment.attack.control

    def _update_row(self, invitation: Invitation) -> Row:
        row: Row = {
            "round": invitation.round,
            "client": invitation.client,
            "pid": invitation.pid,
            "worker": invitation.worker,
            "malicious": self._is_malicious(invitation.client),
            "outcome": invitation.outcome,
            "reason": invitation.reason,
            "left_out": invitation.left_out,
            "dispatch_s": invitation.dispatch_s,
            "latency_s": invitation.latency_s,
            "censored_s": invitation.censored_s,
            "scores": invitation.scores,
            "self_reported": invitation.self_reported,
        }
        if self._devices:
            row["emulated_device"] = self._devices[invitation.client].name
            if invitation.outcome == "lost" and "dropped_out" in invitation.self_reported:
                row["reason"] = "its emulated device dropped out"
        if background := self._handler.charge(invitation.client):
            row["background"] = background
        return row
