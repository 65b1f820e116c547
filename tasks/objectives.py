"""A user's own loss, optimiser and metrics, laid over a built-in kind of task."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from ..core.optim import Optimizer
from ..core.options import Method
from ..core.recipe import Recipe
from ..core.registry import Registry
from ..core.task import Predictor, Shard, Task

METRIC_PREFIX = "task_"
"""Starts the name of an objective's metric in the records, so that it replaces no other."""

_SAMPLES_AT_ONCE = 1024


class Objective(Method):
    """What `task.objective` names. A hook that returns None leaves the usual choice in place."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor | None:
        """The scalar that everyone who trains minimises: clients, attackers and the server."""
        return None

    def optimizer(self, parameters: list[Tensor], recipe: Recipe) -> "torch.optim.Optimizer | None":
        """A new optimiser over flat tensors. The recipe's schedule sets its rate at each step."""
        return None

    def metrics(self, predictions: Tensor, targets: Tensor) -> Mapping[str, float] | None:
        """Further figures, from the class ids or forecasts for the whole test set."""
        return None


OBJECTIVES: Registry[Objective] = Registry("objective")
objective = OBJECTIVES.register


def customise(task: Task) -> Task:
    """The task under the objective that its description names, if it names one."""
    spec = task.info.objective
    return task if spec is None else cast(Task, _Customised(task, OBJECTIVES.build(spec)))


class _Customised:
    def __init__(self, task: Task, objective: Objective) -> None:
        self._task, self._objective = task, objective

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_task"), name)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        own = self._objective.loss(outputs, targets)
        return self._task.loss(outputs, targets) if own is None else own

    def optimizer(self, tensors: Sequence[Tensor], recipe: Recipe) -> Optimizer | None:
        parameters = [tensor.detach() for tensor in tensors]
        own = self._objective.optimizer(parameters, recipe)
        return None if own is None else _Stepper(own, parameters)

    def evaluate(self, predict: Predictor, shard: Shard) -> dict[str, float]:
        usual = self._task.evaluate(predict, shard)
        if type(self._objective).metrics is Objective.metrics:
            return usual
        starts = range(0, len(shard), _SAMPLES_AT_ONCE)
        batches = (self._task.raw(shard[start : start + _SAMPLES_AT_ONCE]) for start in starts)
        pairs = [(predict(inputs).cpu(), targets.cpu()) for inputs, targets in batches]
        own = self._objective.metrics(*map(torch.cat, zip(*pairs, strict=True))) or {}
        return usual | {METRIC_PREFIX + name: float(value) for name, value in own.items()}


class _Stepper:
    def __init__(self, optimizer: "torch.optim.Optimizer", parameters: list[Tensor]) -> None:
        self._optimizer, self._parameters = optimizer, parameters

    def step(self, gradients: Sequence[Tensor], lr: float) -> None:
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient.clone()  # some optimisers write to it
        for group in self._optimizer.param_groups:
            group["lr"] = lr
        self._optimizer.step()
