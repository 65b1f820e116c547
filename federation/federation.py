"""The server's half of the algorithm: sample, broadcast, admit, aggregate, commit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from ..core.columns import empty
from ..core.errors import RunError
from ..core.finite import is_finite
from ..core.packing import State
from ..core.seeds import numpy_generator
from ..core.updates import Updates
from ..defenses.pipeline import DefensePipeline, Step
from ..defenses.staleness import Staleness
from .admission import Admission, Calibration, Rule
from .asynchronous import Asynchronous
from .buffer import FullBuffer
from .carried import CarriedStates
from .invitation import Invitation
from .plan import Broadcast, Plan, Sampled
from .presence import Presence
from .round import Draw, Round, RoundListener, Terms


@dataclass(frozen=True)
class Sampling:
    """Under `poisson` each client is invited independently, and `per_round` is the mean count."""

    seed: int
    population: int
    per_round: int
    poisson: bool = False


class Federation:
    """Attributes:
    round: The last round committed.
    vector: The global model, on the server's device.
    """

    def __init__(
        self,
        sampling: Sampling,
        admission: Admission,
        vector: Tensor,
        pipeline: DefensePipeline,
        presence: Presence | None = None,
    ) -> None:
        self.round, self.vector, self.carried = 0, vector, CarriedStates()
        self._sampling, self._admission, self._pipeline = sampling, admission, pipeline
        self._calibration, self._quorum = Calibration(), admission.fewest(sampling.per_round)
        self.presence, self._opens_at = presence, 0.0
        self._matrix = self._allocate(sampling.per_round)

    def sample(self, number: int, now: float = 0.0) -> Sampled:
        """The draw ignores who is connected, but not which emulated devices are away at `now`."""
        sampling, banned = self._sampling, self._pipeline.banned
        everyone = range(sampling.population)
        eligible = [client for client in everyone if client not in banned] if banned else everyone
        if not eligible:
            raise RunError(f"the defense has banned every client before round {number}.")
        waited_s = 0.0
        if presence := self.presence:
            start = max(now, self._opens_at)
            self._opens_at = presence.wait_for(self._quorum or 1, eligible, start)
            eligible = [c for c in np.flatnonzero(presence.present).tolist() if c not in banned]
            waited_s = self._opens_at - now
        draw = numpy_generator(sampling.seed, "sample", number)
        if sampling.poisson:
            drawn = draw.random(sampling.population) < sampling.per_round / sampling.population
            if presence:
                drawn &= presence.present
            clients = [c for c in np.flatnonzero(drawn).tolist() if c not in banned]
            return Sampled(clients, eligible, waited_s)
        places = draw.choice(len(eligible), min(sampling.per_round, len(eligible)), replace=False)
        return Sampled(sorted(eligible[place] for place in places.tolist()), eligible, waited_s)

    def broadcast(self, number: int) -> Broadcast:
        vector, extras = self._pipeline.broadcast(number, self.vector)
        if not all(is_finite(part.float()) for part in (vector, *extras.values())):
            raise RunError(
                f"the defense made round {number}'s broadcast non-finite, so it was not sent."
            )
        return Broadcast(vector, extras)

    def open(self, number: int, plan: Plan, broadcast: Broadcast, listener: RoundListener) -> Round:
        admission, ruled = self._admission, plan.admit is None
        rule = self._calibration.rule(admission, len(plan.clients), number) if ruled else Rule()
        terms = Terms(
            rule,
            race=ruled and (admission.timed or self.presence is not None),
            timeout=admission.timeout,
            stragglers_finish=admission.stragglers == "finish",
            draw=_draw(plan, rule, self._sampling.seed, number),
            quorum=self._quorum,
        )
        if len(plan.clients) > len(self._matrix):
            self._matrix = self._allocate(len(plan.clients))
        order = self._invite(number, plan)
        if ruled and self.presence:
            for invitation in order:
                invitation.stays_s = self.presence.stays_s(invitation.client, self._opens_at)
        return Round(number, order, broadcast, self._matrix, terms, listener)

    def open_idle(
        self, number: int, plan: Plan, broadcast: Broadcast, listener: RoundListener
    ) -> Round:
        """Work on an earlier broadcast, ahead of a round and off its clock."""
        no_updates, terms = torch.empty(len(plan.clients), 0), Terms(Rule(), idle=True)
        return Round(number, self._invite(number, plan), broadcast, no_updates, terms, listener)

    def aggregate(
        self,
        admitted: Sequence[Invitation],
        true_attackers: int | None = None,
        staleness: Staleness | None = None,
    ) -> Step:
        """Run the defenses on what `Round.admit` gave. Only an oracle is told the attackers."""
        if len(admitted) < self._quorum:
            return self._pipeline.abandon()
        rows, trainable = self._matrix[: len(admitted)], self._pipeline.setting.layout.trainable
        claims = [invitation.claims for invitation in admitted if invitation.claims]
        updates = Updates(
            rows[:, :trainable],
            [invitation.client for invitation in admitted],
            buffers=rows[:, trainable:],
            num_examples=[claim.num_examples for claim in claims],
            steps=[claim.steps for claim in claims],
            device=self.vector.device,
        )
        step = self._pipeline.step(updates, true_attackers, staleness)
        for invitation in admitted:
            invitation.scores = step.scores.get(invitation.client, {})
            if not step.kept[invitation.client]:
                invitation.outcome = "filtered"
                invitation.reason = step.reasons.get(invitation.client)
        return step

    def commit(self, round: Round, admitted: Sequence[Invitation], step: Step) -> None:
        if round.terms.rule.calibrating:
            self._calibration.add_round([i.latency_s for i in admitted if i.latency_s])
        self._advance(round.number, admitted, step)

    def step_on(
        self, batch: FullBuffer, rule: Asynchronous, true_attackers: int | None = None
    ) -> Step:
        """Aggregate and commit what `Buffer.take` gave."""
        admitted = [arrival.invitation for arrival in batch.arrivals]
        if len(admitted) > len(self._matrix):
            self._matrix = self._allocate(len(admitted))
        for row, arrival in enumerate(batch.arrivals):
            self._matrix[row] = arrival.row
        staleness = Staleness(
            {arrival.invitation.client: arrival.base for arrival in batch.arrivals},
            {i.client: rule.weight_of(batch.number - i.round) for i in admitted},
            normalise=rule.divide == "weights",
            mixes_models=rule.name == "fedasync",
        )
        step = self.aggregate(admitted, true_attackers, staleness)
        for invitation in admitted:
            if staleness.applied and invitation.outcome == "accepted":
                invitation.weight = staleness.applied[invitation.client]
        self._advance(batch.number, admitted, step)
        return step

    def state(self) -> State:
        """It shares its tensors, which later rounds replace and never write into."""
        return {
            "round": self.round,
            "model": self.vector,
            "defense": self._pipeline.state(),
            "carried": dict(self.carried.states),
            "calibration": asdict(self._calibration),
        }

    def restore(self, state: State) -> None:
        self.round, self.vector = state["round"], state["model"].to(self.vector.device)
        self._pipeline.restore(state["defense"])
        self.carried = CarriedStates(state["carried"])
        self._calibration = Calibration(**state["calibration"])

    def _advance(self, number: int, admitted: Sequence[Invitation], step: Step) -> None:
        self.round, self.vector = number, step.vector
        rows = self._matrix[: len(admitted), : self._pipeline.setting.layout.trainable]
        norms = torch.linalg.vector_norm(rows, dim=1).tolist()
        for invitation, norm in zip(admitted, norms, strict=True):
            invitation.norm = norm
            if invitation.outcome == "accepted" and invitation.state and not step.discarded:
                self.carried.commit(invitation.client, invitation.state)

    def _invite(self, number: int, plan: Plan) -> list[Invitation]:
        """Shuffled, so that the order of sending favours no client."""
        clients = sorted(plan.clients)
        order = numpy_generator(self._sampling.seed, "dispatch", number).permutation(len(clients))
        return [
            Invitation(number, clients[row], row, plan.notes.get(clients[row], b""))
            for row in order.tolist()
        ]

    def _allocate(self, rows: int) -> Tensor:
        if self.vector.is_cuda:
            return torch.empty(rows, len(self.vector), pin_memory=True)
        return empty(rows * len(self.vector), torch.device("cpu")).view(rows, -1)


def _draw(plan: Plan, rule: Rule, seed: int, number: int) -> Draw:
    """Tickets are drawn for all who were invited, so that one's absence moves no other's."""
    if plan.admit is not None:
        admit = set(plan.admit)
        return lambda on_time: [i for i in on_time if i.client in admit]
    if rule.lottery is None:
        return list
    tickets = numpy_generator(seed, "lottery", number).permutation(len(plan.clients))
    return lambda on_time: sorted(on_time, key=lambda i: tickets[i.row])[: rule.lottery]
