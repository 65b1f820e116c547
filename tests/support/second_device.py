"""A pretend accelerator, for catching mixed devices on a machine that has none.

Meta and fake tensors hold no values, so they stop at a rule's first decision. These tensors live
on the CPU with their values, but claim another device and follow CUDA's rules about mixing. The
code under test therefore takes its accelerator path from end to end.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("meta")
CPU = torch.device("cpu")
_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "_parse_to"}
_FOLLOW_THE_FIRST = {"__getitem__", "view_as", "expand_as", "reshape_as"}


def is_there(value):
    if isinstance(value, Tensor):
        with torch._C.DisableTorchFunction():
            return getattr(value.untyped_storage(), "elsewhere", False)
    return getattr(value, "elsewhere", False)


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.elsewhere = torch.device(device) == DEVICE


class SecondDevice(TorchFunctionMode):
    """`moves` lists the size of each tensor that crossed, under the device that it went to."""

    def __init__(self):
        super().__init__()
        self.moves = {DEVICE: [], CPU: []}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu"):
            device = DEVICE if is_there(args[0]) else CPU
            return device if function.__self__.__name__ == "device" else device == CPU
        if name in ("__get__", "__set__") and function.__self__.__name__ != "grad":
            return function(*args)
        if name in ("numpy", "__array__") and is_there(args[0]):
            raise TypeError("can't convert a tensor on the second device to numpy")
        if name == "cpu":
            return self._move(args[0], CPU)
        if name == "to":
            return self._to(*args, **kwargs)
        if name in _MAY_MIX:
            return function(*args, **kwargs)

        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(is_there, tensors))
        if kwargs.get("device") is not None:
            there, kwargs["device"] = torch.device(kwargs["device"]) == DEVICE, CPU
            if name in ("as_tensor", "asarray") and isinstance(args[0], Tensor):
                return self._move(function(*args, **kwargs), DEVICE if there else CPU)
        elif name == "__setitem__" or name in _FOLLOW_THE_FIRST:
            there = is_there(args[0])
            index = tree_leaves(args[1]) if "item" in name else []
            if not there and any(is_there(part) and part.ndim for part in index):
                raise RuntimeError("a tensor on the CPU is indexed from the second device")
        elif there and any(tensor.ndim and not is_there(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on two devices")
        if kwargs.get("generator") is not None and is_there(kwargs["generator"]) != there:
            raise RuntimeError(f"{name} got a generator of another device")
        result = function(*args, **kwargs)
        for leaf in tree_leaves(result) if there else ():
            if isinstance(leaf, Tensor):
                leaf.untyped_storage().elsewhere = True
        return result

    def _to(self, tensor, *args, copy=False, **kwargs):
        device, dtype, _, form = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            device = DEVICE if is_there(args[0]) else CPU
        converted = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=form)
        converted.untyped_storage().elsewhere = is_there(tensor)
        return converted if device is None else self._move(converted, device)

    def _move(self, tensor, device):
        if is_there(tensor) == (device == DEVICE):
            return tensor
        self.moves[device].append(tensor.numel())
        moved = tensor.clone()
        moved.untyped_storage().elsewhere = device == DEVICE
        return moved


@contextmanager
def second_device():
    with mock.patch("torch.Generator", Generator), SecondDevice() as mode:
        yield mode
