"""Where each of a model's tensors lies in its flat vector."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Entry:
    name: str
    shape: tuple[int, ...]
    start: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    def view(self, vector: Tensor) -> Tensor:
        """This tensor inside a vector, or inside each row of a matrix."""
        return vector[..., self.span].reshape((*vector.shape[:-1], *self.shape))


@dataclass(frozen=True)
class Layout:
    """Trainable parameters first, tied ones once, then float buffers such as BatchNorm's.

    Frozen parameters and integer buffers have no place here, so no update can touch them.

    Attributes:
        tied_head: If the output layer's weight is an earlier layer's, its name and its bias's.
    """

    parameters: tuple[Entry, ...]
    buffers: tuple[Entry, ...] = ()
    tied_head: tuple[str, ...] = ()

    @classmethod
    def of(cls, module: nn.Module) -> "Layout":
        saved = module.state_dict().keys()
        layout = cls.from_tensors(
            {name: p for name, p in module.named_parameters() if p.requires_grad},
            {n: b for n, b in module.named_buffers() if b.is_floating_point() and n in saved},
        )
        return replace(layout, tied_head=_tied_head(module))

    @classmethod
    def from_tensors(
        cls, parameters: Mapping[str, Tensor], buffers: Mapping[str, Tensor]
    ) -> "Layout":
        entries, start = [], 0
        for name, tensor in (*parameters.items(), *buffers.items()):
            entries.append(Entry(name, tuple(tensor.shape), start))
            start += tensor.numel()
        return cls(tuple(entries[: len(parameters)]), tuple(entries[len(parameters) :]))

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.parameters + self.buffers

    @cached_property
    def trainable(self) -> int:
        """D, the number of trainable values."""
        return _end(self.parameters)

    @cached_property
    def size(self) -> int:
        """The length of the whole vector."""
        return _end(self.entries)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.parameters, self.buffers)).encode()).hexdigest()

    @cached_property
    def head(self) -> tuple[Entry, ...]:
        """The output layer: the last matrix among the parameters, then its bias if it has one."""
        entries = {entry.name: entry for entry in self.parameters}
        matrices = [name for name, entry in entries.items() if len(entry.shape) == 2]
        names = self.tied_head or ((matrices[-1], _bias(matrices[-1])) if matrices else ())
        return tuple(entries[name] for name in names if name in entries)

    def flatten(self, tensors: Mapping[str, Tensor]) -> Tensor:
        return torch.cat([tensors[e.name].detach().reshape(-1).float() for e in self.entries])

    def views(self, vector: Tensor) -> dict[str, Tensor]:
        """The named tensors of a whole vector, or of its trainable part."""
        return {e.name: e.view(vector) for e in self.entries if e.span.stop <= vector.shape[-1]}

    def floor_variances(self, vector: Tensor) -> None:
        for entry in self.buffers:
            if entry.name.endswith("running_var"):
                vector[entry.span].clamp_(min=0)


def _tied_head(module: nn.Module) -> tuple[str, ...]:
    every = module.named_parameters(remove_duplicate=False)
    matrices = [(name, p) for name, p in every if p.requires_grad and p.ndim == 2]
    owners = [name for name, p in matrices if p is matrices[-1][1]]
    return (owners[0], _bias(owners[-1])) if len(owners) > 1 else ()


def _bias(weight: str) -> str:
    return weight.removesuffix("weight") + "bias"


def _end(entries: Iterable[Entry]) -> int:
    return max((entry.span.stop for entry in entries), default=0)
