"""Whether a model would train in a run as it does in plain PyTorch.

A run keeps the model in one flat vector, sends only that, and gives one copy of the model to many
clients in turn. A few steps on a few samples show whether any of this changes the result.
"""

import copy
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..core.errors import InputError
from ..core.model import Model
from ..core.recipe import Recipe
from ..core.seeds import generator, seeded, seeded_with
from ..core.task import Shard, Task
from ..core.tensors import hold_frozen_statistics, slots
from ..core.training import train
from ..core.work import Work

_RECIPE = Recipe(epochs=1, lr=0.01, batch_size=4, momentum=0, weight_decay=0)
_SAMPLES = 12


def check_soundness(task: Task, samples: Shard, seed: int = 0) -> None:
    """Raise `InputError`, naming the tensor, if a run would get this model wrong."""
    task, samples = copy.copy(task), samples[:_SAMPLES]
    vars(task)["optimizer"] = None  # plain steps on both sides, whatever an objective brings
    with blamed_on_model():
        model = Model.initial(task, seed)
        plain = _trained_plainly(task, model, samples)
    start, before = model.vector.clone(), _attributes(model.module)
    constants = {name: value.clone() for name, value in model.constants().items()}
    with blamed_on_model("failed once its saved tensors were float32 views of one vector"):
        train(Work(task, model, start, samples, _RECIPE))
    trained, now = model.vector.clone(), _tensors(model.module)
    changed = [name for name, value in constants.items() if not _same(value, now.get(name))]
    _check_constants(model, changed)
    after = _attributes(model.module)
    changed += [name for name, value in after.items() if not _same(value, before.get(name))]
    _check_repeats(task, model, start, samples, changed)
    _check_copy(task, model, samples, changed)
    _check_equals(model.layout.views(trained), plain)


def check_batches_of_one(task: Task, model: Model, samples: Shard, setting: str) -> None:
    """BatchNorm trains on one sample only where the sample gives it many values a channel."""
    if not any(isinstance(part, _BatchNorm) for part in model.module.modules()):
        return
    inputs = task.normalise(task.raw(samples[:1]).inputs.to(model.device))
    try:
        with torch.no_grad(), seeded(0, device=model.device):
            model.clone().module.train()(inputs)
    except ValueError:
        raise InputError(
            f"{setting}.batch_size is 1, and this model's BatchNorm cannot train on one sample. "
            "Set it to 2 or more, or choose a model without BatchNorm."
        ) from None


def _trained_plainly(task: Task, model: Model, samples: Shard) -> dict[str, Tensor]:
    with seeded_with(model.blueprint()["seed"]):
        module = task.build_model()
    for name, tensor in _tensors(module).items():  # it may have drawn from a stream of its own
        tensor.copy_(model.tensors[name].detach())
    hold_frozen_statistics(module)
    weights = [parameter for parameter in module.parameters() if parameter.requires_grad]
    with seeded(0, "train", "dropout"), torch.enable_grad():
        task.start_epoch(module.train())
        for inputs, targets in task.batches(
            samples, _RECIPE.batch_size, generator(0, "train", "batches")
        ):
            outputs = module(task.normalise(inputs))
            if task.info.kind == "forecasting" and outputs.shape != targets.shape:
                raise InputError(
                    f"task.model: it gives forecasts of shape {list(outputs.shape)} for targets "
                    f"of shape {list(targets.shape)}. Reshape them to (-1, *info.target_shape)."
                )
            module.zero_grad()
            task.loss(outputs, targets).backward()
            for weight in weights:
                if weight.grad is not None:
                    weight.data.add_(weight.grad, alpha=-_RECIPE.lr)
    return _tensors(module)


def _check_constants(model: Model, changed: list[str]) -> None:
    saved = model.module.state_dict()
    for name in changed:
        if name in saved and (saved[name].is_floating_point() or saved[name].is_complex()):
            raise InputError(
                f"task.model: training changes '{name}', but clients do not send it, because it "
                "is frozen, complex or not finite at the start. Make it a buffer of finite reals "
                "in a layer that trains."
            )


def _check_repeats(
    task: Task, model: Model, start: Tensor, samples: Shard, changed: list[str]
) -> None:
    first = model.vector.clone()
    model.load(start)
    train(Work(task, model, start, samples, _RECIPE))
    if not _same(first, model.vector):
        raise InputError(
            f"task.model: the same training gave two results{_suspects(changed)}. Clients take "
            "turns on one copy of the model, so keep what it remembers in a buffer or clear it in "
            "a method named forget, and draw from the global streams of torch, NumPy or random."
        )


def _check_copy(task: Task, model: Model, samples: Shard, changed: list[str]) -> None:
    twin = Model.from_blueprint(task, model.blueprint(), model.device)
    twin.load(model.vector)
    outputs = []
    for each in (model, twin):
        with seeded(0):
            outputs.append(task.outputs(each.module, task.raw(samples).inputs))
    if not _same(*outputs):
        ours, theirs = _attributes(model.module), _attributes(twin.module)
        differing = [name for name, value in ours.items() if not _same(value, theirs.get(name))]
        raise InputError(
            "task.model: a client's model and the server's copy of it give other outputs"
            f"{_suspects(changed + differing)}. Only parameters and saved float buffers are sent, "
            "so keep what the model learns or draws at random in those."
        )


def _check_equals(found: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    for name, value in found.items():
        if not _same(value, expected.get(name)):
            raise InputError(
                f"task.model: '{name}' trains otherwise than in plain PyTorch. Tensors that share "
                "memory through .data or a view stop sharing it here, so tie them by assigning "
                "the Parameter itself, and take views inside forward."
            )


def _suspects(names: list[str]) -> str:
    counters = "num_batches_tracked"
    quoted = [f"'{name}'" for name in dict.fromkeys(names) if not name.endswith(counters)]
    return f", perhaps through {' or '.join(quoted[:3])}" if quoted else ""


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return {slot.name: slot.tensor.detach() for slot in slots(module)}


def _attributes(module: nn.Module) -> dict[str, Any]:
    """A likeness of every plain attribute, to tell which of them differ."""
    usual = vars(nn.Module()).keys()
    return {
        f"{path}.{key}".lstrip("."): repr(value)
        for path, part in module.named_modules()
        for key, value in vars(part).items()
        if key not in usual and not key.startswith("_flat_weight") and not callable(value)
    }


def _same(one: Any, other: Any) -> bool:
    if not (isinstance(one, Tensor) and isinstance(other, Tensor)):
        return type(one) is type(other) and bool(one == other)
    if one.shape != other.shape:
        return False
    if not one.is_floating_point():
        return torch.equal(one, other)
    return torch.allclose(one.float(), other.float(), rtol=1e-4, atol=1e-5, equal_nan=True)


@contextmanager
def blamed_on_model(what: str = "failed when it was first tried") -> Iterator[None]:
    """Report an exception as an `InputError` that gives the line in the user's code."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        ours = tuple(str(Path(file).parent) for file in (torch.__file__, Path(__file__).parent))
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        where = f" at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}" if theirs else ""
        raise InputError(
            f"task.model: it {what}{where}, with {type(error).__name__}: {error!s:.300}"
        ) from error
