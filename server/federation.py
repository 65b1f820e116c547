"""The round loop: sample, broadcast, admit, defend, step, record, checkpoint."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..core import process
from ..core.columns import empty
from ..core.errors import RunError
from ..core.layout import Layout
from ..core.packing import State
from ..core.seeds import numpy_generator
from ..core.task import Predictor
from ..core.updates import Updates
from ..defenses.pipeline import DefensePipeline, Step, is_finite
from ..federation.admission import Admission, Calibration, Rule
from ..federation.carried import CarriedStates
from ..federation.invitation import Invitation
from ..proto import chunks
from ..proto import federation_pb2 as pb
from .checkpoint import Checkpoint
from .dispatch import Dispatcher
from .enrolment import wait_for_any
from .observer import Broadcast, IdlePhase, Observer, Plan, RoundResult
from .round import Draw, Round
from .shared_state import SharedState

T = TypeVar("T")

_FUTILE_ROUNDS = 3


@dataclass(frozen=True)
class Schedule:
    seed: int
    rounds: int
    population: int
    per_round: int
    admission: Admission
    checkpoint_every: int | None
    join_timeout: float


class Federation:
    """Defenses, evaluation and checkpoints run on one thread, while no round's clock is running.

    Attributes:
        round: The last round finished.
        vector: The global model, on the server's device.
    """

    def __init__(
        self,
        schedule: Schedule,
        layout: Layout,
        vector: Tensor,
        pipeline: DefensePipeline,
        shared: SharedState,
        observer: Observer,
        checkpoint: Checkpoint,
    ) -> None:
        self.round, self.vector = 0, vector
        self._schedule, self._layout, self._pipeline = schedule, layout, pipeline
        self._shared, self._observer, self._checkpoint = shared, observer, checkpoint
        self._calibration = Calibration()
        shape = schedule.per_round, layout.size
        self._matrix = (
            torch.empty(shape, pin_memory=True)
            if vector.is_cuda
            else empty(math.prod(shape), torch.device("cpu")).view(shape)
        )
        self._thread = ThreadPoolExecutor(1, "defense")
        self._unsaved: State | None = None

    def restore(self, state: State) -> None:
        self.round, self.vector = state["round"], state["model"].to(self.vector.device)
        self._pipeline.restore(state["defense"])
        self._shared.carried = CarriedStates(state["carried"])
        self._calibration = Calibration(**state["calibration"])

    def save_last_round(self) -> None:
        """Checkpoint the last whole round, if that is still owed. Call it once `run` has ended."""
        if state := self._unsaved:
            self._observer.sync()
            self._checkpoint.save(state)
            self._unsaved = None

    async def run(self) -> None:
        schedule, futile = self._schedule, 0
        self._shared.metrics.round.set(self.round)
        self._shared.metrics.planned.set(schedule.rounds)
        try:
            while self.round < schedule.rounds:
                await wait_for_any(self._shared.roster, schedule.join_timeout)
                result = await self._play(self.round + 1)
                lost = [i for i in result.invitations if i.outcome == "lost"]
                futile = futile + 1 if lost and len(lost) == len(result.invitations) else 0
                if futile == _FUTILE_ROUNDS:
                    raise RunError(
                        f"every client was lost in {futile} rounds running: {lost[0].reason}"
                    )
                await self._off_loop(self._commit, result)
                del result  # it holds the model that was broadcast
        finally:
            self._thread.shutdown()

    async def _play(self, number: int) -> RoundResult:
        schedule, admission = self._schedule, self._schedule.admission
        sampled, eligible = self._sample(number)
        if interlude := self._observer.interlude(number, sampled, eligible):
            await self._idle(number, interlude)
        plan = self._observer.plan(number, sampled, eligible)
        ruled = plan.admit is None
        rule = self._calibration.rule(admission, len(plan.clients), number) if ruled else Rule()
        parts, before_s = await self._off_loop(
            self._timed, lambda: self._pipeline.broadcast(number, self.vector)
        )
        broadcast = Broadcast(*parts)
        round = await self._open(
            pb.Task(round=number), plan, broadcast, rule, race=ruled and admission.timed
        )
        admitted = await round.finish(_draw(plan, rule, schedule.seed, number))
        self._shared.round = None
        if rule.calibrating:
            self._calibration.add_round([i.latency_s for i in admitted if i.latency_s])

        def defend() -> tuple[Step, float, Predictor | None]:
            if self.vector.is_cpu and self.vector.nbytes > process.MAPPED_BYTES:
                process.release()  # the chunks' memory, which the next vectors cannot reuse
            step, seconds = self._timed(lambda: self._defend(admitted))
            return step, seconds, self._pipeline.predictor(step.vector)

        step, defense_s, predictor = await self._off_loop(defend)
        defense_s += before_s
        return RoundResult(
            number, rule, round.duration_s, defense_s, round.invitations, step, predictor, broadcast
        )

    async def _idle(self, number: int, interlude: IdlePhase) -> None:
        template = pb.Task(round=number, idle=True)
        round = await self._open(template, interlude.plan, interlude.broadcast, Rule(), race=False)
        for invitation in await round.finish():
            if invitation.state:
                self._shared.carried.commit(invitation.client, invitation.state)
        self._shared.round = None
        self._observer.idled(round.invitations)

    def _sample(self, number: int) -> tuple[list[int], list[int]]:
        schedule, banned = self._schedule, self._pipeline.banned
        eligible = [client for client in range(schedule.population) if client not in banned]
        if not eligible:
            raise RunError(f"the defense has banned every client before round {number}.")
        draw = numpy_generator(schedule.seed, "sample", number)
        sampled = draw.choice(eligible, min(schedule.per_round, len(eligible)), replace=False)
        return sorted(sampled.tolist()), eligible

    async def _open(
        self, template: pb.Task, plan: Plan, broadcast: Broadcast, rule: Rule, race: bool
    ) -> Round:
        """Start a round or an interlude, and return once every task has been sent."""
        schedule, shared, number = self._schedule, self._shared, template.round
        invitations = [
            Invitation(number, client, row, plan.notes.get(client, b""))
            for row, client in enumerate(sorted(plan.clients))
        ]
        shared.round = round = Round(
            invitations,
            torch.empty(len(invitations), 0) if template.idle else self._matrix,
            await self._off_loop(_encode, broadcast, template),
            rule,
            schedule.admission,
            shared.roster,
            self._observer,
        )
        dispatcher = Dispatcher(
            round,
            template,
            shared.roster,
            shared.carried,
            dedicated=shared.roster.size == schedule.population,
            may_queue=not race,
        )
        order = numpy_generator(schedule.seed, "dispatch", number).permutation(len(invitations))
        await dispatcher.run([invitations[index] for index in order])
        return round

    def _defend(self, admitted: Sequence[Invitation]) -> Step:
        rows, trainable = self._matrix[: len(admitted)], self._layout.trainable
        clients = [invitation.client for invitation in admitted]
        claims = [invitation.header for invitation in admitted if invitation.header]
        updates = Updates(
            rows[:, :trainable],
            clients,
            buffers=rows[:, trainable:],
            num_examples=[claim.num_examples for claim in claims],
            steps=[claim.steps for claim in claims],
            device=self.vector.device,
        )
        truth = self._observer.true_attackers(clients) if self._pipeline.oracles else None
        step = self._pipeline.step(updates, truth)
        for invitation in admitted:
            invitation.scores = step.scores.get(invitation.client, {})
            if not step.kept[invitation.client]:
                invitation.outcome = "filtered"
                invitation.reason = step.reasons.get(invitation.client)
        return step

    def _commit(self, result: RoundResult) -> None:
        self.round, self.vector = result.round, result.step.vector
        for invitation in result.invitations:
            if invitation.outcome == "accepted" and invitation.state and not result.step.discarded:
                self._shared.carried.commit(invitation.client, invitation.state)
        self._shared.metrics.observe(result, self._observer.record(result))
        if every := self._schedule.checkpoint_every:
            # It shares its tensors, which later rounds replace and never write into.
            self._unsaved = {
                "round": self.round,
                "model": self.vector,
                "defense": self._pipeline.state(),
                "carried": dict(self._shared.carried.states),
                "calibration": asdict(self._calibration),
                "observer": self._observer.state(),
            }
            if self.round % every == 0 or self.round == self._schedule.rounds:
                self.save_last_round()

    def _timed(self, work: Callable[[], T]) -> tuple[T, float]:
        def now() -> float:
            if self.vector.is_cuda:
                torch.cuda.synchronize(self.vector.device)
            return time.perf_counter()

        start = now()
        return work(), now() - start

    async def _off_loop(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)


def _encode(broadcast: Broadcast, template: pb.Task) -> list[bytes]:
    """The download's chunks. Their sizes go into the template."""
    vector, extras = broadcast.vector, broadcast.extras
    parts = [part.detach().float().reshape(-1).cpu() for part in (vector, *extras.values())]
    if not all(map(is_finite, parts)):
        raise RunError(
            f"the defense made round {template.round}'s broadcast non-finite, so it was not sent."
        )
    template.values = len(vector)
    template.extras.extend(pb.Extra(name=name, values=v.numel()) for name, v in extras.items())
    return [chunk for part in parts for chunk in chunks.encode(part.numpy().data)]


def _draw(plan: Plan, rule: Rule, seed: int, number: int) -> Draw:
    """Tickets are drawn for all who were invited, so that one's absence moves no other's."""
    if plan.admit is not None:
        admit = set(plan.admit)
        return lambda on_time: [i for i in on_time if i.client in admit]
    if rule.lottery is None:
        return lambda on_time: on_time
    tickets = numpy_generator(seed, "lottery", number).permutation(len(plan.clients))
    return lambda on_time: sorted(on_time, key=lambda i: tickets[i.row])[: rule.lottery]
