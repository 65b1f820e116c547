"""Turns rounds into records. It knows who attacks, and tells the server nothing of it."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from ...defenses.pipeline import Step
from ...federation.devices import Device
from ...federation.invitation import OUTCOMES, Invitation
from ...federation.round import Round
from ..coalition.shelves import Handover
from ..coalition.timing_memory import TimingMemory
from ..records.contention import contention, figure
from ..records.directory import Records
from ..records.rows import BackgroundRecord, ClockRecord, RoundRecords, UpdateRecord
from ..records.stored import Row
from .parts import RunParts

log = logging.getLogger(__name__)

Watcher = Callable[[Row, int], None]
"""Is shown each round's record, and the last round's number."""


class Recorder:
    """Attributes:
    elapsed_s: The rounds so far, and on real processes the server's work between them too.
    """

    def __init__(
        self,
        parts: RunParts,
        records: Records,
        memory: TimingMemory,
        devices: Sequence[Device] | None,
        watcher: Watcher,
    ) -> None:
        self.elapsed_s = 0.0
        self._experiment, self._attackers = parts.experiment, set(parts.attackers)
        self._records, self._memory = records, memory
        self._devices, self._watcher = devices, watcher

    def background(
        self, idle: Sequence[Invitation], model_round: int, shared: bool
    ) -> BackgroundRecord:
        """Colluders that `shared` work wait for each other, so each needs the slowest's time."""
        done = [i for i in idle if i.outcome == "accepted" and i.state]
        cpu = [figure(i.self_reported, "cpu_s") or 0.0 for i in done]
        needs = [i.clock.elapsed_s if i.clock else 0.0 for i in done]
        for invitation, cpu_s, device_s in zip(done, cpu, needs, strict=True):
            self._memory.owe(invitation.client, {"cpu_s": cpu_s, "device_s": device_s})
        longest = max(needs, default=0.0)
        return {
            "model_round": model_round,
            "clients": [invitation.client for invitation in done],
            "cpu_s": sum(cpu),
            "device_s": longest,
            "needs_s": [longest] * len(done) if shared else needs,
        }

    def measure(
        self,
        round: Round,
        active: Collection[int],
        handovers: list[Handover],
        background: BackgroundRecord | None,
        waited_s: float,
    ) -> RoundRecords:
        clock: ClockRecord = {"duration_s": round.duration_s, "rule": round.terms.rule.record()}
        if waited_s:
            clock["waited_s"] = waited_s
        if self._experiment.attack.timing.background:
            clock["model_seen"] = any(
                i.claims or (i.clock and i.clock.saw_model)
                for i in round.invitations
                if i.client in self._attackers
            )
        if background:
            clock["background"] = background
        if handovers:
            clock["exchanges"] = handovers
        return RoundRecords(clock, [self.update(i, i.client in active) for i in round.invitations])

    def write(
        self,
        round: int,
        records: RoundRecords,
        step: Step,
        defense_s: float,
        scores: Mapping[str, object],
    ) -> None:
        updates: list[Row] = [dict(update) for update in records.updates]
        outcomes = Counter(update["outcome"] for update in updates)
        real = self._experiment.engine == "processes" and not self._experiment.asynchronous
        self.elapsed_s += records.clock["duration_s"] + defense_s * real
        self.elapsed_s += records.clock.get("waited_s", 0.0)
        row = {
            "round": round,
            "duration_s": records.clock["duration_s"],
            "defense_s": defense_s,
            "elapsed_s": self.elapsed_s,
            **scores,
            "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
            "attackers": sum(update["malicious"] for update in updates),
            **step.record(),
            **records.clock,
            **contention(updates),
        }
        self._records.append("updates", updates)
        self._records.append("rounds", [row])
        if step.fallback:
            log.warning("round %d: %s", round, step.fallback)
        if step.discarded:
            log.warning("round %d: the new model was not finite, so the old one stands", round)
        self._watcher(row, self._experiment.rounds)

    def update(self, invitation: Invitation, active: bool) -> UpdateRecord:
        row: UpdateRecord = {
            "round": invitation.round,
            "client": invitation.client,
            "pid": invitation.pid,
            "worker": invitation.worker,
            "malicious": active and not self._experiment.attack.control,
            "outcome": invitation.outcome,
            "reason": invitation.reason,
            "left_out": invitation.left_out,
            "dispatch_s": invitation.dispatch_s,
            "latency_s": invitation.latency_s,
            "censored_s": invitation.censored_s,
            "norm": invitation.norm,
            "scores": invitation.scores,
            "self_reported": invitation.self_reported,
        }
        if self._devices:
            row["emulated_device"] = self._devices[invitation.client].name
        if active and (clock := invitation.clock):
            row["attempt"] = {
                "elapsed_s": clock.elapsed_s,
                "compute_s": clock.compute_s,
                "aim_s": clock.aim_s,
                "cuts": clock.cuts,
            }
        if background := self._memory.charge(invitation.client):
            row["background"] = background
        return row
