"""Repeating a run from its records, with its admissions in place of the clock."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError, RunError
from ...core.packing import State
from ...server.observer import IdlePhase, Plan, RoundResult
from ..coalition.service import CoalitionService
from ..config.experiment import Experiment
from ..config.loading import differences, load_experiment
from ..records.directory import Records
from ..records.stored import Row, StoredRun
from .parts import RunParts
from .referee import Referee, Watcher

# These decide who was invited and how long each took, so the arrivals are void without them.
_FIXED = (
    *("seed", "task.dataset", "task.model", "task.partition", "task.root_samples", "training"),
    *(
        "task.objective",
        "clients.population",
        "clients.per_round",
        "clients.profile",
        "admission",
        "attack",
    ),
)
_COUNTERFACTUAL = ("defense", "server")
_CLOCK = ("duration_s", "rule", "model_seen", "background", "exchanges")
_ADMITTED = ("accepted", "filtered")


def replay_overrides(run: Path) -> list[str]:
    """What turns a run's own experiment into its replay, as far as its records go."""
    rounds = [row["round"] for row in StoredRun(run).rows("rounds")]
    if not rounds:
        raise InputError(f"{run} has finished no round, so there is nothing to replay.")
    return [f"replay={json.dumps(str(run), ensure_ascii=False)}", f"rounds={rounds[-1]}"]


class Replayer(Referee):
    """Runs the clients that were admitted, and the late attackers whose payloads got through.

    Times in its records are the recorded run's. Only `defense_s` is measured again.
    """

    def __init__(
        self, parts: RunParts, records: Records, coalition: CoalitionService, watcher: Watcher
    ) -> None:
        super().__init__(parts, records, coalition, watcher)
        experiment = parts.experiment
        assert experiment.replay
        run = StoredRun(experiment.replay)
        self._rounds = {row["round"]: row for row in run.rows("rounds")}
        self._updates: dict[int, list[Row]] = defaultdict(list)
        for row in run.rows("updates"):
            self._updates[row["round"]].append(row)
        changes = _changes(run, experiment, max(self._rounds, default=0))
        if run.manifest["data_digest"] != records.manifest["data_digest"]:
            raise InputError(
                f"cannot replay {run.path}: the data is not what it ran on. Point task.path at "
                "the original, and leave task.test_samples as it was."
            )
        changes = [*run.manifest.get("replay", {}).get("overrides", ()), *changes]
        label = {"of": str(run.path), "overrides": changes, "counterfactual": bool(changes)}
        records.manifest["replay"] = label

    def interlude(
        self, round: int, sampled: Sequence[int], eligible: Sequence[int]
    ) -> IdlePhase | None:
        interlude = super().interlude(round, sampled, eligible)
        done = self._recorded(round).get("background", {}).get("clients")
        if not (interlude and done):
            return None
        self._coalition.open(round, interlude.plan.clients, done, leak=False)
        return replace(interlude, plan=replace(interlude.plan, clients=done))

    def plan(self, round: int, sampled: Sequence[int], eligible: Sequence[int]) -> Plan:
        _, active = self._invite(round, sampled, eligible, self._schedule)
        self._active = set(active)
        rows = {row["client"]: row for row in self._updates[round]}
        script = {tuple(exchange) for exchange in self._recorded(round).get("exchanges", ())}
        admitted = {client for client, row in rows.items() if row["outcome"] in _ADMITTED}
        clients = sorted(admitted | {sender for *_, sender in script})
        leak = self._parts.attack.omniscient
        common = self._coalition.open(round, active, clients, leak, script)
        notes = {
            client: self._handler.note(client, {**common, "cuts": _cuts(rows[client])})
            for client in active
        }
        return Plan(clients, notes, admitted)

    def _invite(
        self, round: int, sampled: Sequence[int], eligible: Sequence[int], schedule: State
    ) -> tuple[list[int], list[int]]:
        self._recorded(round)
        invited = [row["client"] for row in self._updates[round]]
        if self._parts.experiment.attack.control:  # whose attackers the records do not mark
            return invited, super()._invite(round, invited, eligible, schedule)[1]
        return invited, [row["client"] for row in self._updates[round] if row["malicious"]]

    def _account(self, result: RoundResult) -> tuple[Row, list[Row]]:
        self._coalition.adjourn()
        rerun = {invitation.client: invitation for invitation in result.invitations}
        updates = []
        for row in self._updates[result.round]:
            if row["outcome"] in _ADMITTED:
                again = rerun[row["client"]]
                if again.outcome not in (*_ADMITTED, "invalid"):
                    raise RunError(
                        f"client {again.client} was admitted to round {result.round} of the "
                        f"recorded run, and is {again.outcome} now: {again.reason}. Continue with "
                        "--resume."
                    )
                verdict = {"outcome": again.outcome, "reason": again.reason, "scores": again.scores}
                row = row | verdict
            updates.append(row)
        recorded = self._recorded(result.round)
        return {name: recorded[name] for name in _CLOCK if name in recorded}, updates

    def _recorded(self, round: int) -> Row:
        if round not in self._rounds:
            raise InputError(
                f"{self._parts.experiment.replay} has no record of round {round}. If it began "
                "from `init`, that must still stand where it stood then."
            )
        return self._rounds[round]


def _changes(run: StoredRun, experiment: Experiment, last: int) -> list[str]:
    """The settings that make a replay counterfactual. Those that would void it are refused."""
    if experiment.rounds > last:
        raise InputError(
            f"{run.path} is recorded up to round {last}. Set rounds to {last} or less."
        )
    changed = differences(load_experiment(run.path).tree(), experiment.tree())
    for key, (old, new) in changed.items():
        if key.startswith(_FIXED):
            raise InputError(
                f"cannot replay {run.path} with {key}={json.dumps(new):.80}: its arrivals were "
                f"timed under {json.dumps(old):.80}. Change only the defense or the server, or "
                "start a new run."
            )
    counter = {key: new for key, (_, new) in changed.items() if key.startswith(_COUNTERFACTUAL)}
    return [f"{key}={json.dumps(new)}" for key, new in counter.items()]


def _cuts(row: Row) -> Any:
    try:
        return json.loads(row["self_reported"].get("cuts", "{}"))
    except (TypeError, ValueError):
        raise InputError(
            f"the record of client {row['client']} in round {row['round']} has damaged `cuts`, "
            "so its work cannot be repeated."
        ) from None
