"""A pretend `cuda:0`, for a machine that has none.

Tensors keep their values on the CPU, but say that they are on the GPU and obey its rules, in every
thread and forked process. So the code under test takes its CUDA branches from end to end. This
shows nothing about kernels, memory, reduced precision, asynchrony or speed.
"""

import os
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode

DEVICE, CPU = torch.device("cuda", 0), torch.device("cpu")
NAME = "Pretend GPU"

_SAYS = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
# fmt: off
_UNCHECKED = {
    "copy_", "backward", "dim", "size", "numel", "stride", "data_ptr", "untyped_storage", "__len__",
    "__repr__", "__format__", "__hash__", "_parse_to", "_has_compatible_shallow_copy_type",
}
_SHAPE_OF_THE_REST = {"view_as", "expand_as", "reshape_as", "tensor_split"}
_PRODUCTS = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "mv", "addmm", "dot", "linear"}
_NO_CPU_SCALARS = _PRODUCTS | {"cat", "stack", "einsum", "isin", "index_select", "scatter"}
_IN_PLACE = {f"__i{name}__" for name in ("add", "sub", "mul", "truediv", "div", "and", "or", "pow")}
_RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}
# fmt: on


def _storage(tensor):
    """It holds the marks, so that every view of a tensor has them."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _on_gpu(tensor):
    return getattr(_storage(tensor), "on_gpu", False)


def _is_cuda(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _tensors(*values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(*value)


def _mixed(name):
    return RuntimeError(f"{name} got tensors on two devices")


class Generator(torch.Generator):
    device = CPU

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.device = DEVICE if _is_cuda(device) else CPU


class Gpu:
    """`moves` lists the size of each tensor that crossed, under the device that it went to."""

    def __init__(self):
        self.moves = {DEVICE: [], CPU: []}
        self.process = None

    def use(self):
        self.process = self.process or os.getpid()
        if self.process != os.getpid():
            raise RuntimeError("CUDA was used in a fork of a process that had used it")

    def put(self, result):
        self.use()
        for tensor in _tensors(result):
            _storage(tensor).on_gpu = True
        return result

    def move(self, tensor, to_gpu):
        if _on_gpu(tensor) == to_gpu:
            return tensor
        self.moves[DEVICE if to_gpu else CPU].append(tensor.numel())
        return self.put(tensor.clone()) if to_gpu else tensor.clone()

    def pin(self, tensor):
        self.use()
        if _on_gpu(tensor):
            raise RuntimeError("only a tensor on the CPU can be pinned")
        pinned = tensor.clone()
        _storage(pinned).pinned = True
        return pinned


class Rules(TorchFunctionMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name, gpu = dict(kwargs or {}), getattr(function, "__name__", ""), self.gpu
        match name:
            case "__get__":
                return self._attribute(function, args[0])
            case "__set__" if function.__self__.__name__ != "grad":
                return function(*args)
            case "numpy" | "__array__" if _on_gpu(args[0]):
                raise TypeError("a tensor on the GPU cannot be given to numpy")
            case "cpu" | "cuda":
                return gpu.move(args[0], name == "cuda")
            case "to":
                return self._to(*args, **kwargs)
            case "type_as":
                return self._to(*args)
            case "copy_" if _on_gpu(args[0]) != any(map(_on_gpu, _tensors(args[1]))):
                gpu.moves[DEVICE if _on_gpu(args[0]) else CPU].append(args[0].numel())
            case "pin_memory":
                return gpu.pin(args[0])
            case "is_pinned":
                return getattr(_storage(args[0]), "pinned", False)
        if name in _UNCHECKED:
            return function(*args, **kwargs)
        if kwargs.pop("pin_memory", False):
            return gpu.pin(self.__torch_function__(function, types, args, kwargs))

        if kwargs.get("device") is None:
            there = _place(name, args, kwargs)
        else:
            there = _is_cuda(kwargs["device"])
            kwargs["device"] = CPU if there else kwargs["device"]
            if name in ("as_tensor", "asarray"):  # which may return the memory that they are given
                made = function(*args, **kwargs)
                if isinstance(args[0], Tensor) and _on_gpu(args[0]):
                    gpu.put(made)
                return gpu.move(made, there)
        if (stream := kwargs.get("generator")) is not None and _is_cuda(stream.device) != there:
            raise RuntimeError(f"{name} got a generator of another device")
        result = function(*args, **kwargs)
        if there and name in _RECURRENT:
            _as_cudnn(args, result[0])
        return gpu.put(result) if there else result

    def _attribute(self, getter, tensor):
        name, value = getter.__self__.__name__, getter(tensor)
        if name not in (*_SAYS, "grad") or not _on_gpu(tensor):
            return value
        # Autograd makes gradients out of this mode's sight.
        return self.gpu.put(value) if name == "grad" else _SAYS[name]

    def _to(self, tensor, *args, copy=False, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor) and _on_gpu(args[0]):
            device = DEVICE
        if device is not None and device.type == "meta":
            return tensor.to(*args, **kwargs)
        converted = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        if _on_gpu(tensor):
            self.gpu.put(converted)
        return converted if device is None else self.gpu.move(converted, _is_cuda(device))


def _place(name, args, kwargs):
    """Whether a result is on the GPU. Raises where CUDA would refuse the arguments."""
    tensors = list(_tensors(*args, *kwargs.values()))
    here = [tensor for tensor in tensors if not _on_gpu(tensor)]
    if len(here) == len(tensors):
        return False
    if name in ("tensor", "as_tensor"):
        return isinstance(args[0], Tensor)
    if name in ("__getitem__", "__setitem__"):
        _check_indexing(name, *args)
        return _on_gpu(args[0])
    if name in _SHAPE_OF_THE_REST:
        return _on_gpu(args[0])
    if name == "grad":
        return _on_gpu(next(_tensors(args[1])))
    if any(tensor.ndim or name in _NO_CPU_SCALARS for tensor in here):
        raise _mixed(name)
    in_place = name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))
    if any(not _on_gpu(out) for out in _tensors(kwargs.get("out"), args[:1] if in_place else ())):
        raise _mixed(name)
    if name in _PRODUCTS and not (tensors[0].is_floating_point() or tensors[0].is_complex()):
        raise RuntimeError(f"CUDA has no {name} for {tensors[0].dtype}")
    return True


def _check_indexing(name, tensor, index, value=None):
    parts = index if isinstance(index, tuple) else (index,)
    if not _on_gpu(tensor) and any(part.ndim and _on_gpu(part) for part in _tensors(*parts)):
        raise RuntimeError("a tensor on the CPU is indexed from the GPU")
    # Writing to a slice is a copy, which may cross. Writing to chosen places may not.
    chosen = any(isinstance(part, list) or getattr(part, "ndim", 0) for part in parts)
    if chosen and any(one.ndim and _on_gpu(one) != _on_gpu(tensor) for one in _tensors(value)):
        raise _mixed(name)


def _as_cudnn(args, output):
    def refuse(gradient):
        raise RuntimeError("cuDNN's RNN has no backward pass in eval mode")

    training = args[6]
    if torch.backends.cudnn.enabled and not training and output.requires_grad:
        output.register_hook(refuse)


def _functions(gpu):
    """What stands in for each function of torch that would ask the driver."""

    def giving(value):
        return lambda *args, **kwargs: gpu.use() or value

    def flatten(weights, *rest):
        """cuDNN moves an RNN's weights into a buffer of its own, out of any that they shared."""
        with torch._C.DisableTorchFunction():
            for weight in weights:
                weight.set_(gpu.put(weight.detach().clone()))

    def acceptable(tensor):
        return torch.backends.cudnn.enabled and tensor.is_cuda

    stream = Generator(DEVICE)
    properties = SimpleNamespace(name=NAME, uuid="GPU-0", major=8, minor=0, total_memory=24 << 30)
    answers = {
        **dict.fromkeys(["init", "set_device", "synchronize", "reset_peak_memory_stats"]),
        **dict.fromkeys(["memory_reserved", "memory_allocated", "max_memory_allocated"], 0),
        **dict.fromkeys(["max_memory_reserved", "current_device"], 0),
        "get_device_name": NAME,
        "get_device_capability": (8, 0),
        "get_device_properties": properties,
        "mem_get_info": (23 << 30, 24 << 30),
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
    }
    return {
        **{f"torch.cuda.{name}": giving(value) for name, value in answers.items()},
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.is_initialized": lambda: gpu.process == os.getpid(),
        "torch.cuda.empty_cache": lambda: None,
        "torch.cuda.default_generators": (stream,),
        "torch.cuda.get_rng_state": lambda device=0: stream.get_state(),
        "torch.cuda.set_rng_state": lambda state, device=0: stream.set_state(state),
        "torch.cuda.device_of": lambda tensor: nullcontext(),
        "torch.Generator": Generator,
        "torch.backends.cudnn.is_acceptable": acceptable,
        "torch._use_cudnn_rnn_flatten_weight": lambda: True,
        "torch._cudnn_rnn_flatten_weight": flatten,
    }


@contextmanager
def pretend_cuda():
    gpu, start = Gpu(), threading.Thread.start

    def start_under_the_rules(thread):
        run = thread.run

        def run_under_the_rules():
            with Rules(gpu):
                run()

        thread.run = run_under_the_rules
        start(thread)

    with ExitStack() as stack:
        for name, stand_in in _functions(gpu).items():
            stack.enter_context(mock.patch(name, stand_in))
        stack.enter_context(mock.patch("threading.Thread.start", start_under_the_rules))
        stack.enter_context(Rules(gpu))
        yield gpu


_FOR_GOOD = ExitStack()


def install():
    """Pretend for the rest of this process: the `setup` of a command."""
    _FOR_GOOD.enter_context(pretend_cuda())
