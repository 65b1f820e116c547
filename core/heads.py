"""Which parameter is the weight of a module's output layer."""

from typing import Any

import torch
from torch import Tensor, nn

from .tensors import copy_module

_MARK = "_fedsiege_head"


def head_weight(module: nn.Module) -> str:
    """As `mark_head` named it, or else the last matrix registered. Empty if there is none."""
    if hasattr(module, _MARK):
        return str(getattr(module, _MARK))
    every = module.named_parameters(remove_duplicate=False)
    return ["", *(name for name, parameter in every if parameter.ndim == 2)][-1]


def mark_head(module: nn.Module, weight: str) -> None:
    setattr(module, _MARK, weight)


def trace_head(module: nn.Module, inputs: Tensor, classes: int) -> str:
    """The last weight that the outputs depend on, if it is a matrix with a row for each class.

    With no `classes`, any matrix will do. The module is left as it was.
    """
    copy = copy_module(module).eval()
    every = dict(copy.named_parameters(remove_duplicate=False))
    weights = {id(p): p.requires_grad_() for p in every.values() if p.is_floating_point()}
    ran: list[nn.Module] = []
    for part in copy.modules():
        part.register_forward_hook(lambda part, *_: ran.append(part))
    with torch.enable_grad():
        outputs = copy(inputs)
    used = _used(getattr(outputs, "grad_fn", None))
    mixing = [p for key, p in weights.items() if key in used and _mixes(p, rows=min(classes, 2))]
    last = max(mixing, key=lambda weight: used[id(weight)], default=None)
    if last is None or last.ndim != 2 or (classes and len(last) != classes):
        return ""
    # Of the names of a tied weight, that in the layer which ran last.
    turns = {id(part): turn for turn, part in enumerate(ran)}
    names = [name for name, p in every.items() if p is last and "parametrizations." not in name]
    return max(names, key=lambda n: turns.get(id(_owner(copy, n)), -1), default="")


def _mixes(parameter: Tensor, rows: int) -> bool:
    """A bias or a scale does not, whatever dimensions of size one it has."""
    return parameter.ndim > 1 and len(parameter) >= rows and parameter.numel() > len(parameter)


def _owner(module: nn.Module, name: str) -> nn.Module:
    return module.get_submodule(name.rpartition(".")[0])


def _used(root: Any) -> dict[int, int]:
    """For the id of each leaf under an autograd node, when an operation last read it."""
    used: dict[int, int] = {}
    waiting, seen = [root] if root else [], set()
    while waiting:
        node = waiting.pop()
        for child, _ in node.next_functions:
            if hasattr(child, "variable"):
                key = id(child.variable)
                used[key] = max(used.get(key, 0), node._sequence_nr())
            elif child is not None and child not in seen:
                seen.add(child)
                waiting.append(child)
    return used
