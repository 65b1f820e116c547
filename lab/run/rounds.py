"""A run, round by round. An engine takes each `Round` that it opens, and sees it to its end."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TypeVar

import torch

from ...core import process
from ...core.errors import blamed_on
from ...core.packing import State
from ...federation.devices import Device
from ...federation.federation import Federation, Sampling
from ...federation.intake import NOT_FINITE
from ...federation.participant import with_prepared
from ...federation.plan import Broadcast, Plan
from ...federation.round import Round
from ..coalition.note import AttackerNote
from ..coalition.shelves import Meeting, Shelves
from ..coalition.timing_memory import TimingMemory
from ..config.experiment import Experiment
from ..records.directory import Records
from ..records.rows import BackgroundRecord
from .evaluator import Evaluator
from .lifecycle import describe, starting_point
from .parts import RunParts
from .planner import Invited, Planner, ScheduledPlanner
from .recorder import Recorder, Watcher
from .replay import ReplayPlanner
from .results import Reporter, write_results

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Phase:
    """A round, or the idle work ahead of it. It can be opened again if an attempt comes to nothing.

    Attributes:
        model_round: For idle work, the round whose broadcast it is done on.
        defense_s: What the defense took to make the broadcast.
        waited_s: How long it took for enough emulated devices to return. Nobody sits through it.
    """

    number: int
    invited: Invited
    broadcast: Broadcast
    model_round: int | None = None
    defense_s: float = 0.0
    waited_s: float = 0.0


@dataclass(frozen=True)
class Scored:
    metrics: dict[str, float | None]
    defense_s: float


class Run:
    """For each round, call `idle_phase` and then `round_phase`, and `open` and end what they give.

    Defenses, evaluation and checkpoints run in these calls, while no round's clock is running.
    """

    def __init__(
        self,
        experiment: Experiment,
        records: Records,
        shelves: Shelves,
        watcher: Watcher,
        planner: Planner | None = None,
    ) -> None:
        with blamed_on("setting up the run"):
            self.parts, state = starting_point(experiment, records)
        parts, clients = self.parts, experiment.clients
        self.devices: list[Device] | None = None
        presence = None
        if clients.profile:
            fleet = clients.profile.fleet(experiment.population, parts.attackers, experiment.seed)
            self.devices, presence = fleet.devices, None if experiment.replay else fleet.presence
            records.manifest["emulated_devices"] = [asdict(device) for device in self.devices]
        self._records, self._shelves = records, shelves
        self._planner = planner or _planner(parts, records)
        charged = experiment.timed and not experiment.attack.timing.free_background
        self._memory = TimingMemory(experiment.attack, parts.attackers, charged)
        self._evaluator = Evaluator(parts, shelves.recall)
        self._recorder = Recorder(parts, records, self._memory, self.devices, watcher)
        poisson = clients.sampling == "poisson"
        poisson |= any(stage.poisson_sampling for stage in experiment.defense)
        sampling = Sampling(experiment.seed, experiment.population, clients.per_round, poisson)
        self.federation = Federation(
            sampling, experiment.admission, parts.model.surrender(), parts.pipeline, presence
        )
        self._background: BackgroundRecord | None = None
        self._unsaved: State | None = None
        self._restore(state)
        describe(parts, records)
        for warning in parts.warnings():
            log.warning("%s", warning)

    @property
    def finished(self) -> bool:
        return self.federation.round >= self.parts.experiment.rounds

    def idle_phase(self) -> Phase | None:
        """The attackers' background work ahead of the next round, if any is due."""
        number, self._background = self.federation.round + 1, None
        if self.parts.experiment.attack.timing.background is None:
            return None
        self._release_background()
        sampled = self.federation.sample(number, self._recorder.elapsed_s)
        invited = self._planner.invite(number, sampled, {**self._schedule})
        if not (due := self._memory.due(number, invited.attackers)):
            return None
        members, model_round, broadcast = due
        recorded = self._planner.background(number)
        clients = recorded["clients"] if recorded else members
        return Phase(number, Invited(clients, members), broadcast, model_round) if clients else None

    def end_idle(self, phase: Phase, idle: Round) -> None:
        assert phase.model_round is not None
        handovers, lasting = self._shelves.adjourn()
        shared = any(kind == "received" for kind, *_ in handovers)
        measured = self._recorder.background(idle, phase.model_round, shared)
        self._background = self._planner.background(phase.number) or measured
        states = {i.client: i.state for i in idle.invitations if i.state}
        self._memory.hold(self._background, states, lasting)
        self._release_background()

    def round_phase(self) -> Phase:
        federation, number = self.federation, self.federation.round + 1
        sampled = federation.sample(number, self._recorder.elapsed_s)
        invited = self._planner.invite(number, sampled, self._schedule)
        with blamed_on(f"round {number}: the defense"):
            broadcast, seconds = self._timed(lambda: federation.broadcast(number))
        return Phase(number, invited, broadcast, defense_s=seconds, waited_s=sampled.waited_s)

    def open(self, phase: Phase) -> Round:
        invited, is_idle = phase.invited, phase.model_round is not None
        leak = self.parts.attack.omniscient and bool(invited.attackers)
        self._shelves.meeting = Meeting(
            phase.number,
            invited.attackers,
            {*invited.clients},
            {} if leak else None,
            invited.script,
        )
        notes = {client: self._note(client, invited) for client in invited.attackers}
        opening = self.federation.open_idle if is_idle else self.federation.open
        plan = Plan(invited.clients, notes, invited.admit)
        return opening(phase.number, plan, phase.broadcast, self._shelves)

    def end_round(self, phase: Phase, round: Round) -> Scored:
        """Defend, step, evaluate, record and checkpoint."""
        experiment, federation, number = self.parts.experiment, self.federation, phase.number
        admitted, active = round.admit(), set(phase.invited.attackers)
        malicious = set() if experiment.attack.control else active
        truth = (
            sum(i.client in malicious for i in admitted) if self.parts.pipeline.oracles else None
        )
        if federation.vector.is_cpu and federation.vector.nbytes > process.MAPPED_BYTES:
            process.release()  # the chunks' memory, which the next vectors cannot reuse
        with blamed_on(f"round {number}: the defense"):
            step, seconds = self._timed(lambda: federation.aggregate(admitted, truth))
            special = self.parts.pipeline.predictor(step.vector)
        federation.commit(round, admitted, step)
        handovers, lasting = self._shelves.adjourn()
        self._shelves.keep(lasting)
        measured = self._recorder.measure(
            round, active, handovers, self._background, phase.waited_s
        )
        records = self._planner.records(number, measured)
        self._memory.after_round(number, phase.broadcast, records)

        honest = [i for i in round.invitations if i.claims and i.client not in malicious]
        untrainable = bool(honest) and all(i.reason == NOT_FINITE for i in honest)
        with blamed_on(f"round {number}: the evaluation"):
            metrics, diverged = self._evaluator.evaluate(number, step.vector, special, untrainable)
        defense_s = phase.defense_s + seconds
        self._recorder.write(number, records, step, defense_s, {**metrics, "diverged": diverged})
        if every := experiment.checkpoint_every:
            self._unsaved = self._state()
            if number % every == 0 or self.finished:
                self.save_last_round()
        return Scored(metrics, defense_s)

    def save_last_round(self) -> None:
        """Checkpoint the last whole round, if that is still owed."""
        if state := self._unsaved:
            self._records.sync()
            self._records.checkpoint.save(state)
            self._unsaved = None

    def write_results(self, reporter: Reporter | None) -> None:
        vector = self.federation.vector
        with blamed_on("the defense"):
            predict = self._evaluator.predictor(vector, self.parts.pipeline.predictor(vector))
        write_results(self.parts, self._records, predict, self._shelves.recall, reporter)

    def _note(self, client: int, invited: Invited) -> bytes:
        note = AttackerNote(
            members=tuple(invited.attackers),
            lasting=self._shelves.digests,
            history=self._memory.history(client),
            prepared_from=self._memory.prepared_from(client),
            busy_s=self._memory.busy_s(client),
            cuts=None if invited.cuts is None else invited.cuts[client],
        )
        return note.model_dump_json().encode()

    def _release_background(self) -> None:
        carried, (states, lasting) = self.federation.carried, self._memory.release()
        for client, prepared in states.items():
            carried.commit(client, with_prepared(carried.states.get(client, b""), prepared))
        self._shelves.keep(lasting)

    def _state(self) -> State:
        beside = {
            "logs": self._records.lengths(),
            "elapsed_s": self._recorder.elapsed_s,
            "schedule": dict(self._schedule),
            "coalition": self._shelves.lasting,
            "handler": self._memory.state(),
            "constants": self.parts.model.constants(),
        }
        return {**self.federation.state(), "observer": beside}

    def _restore(self, state: State) -> None:
        if state:
            self.federation.restore(state)
        beside = state.get("observer", {})
        self._records.rewind(beside.get("logs", {}))
        self._recorder.elapsed_s = beside.get("elapsed_s", 0.0)
        self._schedule: State = beside.get("schedule", {})
        self._shelves.keep(beside.get("coalition", {}))
        self._memory.restore(beside.get("handler", {}))
        self.parts.model.load_constants(beside.get("constants", {}))

    def _timed(self, work: Callable[[], T]) -> tuple[T, float]:
        def now() -> float:
            if self.federation.vector.is_cuda:
                torch.cuda.synchronize(self.federation.vector.device)
            return time.perf_counter()

        start = now()
        return work(), now() - start


def _planner(parts: RunParts, records: Records) -> Planner:
    return ReplayPlanner(parts, records) if parts.experiment.replay else ScheduledPlanner(parts)
