"""A run, round by round. An engine takes each `Round` that it opens, and sees it to its end."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TypeVar

import torch

from ...core.errors import blamed_on
from ...core.packing import State
from ...core.task import Predictor
from ...defenses.pipeline import Step
from ...federation.devices import Device
from ...federation.federation import Federation, Sampling
from ...federation.intake import NOT_FINITE
from ...federation.invitation import Invitation
from ...federation.participant import with_prepared
from ...federation.plan import Broadcast, Plan
from ...federation.round import Round
from ..coalition.note import AttackerNote
from ..coalition.shelves import Meeting, Shelves
from ..coalition.timing_memory import TimingMemory
from ..config.experiment import Experiment
from ..records.directory import Records
from ..records.rows import BackgroundRecord, RoundRecords
from .evaluator import Evaluator
from .lifecycle import describe, starting_point
from .parts import RunParts
from .planner import Invited, Planner, ScheduledPlanner
from .recorder import Recorder, Watcher
from .replay import ReplayPlanner
from .results import Reporter, write_results

log = logging.getLogger(__name__)

T = TypeVar("T")

_SIMULATED_SAVE_S = 1.0  # what a killed simulation may have to repeat; a small round is 40 ms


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


@dataclass(frozen=True)
class Defended:
    """A step that the model has taken, and that is still to be evaluated and written down.

    Attributes:
        special: A defense's own way to predict.
        untrainable: Whether every honest update was not finite.
    """

    number: int
    step: Step
    defense_s: float
    special: Predictor | None
    untrainable: bool


class Run:
    """For each round, call `idle_phase` and then `round_phase`, and `open` and end what they give.

    Defenses, evaluation and checkpoints run in these calls, while no round's clock is running.
    An asynchronous run has `Steps` in their place.

    Attributes:
        schedule: What the attack's schedule keeps from round to round.
        restored: What a checkpoint held beside the federation's state.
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
        self._records, self.shelves = records, shelves
        self.planner = planner or _planner(parts, records)
        charged = experiment.timed and not experiment.attack.timing.free_background
        self.memory = TimingMemory(experiment.attack, parts.attackers, charged)
        self._evaluator = Evaluator(parts, shelves.recall)
        self.recorder = Recorder(parts, records, self.memory, self.devices, watcher)
        poisson = clients.sampling == "poisson"
        poisson |= any(stage.poisson_sampling for stage in experiment.defense)
        sampling = Sampling(experiment.seed, experiment.population, clients.per_round, poisson)
        self.federation = Federation(
            sampling, experiment.admission, parts.model.surrender(), parts.pipeline, presence
        )
        self._background: BackgroundRecord | None = None
        self._unsaved: State | None = None
        self._save_gap_s = _SIMULATED_SAVE_S if experiment.engine == "simulated" else 0.0
        self._next_save = float("-inf")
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
        sampled = self.federation.sample(number, self.recorder.elapsed_s)
        invited = self.planner.invite(number, sampled, {**self.schedule})
        if not (due := self.memory.due(number, invited.attackers)):
            return None
        members, model_round, broadcast = due
        recorded = self.planner.background(number)
        clients = recorded["clients"] if recorded else members
        return Phase(number, Invited(clients, members), broadcast, model_round) if clients else None

    def end_idle(self, phase: Phase, idle: Round) -> None:
        assert phase.model_round is not None
        handovers, lasting = self.shelves.adjourn()
        shared = any(kind == "received" for kind, *_ in handovers)
        measured = self.recorder.background(idle.invitations, phase.model_round, shared)
        self._background = self.planner.background(phase.number) or measured
        states = {i.client: i.state for i in idle.invitations if i.state}
        self.memory.hold(self._background, states, lasting)
        self._release_background()

    def round_phase(self) -> Phase:
        federation, number = self.federation, self.federation.round + 1
        sampled = federation.sample(number, self.recorder.elapsed_s)
        invited = self.planner.invite(number, sampled, self.schedule)
        broadcast, seconds = self.broadcast()
        return Phase(number, invited, broadcast, defense_s=seconds, waited_s=sampled.waited_s)

    def broadcast(self) -> tuple[Broadcast, float]:
        """The next round's, and what the defense took to make it."""
        number = self.federation.round + 1
        with blamed_on(f"round {number}: the defense"):
            return self._timed(lambda: self.federation.broadcast(number))

    def open(self, phase: Phase) -> Round:
        invited, is_idle = phase.invited, phase.model_round is not None
        leak = self.parts.attack.omniscient and bool(invited.attackers)
        self.shelves.meeting = Meeting(
            phase.number,
            invited.attackers,
            {*invited.clients},
            {} if leak else None,
            invited.script,
        )
        notes = {client: self._note(client, invited) for client in invited.attackers}
        opening = self.federation.open_idle if is_idle else self.federation.open
        plan = Plan(invited.clients, notes, invited.admit)
        return opening(phase.number, plan, phase.broadcast, self.shelves)

    def end_round(self, phase: Phase, round: Round) -> Scored:
        """Defend, step, evaluate, record and checkpoint."""
        federation, number, admitted = self.federation, phase.number, round.admit()
        aggregate = partial(federation.aggregate, admitted)
        defended = self.defend(number, round.invitations, aggregate, phase.defense_s)
        federation.commit(round, admitted, defended.step)
        handovers, lasting = self.shelves.adjourn()
        self.shelves.keep(lasting)
        measured = self.recorder.measure(
            round, set(phase.invited.attackers), handovers, self._background, phase.waited_s
        )
        records = self.planner.records(number, measured)
        self.memory.after_round(number, phase.broadcast, records)
        return self.conclude(defended, records, self.state())

    def defend(
        self,
        number: int,
        invitations: Sequence[Invitation],
        aggregate: Callable[[int | None], Step],
        earlier_s: float,
    ) -> Defended:
        """`aggregate` is given the number of admitted attackers, if an oracle asks for it."""
        parts = self.parts
        malicious = [] if parts.experiment.attack.control else [i for i in invitations if i.note]
        truth = sum(i.outcome == "accepted" for i in malicious) if parts.pipeline.oracles else None
        with blamed_on(f"round {number}: the defense"):
            step, seconds = self._timed(lambda: aggregate(truth))
            special = parts.pipeline.predictor(step.vector)
        honest = {i for i in invitations if i.claims}.difference(malicious)
        untrainable = bool(honest) and all(i.reason == NOT_FINITE for i in honest)
        return Defended(number, step, earlier_s + seconds, special, untrainable)

    def conclude(self, defended: Defended, records: RoundRecords, state: State | None) -> Scored:
        """Evaluate, record and checkpoint. `state` is what `state` gave after the step."""
        experiment, number, step = self.parts.experiment, defended.number, defended.step
        with blamed_on(f"round {number}: the evaluation"):
            metrics, diverged = self._evaluator.evaluate(
                number, step.vector, defended.special, defended.untrainable
            )
        scores = {**metrics, "diverged": diverged}
        self.recorder.write(number, records, step, defended.defense_s, scores)
        if state and (every := experiment.checkpoint_every):
            state["observer"] |= {
                "logs": self._records.lengths(),
                "elapsed_s": self.recorder.elapsed_s,
                "constants": self.parts.model.constants(),
            }
            self._unsaved = state
            if self.finished or (number % every == 0 and time.monotonic() >= self._next_save):
                self.save_last_round()
        return Scored(metrics, defended.defense_s)

    def state(self, **more: State) -> State | None:
        """A checkpoint of the last step, but for its records. None if none is wanted."""
        if not self.parts.experiment.checkpoint_every:
            return None
        beside = {
            "schedule": dict(self.schedule),
            "coalition": self.shelves.lasting,
            "handler": self.memory.state(),
        }
        return {**self.federation.state(), "observer": beside | more}

    def save_last_round(self) -> None:
        """Checkpoint the last whole round, if that is still owed."""
        if state := self._unsaved:
            self._records.sync()
            self._records.checkpoint.save(state)
            self._unsaved, self._next_save = None, time.monotonic() + self._save_gap_s

    def write_results(self, reporter: Reporter | None) -> None:
        vector = self.federation.vector
        with blamed_on("the defense"):
            predict = self._evaluator.predictor(vector, self.parts.pipeline.predictor(vector))
        write_results(self.parts, self._records, predict, self.shelves.recall, reporter)

    def _note(self, client: int, invited: Invited) -> bytes:
        note = AttackerNote(
            members=tuple(invited.attackers),
            lasting=self.shelves.digests,
            history=self.memory.history(client),
            prepared_from=self.memory.prepared_from(client),
            busy_s=self.memory.busy_s(client),
            cuts=None if invited.cuts is None else invited.cuts[client],
        )
        return note.model_dump_json().encode()

    def _release_background(self) -> None:
        carried, (states, lasting) = self.federation.carried, self.memory.release()
        for client, prepared in states.items():
            carried.commit(client, with_prepared(carried.states.get(client, b""), prepared))
        self.shelves.keep(lasting)

    def _restore(self, state: State) -> None:
        if state:
            self.federation.restore(state)
        self.restored = beside = state.get("observer", {})
        self._records.rewind(beside.get("logs", {}))
        self.recorder.elapsed_s = beside.get("elapsed_s", 0.0)
        self.schedule: State = beside.get("schedule", {})
        self.shelves.keep(beside.get("coalition", {}))
        self.memory.restore(beside.get("handler", {}))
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
