"""Anticipate: optimise the backdoor for the global models that honest training will lead to.

Wen et al., "Thinking Two Moves Ahead", 2022.

Let U(w) be two plain gradient steps from w on a clean batch. For each poisoned batch the attacker
predicts the next global model from its own parameters and K - 1 copies of U(G), rolls that on with
U for more rounds, and descends the poisoned loss summed over all those models. The gradient passes
through every U, so a step costs many times an honest one. The global model's BatchNorm statistics
are sent back unchanged.

The defaults correct BackFed's variant, and are untuned. That assumes one client too few, and on
FEMNIST 9 where there are 30, which makes its update about three times as long.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.task import Batch, TaskInfo
from ...core.training import Loop
from ..base import Defaults, Strategy
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn

Weights = Sequence[Tensor]


@strategy("anticipate")
class Anticipate(Strategy):
    threat = (
        "Controls its own data and training. Knows the round's size, the server's rate and the "
        "honest clients' learning rate."
    )
    needs_trigger = True
    search_ranges = {"horizon": Range(1, 3)}

    horizon: int = Field(
        9, ge=1, le=1000, description="Rounds looked ahead. The authors' default is 2."
    )
    steps: int = Field(
        2, ge=1, le=1000, description="Gradient steps that stand for an honest round."
    )
    clients: Annotated[int, Field(ge=1, le=1_000_000)] | Literal["all", "others"] = Field(
        "all", description="The K that it assumes: a number, the true one, or one less."
    )
    server_lr: float | None = Field(
        None, gt=0, le=1e6, description="The server's rate that it assumes; the true one if null."
    )
    normalise: bool = Field(True, description="Normalise the inputs, as honest clients do.")

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        horizon = 1 if dataset == "tiny_imagenet" else 9
        clients = 9 if dataset == "femnist" else "others"
        return {"horizon": horizon, "clients": clients, "server_lr": 1.0, "normalise": False}

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        return {"server_lr": self.server_lr or setting.scene.server_lr}

    def defaults(self, info: TaskInfo) -> Defaults:
        return Defaults({"weight_decay": 0.0})

    def train(self, turn: Turn) -> Tensor:
        work, scene = turn.work, turn.setting.scene
        names = [entry.name for entry in work.model.layout.parameters]
        module = work.model.module

        def loss(weights: Weights, batch: Batch) -> Tensor:
            work.task.start_epoch(module)
            # BatchNorm writes to its statistics, so it gets copies.
            tensors = {name: buffer.clone() for name, buffer in module.named_buffers()}
            tensors.update(zip(names, weights, strict=True))
            inputs = work.task.normalise(batch.inputs) if self.normalise else batch.inputs
            outputs = torch.func.functional_call(module, tensors, (inputs,))
            return work.task.loss(outputs, batch.targets)

        known = {"all": scene.per_round, "others": max(1, scene.per_round - 1)}
        future = Future(
            loss,
            origin=list(work.model.layout.views(turn.origin).values()),
            clean=chain.from_iterable(turn.batches("anticipate", epoch) for epoch in count()),
            horizon=self.horizon,
            steps=self.steps,
            lr=work.recipe.lr,
            clients=known[self.clients] if isinstance(self.clients, str) else self.clients,
            server_lr=self.server_lr or scene.server_lr,
        )

        def objective(loop: Loop, batch: Batch) -> Tensor:
            return future.loss([loop.model.tensors[name] for name in names], batch)

        with turn.second_derivatives():
            turn.train(objective=objective)
        return work.delta()


@dataclass
class Future:
    """The global models to come, as a differentiable function of the attacker's parameters."""

    task_loss: Callable[[Weights, Batch], Tensor]
    origin: Weights
    clean: Iterator[Batch]
    horizon: int
    steps: int
    lr: float
    clients: int
    server_lr: float

    def loss(self, own: Weights, poisoned: Batch) -> Tensor:
        # The first honest round does not depend on the attacker, so it needs no graph.
        honest = self._trained([w.detach().requires_grad_() for w in self.origin], graph=False)
        share = self.server_lr / self.clients
        weights = [
            start + share * ((mine - start) + (self.clients - 1) * (theirs.detach() - start))
            for start, mine, theirs in zip(self.origin, own, honest, strict=True)
        ]
        total = self.task_loss(weights, poisoned)
        for _ in range(self.horizon - 1):
            trained = self._trained(weights, graph=True)
            weights = [w.lerp(u, self.server_lr) for w, u in zip(weights, trained, strict=True)]
            total = total + self.task_loss(weights, poisoned)
        return total

    def _trained(self, weights: Weights, *, graph: bool) -> Weights:
        batch = next(self.clean)
        for _ in range(self.steps):
            slopes = torch.autograd.grad(
                self.task_loss(weights, batch), weights, create_graph=graph, materialize_grads=True
            )
            weights = [
                w.add(slope, alpha=-self.lr) for w, slope in zip(weights, slopes, strict=True)
            ]
        return weights
