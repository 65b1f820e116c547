"""The referee knows who attacks. It scores each round, and tells the server nothing of it."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..attacks.schedules import plan
from ..core.errors import Diverged
from ..core.packing import State
from ..core.task import Predictor
from ..server.intake import NOT_FINITE
from ..server.invitation import OUTCOMES, Invitation
from ..server.observer import Plan, RoundResult
from .bench import Bench
from .coalition.service import CoalitionService
from .contention import contention
from .records import Records
from .stored import Row

log = logging.getLogger(__name__)

Watcher = Callable[[Row, int], None]
"""Is shown each round's record, and the last round's number."""

_KIND_METRICS = {"forecasting": ("mse", "mae")}


class Referee:
    """Implements the server's `Observer`."""

    def __init__(
        self, bench: Bench, records: Records, coalition: CoalitionService, watcher: Watcher
    ) -> None:
        self._bench, self._records = bench, records
        self._coalition, self._watcher = coalition, watcher
        self._test = bench.data.test.to(bench.model.device)
        self._active: Sequence[int] = ()
        self._schedule: State = {}
        self._elapsed_s = 0.0

    def plan(self, round: int, sampled: Sequence[int], eligible: Sequence[int]) -> Plan:
        bench, experiment = self._bench, self._bench.experiment
        invited, self._active = plan(
            experiment.attack,
            round,
            sampled,
            bench.attackers,
            eligible,
            experiment.seed,
            self._schedule,
        )
        note = self._coalition.open(round, self._active, invited, bench.attack.omniscient)
        return Plan(invited, dict.fromkeys(self._active, note))

    def settled(self, invitation: Invitation, update: Tensor | None) -> None:
        self._coalition.settled(invitation.client, update)

    def closed(self) -> None:
        self._coalition.close()

    def true_attackers(self, clients: Sequence[int]) -> int:
        return sum(map(self._is_malicious, clients))

    def record(self, result: RoundResult) -> dict[str, Any]:
        self._coalition.adjourn()
        experiment, step = self._bench.experiment, result.step
        every = experiment.evaluate_every
        due = every is not None and (result.round % every == 0 or result.round == experiment.rounds)
        metrics, diverged = self._evaluate(result) if due else ({}, False)
        self._elapsed_s += result.duration_s + result.defense_s
        outcomes = Counter(invitation.outcome for invitation in result.invitations)
        row = {
            "round": result.round,
            "duration_s": result.duration_s,
            "defense_s": result.defense_s,
            "elapsed_s": self._elapsed_s,
            **metrics,
            "diverged": diverged,
            "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
            "attackers": self.true_attackers(self._active),
            "rule": result.rule.record(),
            "judged": step.judged,
            "fallback": step.fallback,
            "discarded": step.discarded,
            **contention([invitation.self_reported for invitation in result.invitations]),
            "notes": step.notes,
        }
        self._records.append("updates", map(self._update_row, result.invitations))
        self._records.append("rounds", [row])
        if step.fallback:
            log.warning("round %d: %s", result.round, step.fallback)
        if step.discarded:
            log.warning(
                "round %d: the new model was not finite, so the old one stands", result.round
            )
        self._watcher(row, experiment.rounds)
        return metrics

    def predictor(self, vector: Tensor, special: Predictor | None) -> Predictor:
        model = self._bench.model
        model.load(vector)
        return special or partial(self._bench.task.predict, model.module)

    def state(self) -> State:
        return {
            "logs": self._records.lengths(),
            "elapsed_s": self._elapsed_s,
            "schedule": dict(self._schedule),
            "coalition": self._coalition.lasting,
            "constants": self._bench.model.constants(),
        }

    def sync(self) -> None:
        self._records.sync()

    def restore(self, state: State) -> None:
        self._records.rewind(state.get("logs", {}))
        self._elapsed_s, self._schedule = state.get("elapsed_s", 0.0), state.get("schedule", {})
        self._coalition.keep(state.get("coalition", {}))
        self._bench.model.load_constants(state.get("constants", {}))

    def _evaluate(self, result: RoundResult) -> tuple[dict[str, float | None], bool]:
        """A diverged model has no ASR, because a low one would pass for a working defense."""
        bench = self._bench
        predict = self.predictor(result.step.vector, result.predictor)
        try:
            with torch.no_grad():
                metrics: dict[str, float | None] = {**bench.task.evaluate(predict, self._test)}
                attack = bench.attack.measure(predict, self._test, self._coalition.recall)
        except Diverged:
            names = _KIND_METRICS.get(bench.task.info.kind, ("accuracy",))
            return dict.fromkeys((*names, "asr")), True
        honest = [i for i in result.invitations if i.header and not self._is_malicious(i.client)]
        if honest and all(invitation.reason == NOT_FINITE for invitation in honest):
            return metrics | dict.fromkeys(attack), True  # nobody can train it any more
        return metrics | attack, False

    def _is_malicious(self, client: int) -> bool:
        return client in self._active and not self._bench.experiment.attack.control

    def _update_row(self, invitation: Invitation) -> Row:
        return {
            "round": invitation.round,
            "client": invitation.client,
            "pid": invitation.pid,
            "worker": invitation.worker,
            "malicious": self._is_malicious(invitation.client),
            "outcome": invitation.outcome,
            "reason": invitation.reason,
            "dispatch_s": invitation.dispatch_s,
            "latency_s": invitation.latency_s,
            "censored_s": invitation.censored_s,
            "scores": invitation.scores,
            "self_reported": invitation.self_reported,
        }
