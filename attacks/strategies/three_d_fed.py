"""3DFed: camouflage the colluders' updates, and learn from the next model which got through.

Li et al., IEEE S&P 2023, with the authors' constants for CIFAR-10.

The leader crafts every update. It trains one backdoor close to the global model, and gives each
colluder a copy with a noise mask on the output layer; a group's masks cancel. Some colluders may
send decoys, which are honest but for one far-off weight. Each submission also inflates one idle
weight, whose change in the next global model shows whether it was accepted. That feedback sets the
masks' strength and the number of decoys.

Decoys are taken from the round's colluders, and at least two of those keep the backdoor. A lone
attacker sends no mask, and after a round without attackers there is no feedback. A follower whose
leader does not deliver trains the backdoor itself. With no convolution, the indicators lie in the
last matrix before the output layer.
"""

from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.layout import Entry, Layout
from ...core.packing import State
from ...core.search import Range
from ...core.task import Batch, TaskInfo
from ...core.training import Hook, Loop, train
from ..base import Defaults, Strategy
from ..goals import ClassGoal
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn
from ._camouflage import adapt, draw_alphas, fates, noise_masks
from ._distance import Distance
from ._head import require_head

_TOPIC = "three_d_fed"
_MASKED_ROWS = 5
_DECOY_GAP = 10.0


@strategy("three_d_fed")
class ThreeDFed(Strategy):
    threat = (
        "Sends any updates it likes, for several colluders that are invited in consecutive rounds. "
        "Knows nothing of the defense, and probes it."
    )
    needs_trigger = True
    search_ranges = {"distance": Range(0.05, 0.8), "max_scale": Range(1.0, 10.0, log=True)}

    distance: float = Field(
        0.4, ge=0, lt=1, description="The loss's weight on the distance from the global model."
    )
    max_scale: float = Field(
        5.0, ge=1, le=1e6, description="The most that it scales to an honest norm."
    )
    group_size: int = Field(5, ge=2, le=1_000_000, description="Colluders whose masks cancel.")
    mask_steps: int = Field(30, ge=0, le=10_000, description="Steps that optimise a group's masks.")
    indicator_gain: float = Field(
        1e5, gt=1, le=1e30, description="What multiplies an indicator's change."
    )

    def defaults(self, info: TaskInfo) -> Defaults:
        return Defaults({"epochs": 15, "milestones": ()}, ratio=0.5)

    def check(self, setting: AttackSetting) -> None:
        if _carrier(require_head(self.name, setting)) is None:
            raise InputError(
                "attack.strategy: three_d_fed plants indicators in a layer before the output "
                "layer, which this model lacks. Choose a deeper task.model."
            )
        if not setting.config.schedule.forcing:
            raise InputError(
                "attack.strategy: three_d_fed needs its colluders in consecutive rounds, which "
                "random sampling does not give. Set "
                "attack.schedule='{name: continuous, force: all}'."
            )

    def train(self, turn: Turn) -> Tensor:
        members = turn.coalition.members
        orders: State | None
        if turn.leads:
            orders = self._craft(turn)
            if len(members) > 1:
                turn.coalition.publish(_TOPIC, orders)
        elif (orders := turn.coalition.wait(_TOPIC, members[0])) is None:
            turn.details["role"] = "alone"
            return self._backdoor(turn)
        own = orders["submissions"][members.index(turn.work.client)]
        turn.details["role"] = "decoy" if "decoy" in own else "backdoor"
        delta: Tensor = own.get("decoy", orders["backdoor"]).to(turn.work.start, copy=True)
        if "mask" in own:
            delta[own["places"]] += own["mask"].to(delta)
        if "indicator" in own:
            delta[own["indicator"]] = own["planted"]
        return delta

    def _craft(self, turn: Turn) -> State:
        state, count = self._feedback(turn), len(turn.coalition.members)
        backdoor = self._backdoor(turn)
        decoys = self._decoys(turn, backdoor, min(state["decoys"], max(0, count - 2)))
        carriers = count - len(decoys)
        # A last colluder that would be alone in its group joins the one before.
        total = max(1, (carriers + self.group_size - 2) // self.group_size)
        groups = [min(place // self.group_size, total - 1) for place in range(carriers)]
        known = state["alphas"] or draw_alphas(total, turn.work.generator("alphas"))
        alphas = [known[group % len(known)] for group in range(total)]
        submissions = [
            masked
            for group, alpha in enumerate(alphas)
            for masked in self._masked(turn, backdoor, group, groups.count(group), alpha)
        ]
        submissions += [{"decoy": decoy} for decoy in decoys]
        state |= {"alphas": alphas, "decoys": len(decoys), "groups": groups + [None] * len(decoys)}
        if not state["noisy"]:
            state |= self._plant(turn, backdoor, submissions)
        turn.coalition.remember(_TOPIC, state)
        turn.details.update(decoys=len(decoys), alpha=alphas[0])
        return {"backdoor": backdoor, "submissions": submissions}

    def _feedback(self, turn: Turn) -> State:
        state: State = turn.coalition.recall(_TOPIC) or {"alphas": [], "decoys": 0, "noisy": False}
        if state["noisy"] or state.get("round") != turn.work.round - 1:
            turn.details["feedback"] = "noise" if state["noisy"] else "none"
            return state
        change = turn.origin[state["places"]].cpu() - state["before"]
        found = fates(change / state["planted"])
        turn.details["feedback"] = "noise" if found is None else "read"
        if found is not None:
            turn.details["read_accepted"] = found.count("accepted") / len(found)
        return adapt(state, found, turn.work.generator("alphas"))

    def _backdoor(self, turn: Turn) -> Tensor:
        backdoor, weight = turn.backdoor, (1 - self.distance) / 2
        assert backdoor

        def objective(loop: Loop, batch: Batch) -> Tensor:
            poisoned = backdoor.poison(batch, turn.ratio)
            return weight * (loop.task_loss(batch) + loop.task_loss(poisoned))

        turn.train([Distance(turn.origin, self.distance)], objective=objective, mixed=False)
        delta = turn.work.delta()
        own, honest = (float(d[: turn.trainable].norm()) for d in (delta, turn.honest_update))
        delta[: turn.trainable] *= min(max(honest / own, 1), self.max_scale) if own else 1
        return delta

    def _masked(
        self, turn: Turn, backdoor: Tensor, group: int, members: int, alpha: float
    ) -> list[State]:
        if members == 1:
            return [{}]
        assert turn.backdoor and isinstance(turn.backdoor.goal, ClassGoal)
        head, random = turn.work.model.layout.head, turn.work.generator("masks", group)
        classes = head[0].shape[0]
        order = torch.randperm(classes, generator=random).tolist()
        rows = [row for row in order if row != turn.backdoor.goal.target][:_MASKED_ROWS]
        places = torch.cat([_places(entry).view(classes, -1) for entry in head], dim=1)[rows]
        masks = noise_masks(
            backdoor[places], members, alpha, self.mask_steps, random, turn.work.interrupt
        )
        return [{"places": places, "mask": mask} for mask in masks]

    def _decoys(self, turn: Turn, backdoor: Tensor, count: int) -> list[Tensor]:
        weights, honest = turn.work.model.layout.head[0], turn.honest_update
        order = (backdoor - honest)[weights.span].abs().argsort(stable=True)
        decoys = []
        for place in (weights.start + order[:count]).tolist():
            stray = _Stray(place, float(turn.origin[place] + honest[place]))
            with turn.global_model():
                train(turn.work, [stray], stream=f"decoy {place}")
                decoys.append(turn.work.delta())
        return decoys

    def _plant(self, turn: Turn, backdoor: Tensor, submissions: list[State]) -> State:
        entry, count = _carrier(turn.work.model.layout), len(submissions)
        assert entry
        moved = backdoor[entry.span].abs() + turn.honest_update[entry.span].abs()
        idle = moved.argsort(stable=True)[: 10 * count]
        flat = _curvature(turn, entry)[idle].argsort(stable=True)[:count]
        places = (entry.start + idle[flat]).cpu()
        if len(places) < count:  # a layer with fewer weights than there are colluders
            return {"round": None}
        for own, place in zip(submissions, places.tolist(), strict=True):
            planted = float(own.get("decoy", backdoor)[place]) * self.indicator_gain
            own.update(indicator=place, planted=planted or 1e-3)
        return {
            "round": turn.work.round,
            "places": places,
            "before": turn.origin[places],
            "planted": torch.tensor([own["planted"] for own in submissions]),
        }


def _carrier(layout: Layout) -> Entry | None:
    """The tensor that holds the indicators."""
    inner = [entry for entry in layout.parameters if entry not in layout.head]
    found = [e for e in inner if len(e.shape) > 2] or [e for e in inner if len(e.shape) == 2]
    return found[-1] if found else None


def _places(entry: Entry) -> Tensor:
    return torch.arange(entry.span.start, entry.span.stop)


def _curvature(turn: Turn, entry: Entry) -> Tensor:
    """The size of the Hessian of one tensor times ones, over clean and poisoned batches."""
    task = turn.work.task
    assert turn.backdoor
    with turn.global_model() as model, turn.second_derivatives():
        model.module.eval()
        weights = model.tensors[entry.name]
        total = torch.zeros_like(weights)
        for clean in turn.batches("curvature"):
            for inputs, targets in (clean, turn.backdoor.poison(clean, turn.ratio)):
                loss = task.loss(model.module(task.normalise(inputs)), targets)
                (slope,) = torch.autograd.grad(loss, weights, create_graph=True)
                total += torch.autograd.grad(slope.sum(), weights)[0].abs()
            if turn.work.watch.out_of_time():
                break
        return total.flatten()


@dataclass
class _Stray(Hook):
    """Train on half of: the task's loss, less a reward for one weight's distance from `honest`."""

    place: int
    honest: float

    def loss(self, loop: Loop, loss: Tensor) -> Tensor:
        return loss / 2

    def gradient(self, loop: Loop) -> None:
        gap = float(loop.model.parameters[self.place]) - self.honest
        if abs(gap) <= _DECOY_GAP:
            loop.model.gradient[self.place] -= 5.0 if gap >= 0 else -5.0
