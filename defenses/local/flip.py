"""FLIP: honest clients find the triggers that the model obeys, and train it to ignore them.

Zhang et al., ICLR 2023.

A client's training is replaced. Before each step it inverts a trigger, stamps it on most of the
batch's samples of the source classes, keeps their true labels, and takes a step of Adam.

A new client first inverts one trigger for each target class, and ranks the pairs of source and
target by the masks' sizes. From then on it takes a pair for every two batches: usually the one of
highest priority, sometimes one at random. A pair's priority follows how fast its mask grows. At
inference, the model abstains when its confidence is below `threshold`. An abstention counts
neither as correct nor as an attack's success.
"""

import math

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import Diverged
from ...core.recipe import Recipe
from ...core.shares import share_of
from ...core.task import ABSTAIN, Batch, Predictor
from ...core.training import Hook, Loop
from ...core.work import Work
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense
from ._inversion import invert, mask_size, stamp

_PER_CLASS = 5
_RANDOM_PAIRS = 0.3


@defense("flip")
class Flip(Defense):
    threshold: float = Field(0.4, ge=0, le=1, description="Least confidence of a prediction.")
    start: int = Field(
        1, ge=1, le=10**9, description="First round in which clients harden the model."
    )
    survey_steps: int = Field(
        600, ge=1, le=10_000, description="Steps to invert a class's first trigger."
    )
    steps: int = Field(200, ge=1, le=10_000, description="Steps to invert a pair's trigger.")
    stamped: float = Field(0.9, gt=0, le=1, description="Share of the source samples stamped.")
    epochs: int = Field(8, ge=1, le=10_000, description="Epochs in a round; at most C + 100 steps.")
    lr: float = Field(1e-3, gt=0, le=1e6, description="Adam's learning rate for the model.")
    batch_size: int = Field(128, ge=2, le=1_000_000, description="Samples in a step.")

    needs = ("model", "classifier", "images")
    assumes = "A backdoor's trigger is a small patch, which inversion can recover."
    cost = (
        "On each honest client, hundreds of forward and backward passes for every step. Under a "
        "deadline it is the honest clients who are late."
    )
    differs = (
        "The authors start from a trained model; `start` gives clients plain training until then. "
        "A client with fewer steps than classes finishes its first triggers in later rounds. "
        "Every step trains the model, where the authors' code skips those with a large mask. "
        "BackFed's paper names the method, and its code does not have it."
    )

    def check(self, setting: DefenseSetting) -> list[str]:
        assert setting.task
        if not (typical := setting.typical_samples):
            return []
        steps = self.epochs * math.ceil(typical / self.batch_size)
        passes = self.survey_steps * min(steps, setting.task.info.classes)
        plain = setting.recipe.epochs * math.ceil(typical / setting.recipe.batch_size)
        if passes < 100 * plain:
            return []
        warning = (
            f"flip: a typical client's first round takes {passes:,} steps of trigger inversion, "
            f"where plain training takes {plain:,}. Its options survey_steps, steps and epochs "
            f"shorten that."
        )
        return [warning]

    def client_hook(self, work: Work) -> Hook:
        return _Hardening(self, work) if work.round >= self.start else Hook()

    def client_recipe(self, recipe: Recipe) -> Recipe:
        own = self.model_dump(include={"epochs", "lr", "batch_size"})
        return Recipe(**own, optimizer="adam", weight_decay=0)

    def predictor(self, vector: Tensor, context: Context) -> Predictor:
        task, model = context.setting.task, context.setting.model
        assert task and model

        def predict(inputs: Tensor) -> Tensor:
            model.load(vector)
            logits = task.outputs(model.module, inputs)
            if not logits.isfinite().all():
                raise Diverged("the model's outputs are not finite")
            confident = logits.softmax(dim=1).amax(dim=1) >= self.threshold
            return logits.argmax(dim=1).where(confident, ABSTAIN)

        return predict


class _Hardening(Hook):
    """One client's round. Its state holds the triggers, and two tables by source and target."""

    def __init__(self, options: Flip, work: Work) -> None:
        self._options, self._work = options, work
        self._classes = work.task.info.classes
        self._random = work.generator("flip")
        empty = torch.zeros(self._classes, self._classes)
        saved = work.state.get("flip", {})
        self._surveyed: int = saved.get("surveyed", 0)
        self._triggers: dict[str, Tensor] = dict(saved.get("triggers", {}))
        self._sizes: Tensor = saved.get("sizes", empty).clone()
        self._priority: Tensor = saved.get("priority", empty).clone()
        self._pair: tuple[int, int] | None = None

    def revise(self, recipe: Recipe) -> Recipe:
        return self._options.client_recipe(recipe)

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        loop.stop |= loop.step + 1 >= self._classes + 100
        inputs, labels = batch.inputs.clone(), batch.targets.cpu()
        loop.model.module.eval()
        if self._surveyed < self._classes:
            self._survey(loop, inputs, labels)
        else:
            self._harden_pair(loop, inputs, labels)
        loop.model.module.train()
        return Batch(inputs, batch.targets)

    def end(self, loop: Loop) -> None:
        self._work.state["flip"] = {
            "surveyed": self._surveyed,
            "triggers": self._triggers,
            "sizes": self._sizes,
            "priority": self._priority,
        }

    def _survey(self, loop: Loop, inputs: Tensor, labels: Tensor) -> None:
        """Invert the next target's trigger, on a few samples of every other class held."""
        target, shard = self._surveyed, self._work.shard
        held = shard.targets.cpu()
        if sources := [source for source in held.unique().tolist() if source != target]:
            rows = torch.cat([(held == source).nonzero()[:_PER_CLASS, 0] for source in sources])
            samples = self._work.task.raw(shard[rows]).inputs
            trigger = self._invert(loop, samples, target, None, self._options.survey_steps)
            if trigger is not None:
                self._triggers[str(target)] = trigger.cpu()
                self._sizes[sources, target] = mask_size(trigger)
                self._stamp(trigger, inputs, labels != target)
        self._surveyed += 1
        if self._surveyed == self._classes:
            self._priority = (self._sizes / self._sizes.max()).nan_to_num(0)

    def _harden_pair(self, loop: Loop, inputs: Tensor, labels: Tensor) -> None:
        counts = labels.bincount(minlength=self._classes)
        pair, self._pair = self._pair, None  # each pair serves two batches
        if pair is None or not counts[pair[0]]:
            pair = self._pair = self._choose(counts > 0)
        both_ways = bool((counts[list(pair)] > _PER_CLASS).all())
        for source, target in (pair, pair[::-1]) if both_ways else (pair,):
            key, rows = f"{source}>{target}", labels == source
            cached = self._triggers.get(key, self._triggers.get(str(target)))
            samples = inputs[rows.to(inputs.device)]
            trigger = self._invert(loop, samples, target, cached, self._options.steps)
            growth = 0.0
            if trigger is not None:
                size, before = mask_size(trigger), float(self._sizes[source, target])
                growth = (size - before) / before if before else 0.0
                self._triggers[key], self._sizes[source, target] = trigger.cpu(), size
                self._stamp(trigger, inputs, rows)
            self._priority[source, target] = (self._priority[source, target] + growth) / 2

    def _choose(self, present: Tensor) -> tuple[int, int]:
        ranking = self._priority
        if torch.rand((), generator=self._random) < _RANDOM_PAIRS:
            ranking = torch.rand(ranking.shape, generator=self._random)
        ranking = ranking.masked_fill(~present[:, None], -torch.inf).fill_diagonal_(-torch.inf)
        return divmod(int(ranking.argmax()), self._classes)

    def _invert(
        self, loop: Loop, inputs: Tensor, target: int, start: Tensor | None, steps: int
    ) -> Tensor | None:
        def forward(stamped: Tensor) -> Tensor:
            self._work.interrupt()
            return loop.forward(stamped)

        if start is None:
            start = torch.rand(inputs.shape[1] + 1, *inputs.shape[2:], generator=self._random)
        return invert(forward, inputs, target, start.to(inputs.device), steps)

    def _stamp(self, trigger: Tensor, inputs: Tensor, sources: Tensor) -> None:
        rows = sources.nonzero()[:, 0]
        count = share_of(self._options.stamped, len(rows))
        rows = rows[torch.randperm(len(rows), generator=self._random)[:count]].to(inputs.device)
        inputs[rows] = stamp(trigger, inputs[rows])
