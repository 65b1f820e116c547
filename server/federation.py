"""The round loop: sample, broadcast, admit, defend, step, record, checkpoint."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..core.errors import RunError
from ..core.layout import Layout
from ..core.packing import State
from ..core.seeds import numpy_generator
from ..core.updates import Updates
from ..defenses.engine import Engine, Step
from ..proto import chunks
from ..proto import federation_pb2 as pb
from .admission import Admission, Calibration
from .carried import CarriedStates
from .checkpoint import Checkpoint
from .dispatch import Dispatcher
from .enrolment import wait_for_any
from .hub import Hub
from .invitation import Invitation
from .observer import Observer, RoundResult
from .round import Round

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
        engine: Engine,
        hub: Hub,
        observer: Observer,
        checkpoint: Checkpoint,
    ) -> None:
        self.round, self.vector = 0, vector
        self._schedule, self._layout, self._engine = schedule, layout, engine
        self._hub, self._observer, self._checkpoint = hub, observer, checkpoint
        self._calibration = Calibration()
        self._matrix = torch.empty(schedule.per_round, layout.size, pin_memory=vector.is_cuda)
        self._thread = ThreadPoolExecutor(1, "defense")
        self._unsaved: State | None = None

    def restore(self, state: State) -> None:
        self.round, self.vector = state["round"], state["model"].to(self.vector.device)
        self._engine.restore(state["defense"])
        self._hub.carried = CarriedStates(state["carried"])
        self._calibration = Calibration(**state["calibration"])

    def save_last_round(self) -> None:
        """Checkpoint the last whole round, if that is still owed. Call it once `run` has ended."""
        if state := self._unsaved:
            self._observer.sync()
            self._checkpoint.save(state)
            self._unsaved = None

    async def run(self) -> None:
        schedule, futile = self._schedule, 0
        self._hub.metrics.round.set(self.round)
        self._hub.metrics.planned.set(schedule.rounds)
        try:
            while self.round < schedule.rounds:
                await wait_for_any(self._hub.roster, schedule.join_timeout)
                result = await self._play(self.round + 1)
                lost = [i for i in result.invitations if i.outcome == "lost"]
                futile = futile + 1 if lost and len(lost) == len(result.invitations) else 0
                if futile == _FUTILE_ROUNDS:
                    raise RunError(
                        f"every client was lost in {futile} rounds running: {lost[0].reason}"
                    )
                await self._off_loop(self._commit, result)
        finally:
            self._thread.shutdown()

    async def _play(self, number: int) -> RoundResult:
        schedule, hub = self._schedule, self._hub
        invitations = self._invite(number)
        rule = self._calibration.rule(schedule.admission, len(invitations))
        broadcast, template, before_s = await self._off_loop(self._broadcast, number)
        hub.round = round = Round(
            invitations,
            self._matrix,
            broadcast,
            rule,
            schedule.admission,
            hub.roster,
            self._observer,
        )
        del broadcast  # the round frees the chunks as soon as it is done with them
        dispatcher = Dispatcher(
            round,
            template,
            hub.roster,
            hub.carried,
            dedicated=hub.roster.size == schedule.population,
            may_queue=not schedule.admission.timed,
        )
        order = numpy_generator(schedule.seed, "dispatch", number).permutation(len(invitations))
        await dispatcher.run([invitations[index] for index in order])
        admitted = await round.finish()
        hub.round = None
        if rule.calibrating:
            self._calibration.add_round([i.latency_s for i in admitted if i.latency_s])
        step, defense_s = await self._off_loop(self._timed, lambda: self._defend(admitted))
        predictor = await self._off_loop(self._engine.predictor, step.vector)
        return RoundResult(
            number, rule, round.duration_s, before_s + defense_s, invitations, step, predictor
        )

    def _invite(self, number: int) -> list[Invitation]:
        schedule = self._schedule
        eligible = [c for c in range(schedule.population) if c not in self._engine.banned]
        if not eligible:
            raise RunError(f"the defense has banned every client before round {number}.")
        draw = numpy_generator(schedule.seed, "sample", number)
        sampled = draw.choice(eligible, min(schedule.per_round, len(eligible)), replace=False)
        plan = self._observer.plan(number, sorted(sampled.tolist()), eligible)
        return [
            Invitation(number, client, row, plan.notes.get(client, b""))
            for row, client in enumerate(sorted(plan.clients))
        ]

    def _broadcast(self, number: int) -> tuple[list[bytes], pb.Task, float]:
        (vector, extras), seconds = self._timed(lambda: self._engine.broadcast(number, self.vector))
        parts = [part.detach().float().reshape(-1).cpu() for part in (vector, *extras.values())]
        if not all(part.isfinite().all() for part in parts):
            raise RunError(
                f"the defense made round {number}'s broadcast non-finite, so it was not sent."
            )
        template = pb.Task(
            round=number,
            values=len(vector),
            extras=[pb.Extra(name=name, values=part.numel()) for name, part in extras.items()],
        )
        return [c for part in parts for c in chunks.encode(part.numpy().data)], template, seconds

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
        truth = self._observer.true_attackers(clients) if self._engine.oracles else None
        step = self._engine.step(updates, truth)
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
                self._hub.carried.commit(invitation.client, invitation.state)
        self._hub.metrics.observe(result, self._observer.record(result))
        if every := self._schedule.checkpoint_every:
            # It shares its tensors, which later rounds replace and never write into.
            self._unsaved = {
                "round": self.round,
                "model": self.vector,
                "defense": self._engine.state(),
                "carried": dict(self._hub.carried.states),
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
