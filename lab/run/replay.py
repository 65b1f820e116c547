"""Repeating a run from its records, with its admissions in place of the clock."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, cast

from ...core.errors import InputError
from ...core.options import Role
from ...core.packing import State
from ...federation.plan import Sampled
from ..config.experiment import Experiment
from ..config.roles import role_of
from ..records import provenance
from ..records.directory import Records
from ..records.rows import BackgroundRecord, ClockRecord, RoundRecords, UpdateRecord
from ..records.stored import Row, StoredRun
from .parts import RunParts
from .planner import Invited, Planner, ScheduledPlanner

# These decide who was invited and how long each took, so the arrivals are void without them.
_FIXED = (Role.SEED, Role.TASK, Role.TRAINING, Role.RACE, Role.ATTACK)
_ADMITTED = ("accepted", "filtered")


def replay_overrides(run: Path) -> list[str]:
    """What turns a run's own experiment into its replay, as far as its records go."""
    rounds = [row["round"] for row in StoredRun(run).rows("rounds")]
    if not rounds:
        raise InputError(f"{run} has finished no round, so there is nothing to replay.")
    path = json.dumps(str(run), ensure_ascii=False)
    return [f"replay={path}", f"rounds={rounds[-1]}", "engine=processes"]


class ReplayPlanner(Planner):
    """Runs the clients that were admitted, and the late attackers whose payloads got through.

    Times in its records are the recorded run's. Only `defense_s` is measured again.
    """

    def __init__(self, parts: RunParts, records: Records) -> None:
        self._experiment = experiment = parts.experiment
        assert experiment.replay
        run = StoredRun(experiment.replay)
        self._schedule = ScheduledPlanner(parts)
        self._rounds = {row["round"]: row for row in run.rows("rounds")}
        self._updates: dict[int, list[UpdateRecord]] = defaultdict(list)
        for row in run.rows("updates"):
            self._updates[row["round"]].append(cast(UpdateRecord, row))
        self.last = max(self._rounds, default=0)
        changes = _changes(run, experiment, self.last)
        if run.manifest["data_digest"] != records.manifest["data_digest"]:
            raise InputError(
                f"cannot replay {run.path}: the data is not what it ran on. Point task.path at "
                "the original, and leave task.test_samples as it was."
            )
        changes = [*run.manifest.get("replay", {}).get("overrides", ()), *changes]
        label = {"of": str(run.path), "overrides": changes, "counterfactual": bool(changes)}
        records.manifest["replay"] = label

    def invite(self, round: int, sampled: Sampled, memory: State) -> Invited:
        script = {tuple(handover) for handover in self._recorded(round).get("exchanges", ())}
        rows = {row["client"]: row for row in self._updates[round]}
        if self._experiment.attack.control:  # whose attackers the records do not mark
            recorded = Sampled(list(rows), sampled.eligible)
            attackers = self._schedule.invite(round, recorded, memory).attackers
        else:
            attackers = [client for client, row in rows.items() if row["malicious"]]
        admitted = {client for client, row in rows.items() if row["outcome"] in _ADMITTED}
        clients = sorted(admitted | {sender for *_, sender in script})
        cuts = {client: _cuts(rows[client]) for client in attackers}
        return Invited(clients, attackers, admitted, script, cuts)

    def admitted(self, round: int) -> list[UpdateRecord]:
        return [row for row in self._updates[round] if row["outcome"] in _ADMITTED]

    def background(self, round: int) -> BackgroundRecord:
        none: BackgroundRecord = {"model_round": 0, "clients": [], "cpu_s": 0, "device_s": 0}
        return cast(BackgroundRecord, self._recorded(round).get("background", none))

    def records(self, round: int, measured: RoundRecords) -> RoundRecords:
        rerun = {row["client"]: row for row in measured.updates}
        updates = [row.copy() for row in self._updates[round]]
        for row in updates:
            if row["outcome"] in _ADMITTED:
                again = rerun[row["client"]]
                row["outcome"], row["reason"] = again["outcome"], again["reason"]
                row["scores"], row["norm"] = again["scores"], again["norm"]
                if "weight" in again:
                    row["weight"] = again["weight"]
        recorded = self._recorded(round)
        clock = {name: recorded[name] for name in ClockRecord.__annotations__ if name in recorded}
        return RoundRecords(cast(ClockRecord, clock), updates)

    def _recorded(self, round: int) -> Row:
        if round not in self._rounds:
            raise InputError(
                f"{self._experiment.replay} has no record of round {round}. If it began from "
                "`init`, that must still stand where it stood then."
            )
        return self._rounds[round]


def _changes(run: StoredRun, experiment: Experiment, last: int) -> list[str]:
    """The settings that make a replay counterfactual. Those that would void it are refused."""
    if experiment.rounds > last:
        raise InputError(
            f"{run.path} is recorded up to round {last}. Set rounds to {last} or less."
        )
    changed = provenance.changes(run, experiment)
    for key, (old, new) in changed.items():
        if role_of(key) in _FIXED:
            raise InputError(
                f"cannot replay {run.path} with {key}={json.dumps(new):.80}: its arrivals were "
                f"timed under {json.dumps(old):.80}. Change only the defense or the server, or "
                "start a new run."
            )
    return [
        f"{key}={json.dumps(new)}"
        for key, (_, new) in changed.items()
        if role_of(key) is Role.SERVER or key == "init"
    ]


def _cuts(row: UpdateRecord) -> Any:
    if "attempt" in row:
        return row["attempt"]["cuts"]
    try:  # where runs of the first release hold them
        return json.loads(str(row["self_reported"].get("cuts", "{}")))
    except ValueError:
        raise InputError(
            f"the record of client {row['client']} in round {row['round']} has damaged `cuts`, "
            "so its work cannot be repeated."
        ) from None
