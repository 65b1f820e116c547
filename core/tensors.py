"""Every tensor that a module holds, saved or not, and where it holds it."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)
_BASE = "_fedsiege_base"


@dataclass(frozen=True, slots=True)
class Slot:
    """One place that holds a tensor. A tied tensor has several, and the first gives its name."""

    name: str
    holder: dict[str, Any]
    key: str
    tensor: Tensor


def slots(module: nn.Module) -> list[Slot]:
    """Parameters, then buffers, then plain attributes, less those computed from a parameter."""
    parts = list(module.named_modules())
    holders: list[tuple[str, dict[str, Any]]] = [
        *((path, part._parameters) for path, part in parts),
        *((path, part._buffers) for path, part in parts),
        *((path, vars(part)) for path, part in parts),
    ]
    found, names = [], dict[int, str]()
    for path, holder in holders:
        for key, value in holder.items():
            if isinstance(value, Tensor) and value.grad_fn is None:
                name = names.setdefault(id(value), f"{path}.{key}" if path else key)
                found.append(Slot(name, holder, key, value))
    return found


def mark_base(module: nn.Module, names: Collection[str]) -> None:
    """Name the tensors of a frozen pretrained base, which every copy has and none changes."""
    setattr(module, _BASE, frozenset(names))


def base_names(module: nn.Module) -> frozenset[str]:
    return getattr(module, _BASE, frozenset())


def copy_module(module: M) -> M:
    """A deep copy that shares the base. Torch's own refuses what `weight_norm` has computed."""
    base = base_names(module)
    known = {id(slot.tensor): slot.tensor for slot in slots(module) if slot.name in base}
    known |= {id(tensor): tensor.detach().clone() for tensor in _computed(module)}
    return copy.deepcopy(module, known)


def frozen_parts(module: nn.Module, path: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Every submodule that has parameters and trains none, and everything inside those."""
    trains = [parameter.requires_grad for parameter in module.parameters()]
    if trains and not any(trains):
        yield from module.named_modules(prefix=path)
    elif not all(trains):
        for name, child in module.named_children():
            yield from frozen_parts(child, f"{path}.{name}" if path else name)


def hold_frozen_statistics(module: nn.Module) -> None:
    """Have each frozen BatchNorm, or the like, use its stored statistics even in training."""
    for _, part in frozen_parts(module):
        saves = part._buffers.keys() - part._non_persistent_buffers_set
        if saves and _evaluate not in part._forward_pre_hooks.values():
            part.register_forward_pre_hook(_evaluate)


def _evaluate(part: nn.Module, _: Any) -> None:
    part.training = False


def _computed(module: nn.Module) -> Iterator[Tensor]:
    for part in module.modules():
        for value in (*vars(part).values(), *part._buffers.values()):
            for item in value if isinstance(value, list | tuple) else (value,):
                if isinstance(item, Tensor) and item.grad_fn is not None:
                    yield item
