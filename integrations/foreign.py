"""A model and data from someone else's federation, in the forms that defenses work on."""

import math
import numbers
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import InputError
from ..core.finite import is_finite
from ..core.layout import Layout
from ..core.task import Scaling, Shard, Task, TaskInfo
from ..core.tensors import copy_module
from ..core.updates import Updates
from ..tasks.base import Architecture
from ..tasks.task import build_task

StateDict = Mapping[str, Any]
"""Names to tensors or NumPy arrays."""
ClientId = Any
"""An integer or a string."""

_STATISTICS = ("running_mean", "running_var")


class Shape:
    """How a model's `state_dict` maps to one flat vector and back.

    Without a module, every float tensor is a parameter of its own unless it is named like a
    BatchNorm statistic. With one, frozen tensors have no place and tied ones share theirs.
    """

    def __init__(self, state: StateDict, module: nn.Module | None) -> None:
        given = tensors(state, "the global model") if module is None else module.state_dict()
        for name, value in given.items():
            if isinstance(value, Tensor) and value.is_complex():
                raise InputError(
                    f"the model's {name} is complex, and defenses work on real numbers. Keep it as "
                    "torch.view_as_real gives it."
                )
        if module is None:
            floats = {name: value for name, value in given.items() if value.is_floating_point()}
            self._owners = {name: name for name in floats}
            buffers = {
                name: floats.pop(name) for name in self._owners if name.endswith(_STATISTICS)
            }
            self.layout = Layout.from_tensors(floats, buffers)
        else:
            self.layout, saved = Layout.of(module), module.state_dict(keep_vars=True)
            placed = {id(saved[entry.name]): entry.name for entry in self.layout.entries}
            self._owners = {
                n: placed[id(value)] for n, value in saved.items() if id(value) in placed
            }
        if not self.layout.trainable:
            raise InputError("the model has no trainable float tensor. Pass its whole state_dict.")

    def read(self, state: StateDict, whose: str, into: Tensor) -> Tensor:
        """Copy a state into a vector. Raises `InputError` if it is not this model's."""
        found = tensors(state, whose)
        for entry in self.layout.entries:
            value = found.get(entry.name)
            if value is None:
                raise InputError(f"{whose} lacks {entry.name}. Give the model's whole state_dict.")
            if value.shape != entry.shape or not value.is_floating_point():
                raise InputError(
                    f"{whose} has {entry.name} as {value.dtype} of shape {tuple(value.shape)}. "
                    f"It should be floats of shape {entry.shape}."
                )
            entry.view(into).copy_(value)
        return into

    def write(self, vector: Tensor, like: StateDict) -> dict[str, Tensor]:
        """A new state with `like`'s names, types and devices, and its values outside the vector."""
        views, state = self.layout.views(vector), {}
        for name, old in tensors(like, "the global model").items():
            if name in self._owners:
                largest = min(torch.finfo(old.dtype).max, torch.finfo(vector.dtype).max)
                state[name] = views[self._owners[name]].clamp(-largest, largest).to(old)
            else:
                state[name] = old.clone()
        return state


def tensors(state: StateDict, whose: str) -> dict[str, Tensor]:
    if not isinstance(state, Mapping):
        raise InputError(f"{whose} is a {type(state).__name__}. Give a state_dict.")
    try:
        return {name: torch.as_tensor(value).detach() for name, value in state.items()}
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{whose} should hold only tensors or arrays: {error}") from None


def by_id(clients: Mapping[ClientId, StateDict]) -> dict[ClientId, StateDict]:
    """In id order, so that the order of arrival changes nothing."""
    if isinstance(clients, Mapping):
        for kind, plain in ((numbers.Integral, int), (str, str)):
            if all(isinstance(client, kind) for client in clients):
                return {plain(client): clients[client] for client in sorted(clients)}
    raise InputError("clients should map ids, all integers or all strings, to state_dicts.")


def intake(
    shape: Shape,
    start: Tensor,
    clients: Mapping[ClientId, StateDict],
    num_examples: Mapping[ClientId, float] | None,
    steps: Mapping[ClientId, float] | None,
    most_samples: Callable[[ClientId], float] | None = None,
) -> tuple[Updates, dict[ClientId, str]]:
    """The valid replies as updates on `start`'s device, and what is wrong with each other one."""
    claims = {"num_examples": num_examples, "steps": steps}
    for name, values in claims.items():
        if not isinstance(values, Mapping | None):
            raise InputError(f"{name} is a {type(values).__name__}. Give {{client id: count}}.")
    matrix, origin = torch.empty(len(clients), len(start)), start.cpu()
    ids: list[ClientId] = []
    refused = {}
    for client, state in clients.items():
        try:
            if not is_finite(shape.read(state, "the reply", matrix[len(ids)]).sub_(origin)):
                raise InputError("the reply holds NaN or infinity, as float32.")
            for name, values in claims.items():
                if values is not None and not _is_count(values.get(client)):
                    raise InputError(f"its {name} is missing, or not a number from 0 to 2^53.")
            if num_examples and most_samples and num_examples[client] > most_samples(client):
                raise InputError(
                    f"it claims {num_examples[client]:g} samples, and at most "
                    f"{most_samples(client):g} are credible. If it has them, set max_samples."
                )
        except InputError as error:
            refused[client] = str(error)
        else:
            ids.append(client)
    sizes, counts = (None if c is None else [float(c[i]) for i in ids] for c in claims.values())
    rows, buffers = matrix[: len(ids)].tensor_split([shape.layout.trainable], dim=1)
    return Updates(
        rows, ids, buffers=buffers, num_examples=sizes, steps=counts, device=start.device
    ), refused


def usual_count(counts: Mapping[ClientId, Any]) -> float:
    """The median of the claims above zero."""
    claims = [float(count) for count in counts.values() if _is_count(count) and count]
    return statistics.median(claims or [0.0])


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not value < 0 and value <= 2**53


def task_of(module: nn.Module, root: tuple[Any, Any]) -> tuple[Task, Shard]:
    """Classification if the targets are integers, and otherwise forecasting."""
    if not isinstance(root, tuple | list) or len(root) != 2:
        raise InputError("root should be a pair: a batch of inputs, and their targets.")
    given = tensors({"inputs": root[0], "targets": root[1]}, "root")
    inputs, targets = given["inputs"].cpu(), given["targets"].cpu()
    if inputs.ndim < 2 or not len(inputs) or inputs.shape[:1] != targets.shape[:1]:
        raise InputError(
            f"root has inputs of shape {tuple(inputs.shape)} and targets of shape "
            f"{tuple(targets.shape)}. Give a batch of inputs, and one target for each."
        )
    if not inputs.is_floating_point() or not (inputs.isfinite().all() & targets.isfinite().all()):
        raise InputError("root's inputs should be finite floats, exactly as the model takes them.")
    architecture = _Given()
    architecture._module = module
    try:
        with torch.no_grad():
            outputs = copy_module(module).to("cpu", torch.float32).eval()(inputs[:2].float())
        shape = tuple(outputs.shape[1:])
    except (RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"the model gives no tensor for root's inputs: {error}") from None
    describe = _forecaster if targets.is_floating_point() else _classifier
    info = describe(tuple(inputs.shape[1:]), shape, targets)
    targets = targets.float() if targets.is_floating_point() else targets.long()
    return build_task(info, architecture), Shard(inputs.float(), targets)


def _classifier(inputs: tuple[int, ...], outputs: tuple[int, ...], targets: Tensor) -> TaskInfo:
    classes = math.prod(outputs)
    if len(outputs) != 1 or targets.ndim != 1 or targets.min() < 0 or targets.max() >= classes:
        raise InputError(
            f"the model gives outputs of shape {outputs} for a sample. A classifier should give "
            "one logit for each class, and each of root's targets should be one of those classes."
        )
    return TaskInfo(
        dataset="root",
        kind="classification",
        modality="image" if len(inputs) == 3 else "table",
        input_shape=inputs,
        classes=classes,
    )


def _forecaster(inputs: tuple[int, ...], outputs: tuple[int, ...], targets: Tensor) -> TaskInfo:
    if len(outputs) != 2 or targets.shape[1:] != outputs:
        raise InputError(
            f"root's targets are floats of shape {tuple(targets.shape[1:])} and the model's "
            f"outputs have shape {outputs}. To forecast, both should be horizon x variables. "
            "To classify, give the targets as integers."
        )
    count = outputs[1]
    return TaskInfo(
        dataset="root",
        kind="forecasting",
        modality="series",
        input_shape=inputs,
        target_shape=outputs,
        feature_names=tuple(f"y{column}" for column in range(count)),
        target_features=tuple(range(count)),
        scalings=(Scaling(offset=(0.0,) * count, scale=(1.0,) * count),),
        group_names=("root",),
    )


class _Given(Architecture):
    _module: nn.Module

    def build(self, info: TaskInfo) -> nn.Module:
        return copy_module(self._module).float()
