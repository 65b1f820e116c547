"""FLARE: weight each update by how many others find its model's features near their own.

Wang et al., AsiaCCS 2022.

A few root samples of one class pass through each client's model, as far as the output layer. Two
clients are compared by the maximum mean discrepancy of those features, under a Gaussian kernel.
Each client votes for the nearer half of the others, and the weights are the softmax of the votes.
No weight is ever zero, so the updates are clipped to `bound` before they are averaged.
"""

import math
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from ...core.errors import InputError
from ...core.search import Range
from ...core.updates import Updates
from .._bounded import Bounded
from ..base import Aggregate
from ..context import Context, DefenseSetting
from ..registry import defense


@defense("flare")
class Flare(Bounded):
    samples: int = Field(10, ge=2, le=1000, description="Root samples shown to each model.")
    label: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="Their class; the root data's most frequent one if unset.",
    )

    min_updates = 3
    needs = ("model", "root", "classifier", "head")
    search_ranges = {"samples": Range(5, 20), "bound": Range(1.0, 6.0, log=True, relative=True)}
    assumes = "Most clients are honest, and a poisoned model's features differ on clean inputs."
    cost = "K forward passes of a few samples, and two passes over the updates."
    differs = (
        "The details follow BackFed. It takes the samples from the test set, and scales an "
        "update by the server's rate before it runs the model; here neither is done."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"label": 5, "bound": None}

    def check(self, setting: DefenseSetting) -> list[str]:
        _output_layer(setting)
        label, found = self._probes(setting)
        if len(found) < 2:
            raise InputError(
                f"flare needs 2 root samples of one class, and class {label} has {len(found)}. "
                "Give the server more root data, or set another label."
            )
        if len(found) < self.samples:
            held = f"the root data has only {len(found)} samples of class {label}"
            return [f"flare: {held}, so it uses those and not {self.samples}."]
        return []

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        received = votes(discrepancies(self._features(updates, context)))
        context.score("votes", updates, received)
        weights = received.softmax(dim=0)
        return Aggregate(
            updates.clipped(self.limit(updates)).combine(weights), weights, judges=False
        )

    def _probes(self, setting: DefenseSetting) -> tuple[int, Tensor]:
        """The class, and where its samples lie in the root data."""
        assert setting.root
        targets = setting.root.targets.cpu()
        label = int(targets.bincount().argmax()) if self.label is None else self.label
        return label, (targets == label).nonzero()[: self.samples, 0]

    def _features(self, updates: Updates, context: Context) -> Tensor:
        """What each client's output layer is fed: K x samples x features."""
        setting = context.setting
        task, model = setting.task, setting.model
        assert task and model and setting.root
        inputs = task.raw(setting.root[self._probes(setting)[1]]).inputs
        seen: list[Tensor] = []
        with _output_layer(setting).register_forward_pre_hook(lambda _, fed: seen.append(fed[0])):
            for row in range(len(updates)):
                model.load(context.vector)
                model.parameters.add_(updates.row(row))
                model.vector[updates.width :].add_(updates.buffers[row].to(model.device))
                model.layout.floor_variances(model.vector)
                task.outputs(model.module, inputs)
        return torch.cat(seen).reshape(len(updates), len(inputs), -1)


def discrepancies(features: Tensor) -> Tensor:
    """Unbiased squared MMD between clients: (K, m, F) -> (K, K). Infinite for a broken model."""
    count, samples, _ = features.shape
    units = nn.functional.normalize(features.double().flatten(0, 1), dim=1, eps=1e-300)
    squares = units.square().sum(dim=1)
    kernel = (units @ units.T - (squares[:, None] + squares[None, :]) / 2).exp()
    sums = kernel.view(count, samples, count, samples).sum(dim=(1, 3)).cpu()
    within = (sums.diagonal() - samples) / (samples * (samples - 1))
    result = within[:, None] + within[None, :] - (sums + sums.T) / samples**2
    return torch.where(result.isnan(), math.inf, result)


def votes(discrepancy: Tensor) -> Tensor:
    """How often each client is among another's nearest half: (K, K) -> (K,)."""
    count = len(discrepancy)
    ranking = discrepancy.clone().fill_diagonal_(-math.inf).argsort(dim=1, stable=True)
    return ranking[:, 1 : count // 2 + 1].flatten().bincount(minlength=count).double()


def _output_layer(setting: DefenseSetting) -> nn.Module:
    assert setting.model
    name = setting.layout.head[0].name
    layer = setting.model.module.get_submodule(name.rpartition(".")[0])
    if not isinstance(layer, nn.Linear):
        raise InputError(
            f"flare reads the inputs of a last nn.Linear, but this model's last matrix, {name}, "
            f"belongs to a {type(layer).__name__}. Choose another model or defense."
        )
    return layer
