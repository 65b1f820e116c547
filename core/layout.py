"""Where each of a model's tensors lies in its flat vector."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from .errors import InputError
from .heads import head_weight
from .tensors import base_names, frozen_parts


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
class Factors:
    """An adapter that adds `scale` B A to a weight."""

    a: Entry
    b: Entry
    scale: float


@dataclass(frozen=True)
class Layout:
    """Trainable parameters first, tied ones once, then float buffers such as BatchNorm's.

    Frozen parameters have no place here, so no update can touch them. Nor have a frozen layer's
    buffers, unsaved or integer buffers, and masks that hold an infinity.

    Attributes:
        head_names: The output layer's weight and bias. If None, those of the last matrix.
        frozen_head: The name of the output layer's weight, if it does not train.
        factors: The adapters, as peft makes them, of which both A and B train.
    """

    parameters: tuple[Entry, ...]
    buffers: tuple[Entry, ...] = ()
    head_names: tuple[str, ...] | None = None
    frozen_head: str = ""
    factors: tuple[Factors, ...] = ()

    @classmethod
    def of(cls, module: nn.Module) -> "Layout":
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            if is_lazy(tensor):
                raise InputError(
                    f"the model's '{name}' belongs to a lazy layer that has not run, so it has no "
                    "shape yet. Pass a batch through that layer first, or remove it."
                )
        saved = module.state_dict().keys() - base_names(module)
        frozen = dict(frozen_parts(module))
        trainable = {name: p for name, p in module.named_parameters() if p.requires_grad}
        buffers = {
            name: buffer
            for name, buffer in module.named_buffers()
            if name in saved and name.rpartition(".")[0] not in frozen and _is_averaged(buffer)
        }
        layout, weight = cls.from_tensors(trainable, buffers), head_weight(module)
        layout = replace(layout, factors=tuple(_factors(module, layout.parameters)))
        every = dict(module.named_parameters(remove_duplicate=False))
        if weight in every and not every[weight].requires_grad:
            return replace(layout, head_names=(), frozen_head=weight)
        first = {id(parameter): name for name, parameter in trainable.items()}
        head = (id(every.get(name)) for name in (weight, _bias(weight)) if weight)
        return replace(layout, head_names=tuple(first[key] for key in head if key in first))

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
        """The output layer's weight, then its bias if it has one. Empty if it is frozen."""
        entries, names = {entry.name: entry for entry in self.parameters}, self.head_names
        if names is None:
            matrices = [name for name, entry in entries.items() if len(entry.shape) == 2]
            names = (matrices[-1], _bias(matrices[-1])) if matrices else ()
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


def _factors(module: nn.Module, parameters: Iterable[Entry]) -> Iterator[Factors]:
    entries = {entry.name: entry for entry in parameters}
    for name, a in entries.items():
        layer, found, rest = name.rpartition(".lora_A.")
        if found and (b := entries.get(f"{layer}.lora_B.{rest}")):
            scales = getattr(module.get_submodule(layer), "scaling", None)
            if isinstance(scales, dict) and (adapter := rest.removesuffix(".weight")) in scales:
                yield Factors(a, b, float(scales[adapter]))


def _is_averaged(buffer: Tensor) -> bool:
    if not buffer.is_floating_point() or buffer.layout != torch.strided:
        return False
    return buffer.is_meta or bool(buffer.float().isfinite().all())


def _bias(weight: str) -> str:
    return weight.removesuffix("_v").removesuffix("_orig").removesuffix("weight") + "bias"


def _end(entries: Iterable[Entry]) -> int:
    return max((entry.span.stop for entry in entries), default=0)
