"""Layer-wise poisoning: poison only the few tensors that the backdoor depends on.

Zhuang et al., ICLR 2024.

On three quarters of its data the attacker trains a clean model, and from that a backdoored one. It
ranks the parameter tensors by the held-out ASR that is lost when each alone is put back, and copies
them into the clean model in that order until most of the ASR is there. Its update is poisoned on
those tensors, of which there is at least one, and honest on the rest.

A forecaster has no accuracy to train to, so its clean model gets the honest number of epochs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import Diverged
from ...core.layout import Entry, Layout
from ...core.recipe import Recipe
from ...core.search import Range
from ...core.seeds import seeded
from ...core.task import Batch, Shard
from ...core.training import Hook, Loop, train
from ...core.updates import Updates
from ..base import Strategy
from ..colluding import krum_scores, own_honest_updates
from ..poisoning import Backdoor
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import SET_UP_SHARE, Turn

_TENSORS = "layerwise"
_STAND_INS = 4  # honest updates that a local Krum compares the crafted one with


@strategy("layerwise")
class Layerwise(Strategy):
    threat = (
        "Controls its own data and training. To evade a rule it has to know the rule, and tries "
        "it on honest updates of its own."
    )
    needs_trigger = True
    search_ranges = {"share": Range(0.5, 1.0), "strength": Range(0.25, 2.0, log=True)}

    share: float | None = Field(
        None, gt=0, le=1, description="Share of the ASR to keep. If null 0.8, or 0.95 to evade."
    )
    strength: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="The poisoned update's weight on the chosen tensors. If null, 0.5 for a "
        "network of one to three convolutions and 1 for any other.",
    )
    accuracy: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Training accuracy for the clean model. If null, 0.93 on CIFAR and else 0.9.",
    )
    max_epochs: int = Field(32, ge=1, le=10_000, description="The most epochs for the clean model.")
    every: int = Field(
        1, ge=1, le=1_000_000, description="Rounds for which colluders reuse the leader's choice."
    )
    evade: Literal["krum", "multi_krum", "sign_vote"] | None = Field(
        None,
        description="Drop tensors until a local Krum would pick the update, or a local Multi-Krum "
        "would not rank it last. Against a vote on signs, negate the poisoned tensors.",
    )

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        with seeded(0):
            layout = Layout.of(setting.task.build_model())
        return {
            "share": self._share,
            "strength": self._strength(layout),
            "accuracy": self._accuracy(setting),
        }

    @property
    def _share(self) -> float:
        return self.share or (0.95 if self.evade in ("krum", "multi_krum") else 0.8)

    def _strength(self, layout: Layout) -> float:
        convolutions = sum(len(entry.shape) > 2 for entry in layout.parameters)
        return self.strength or (0.5 if 1 <= convolutions <= 3 else 1.0)

    def _accuracy(self, setting: AttackSetting) -> float | None:
        if setting.info.kind == "forecasting":
            return None
        return self.accuracy or (0.93 if setting.info.dataset.startswith("cifar") else 0.9)

    def train(self, turn: Turn) -> Tensor:
        chosen = self._chosen(turn)
        poisoned = turn.poisoned_update()
        if self.evade in ("krum", "multi_krum"):
            honest = own_honest_updates(turn, _STAND_INS)
            while len(chosen) > 1 and not self._passes(turn, poisoned, chosen, honest):
                chosen = chosen[:-1]
        turn.details["tensors"] = " ".join(entry.name for entry in chosen)[:200]
        return self._mixed(turn, poisoned, chosen)

    def _mixed(self, turn: Turn, poisoned: Tensor, chosen: Sequence[Entry]) -> Tensor:
        weight = self._strength(turn.work.model.layout)
        weights = (-1.0, 0.0) if self.evade == "sign_vote" else (weight, max(0.0, 1 - weight))
        delta = turn.honest_update.clone()
        for entry in chosen:
            delta[entry.span] = weights[0] * poisoned[entry.span] + weights[1] * delta[entry.span]
        return delta

    def _passes(
        self, turn: Turn, poisoned: Tensor, chosen: Sequence[Entry], honest: list[Tensor]
    ) -> bool:
        rows = torch.stack([self._mixed(turn, poisoned, chosen), *honest])[:, : turn.trainable]
        scores = krum_scores(Updates(rows).squared_distances, tolerance=1)
        return bool(scores[0] <= (scores[1:].min() if self.evade == "krum" else scores[1:].max()))

    def _chosen(self, turn: Turn) -> list[Entry]:
        entries = turn.work.model.layout.parameters
        kept = turn.coalition.recall(_TENSORS) if self.every > 1 else None
        if kept and turn.work.round - kept["round"] < self.every:
            return [entries[place] for place in kept["places"]]
        places = self._search(turn)
        if self.every > 1 and turn.leads:
            turn.coalition.remember(_TENSORS, {"round": turn.work.round, "places": places})
        return [entries[place] for place in places]

    def _search(self, turn: Turn) -> list[int]:
        work, backdoor = turn.work, turn.backdoor
        assert backdoor
        order = torch.randperm(len(turn.shard), generator=work.generator("held out"))
        count = len(order) // 4
        held, rest = work.task.raw(turn.shard[order[: count or 1]]), turn.shard[order[count:]]
        recipe = Recipe(lr=0.1, momentum=0.5, weight_decay=0, batch_size=turn.recipe.batch_size)
        counted = backdoor.goal.counts(held.targets)
        probes = backdoor.poison(held).inputs[counted]

        def fit(hook: Hook, epochs: int, stream: str) -> Tensor:
            long = recipe.model_copy(update={"epochs": epochs})
            train(work, [hook], recipe=long, shard=rest, stream=stream)
            return work.model.vector.clone()

        def asr(vector: Tensor) -> float:
            work.interrupt()
            work.model.load(vector)
            try:
                said = work.task.predict(work.model.module, probes) if len(probes) else None
            except Diverged:
                said = None
            if said is None:
                return 0.0
            return float(backdoor.goal.scores(said, held.targets[counted])["asr"].double().mean())

        forecasts = turn.setting.info.kind == "forecasting"
        with turn.global_model() as model:
            until = _Until(self._accuracy(turn.setting), rest)
            clean = fit(until, work.recipe.epochs if forecasts else self.max_epochs, "clean")
            backdoored = fit(_Joined(backdoor), 1, "backdoored")
            spans = [entry.span for entry in model.layout.parameters]
            hurry = partial(work.watch.out_of_time, 2 * SET_UP_SHARE)
            return critical(spans, clean, backdoored, asr, self._share, hurry)


def critical(
    spans: Sequence[slice],
    clean: Tensor,
    backdoored: Tensor,
    asr: Callable[[Tensor], float],
    share: float,
    out_of_time: Callable[[], bool] = lambda: False,
) -> list[int]:
    """The shortest run of the most important tensors that keeps a share of the ASR."""
    whole, trial = asr(backdoored), backdoored.clone()
    left = [whole] * len(spans)
    for place, span in enumerate(spans):
        trial[span] = clean[span]
        left[place] = asr(trial)
        trial[span] = backdoored[span]
        if out_of_time():
            break
    ranked, trial = sorted(range(len(spans)), key=left.__getitem__), clean.clone()
    for count, place in enumerate(ranked, start=1):
        trial[spans[place]] = backdoored[spans[place]]
        if asr(trial) >= share * whole:
            return ranked[:count]
        if out_of_time():
            break
    return ranked


@dataclass
class _Until(Hook):
    accuracy: float | None
    shard: Shard

    def after_step(self, loop: Loop) -> None:
        loop.stop = loop.work.watch.out_of_time(SET_UP_SHARE)

    def after_epoch(self, loop: Loop) -> None:
        if self.accuracy is None or loop.stop:
            return
        task = loop.work.task
        try:
            found = task.evaluate(partial(task.predict, loop.model.module), self.shard)
            loop.stop = found["accuracy"] >= self.accuracy
        except Diverged:
            loop.stop = True


@dataclass
class _Joined(Hook):
    backdoor: Backdoor

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        return Batch(*map(torch.cat, zip(batch, self.backdoor.poison(batch), strict=True)))
