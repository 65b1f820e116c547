"""Whether an experiment fits in this machine's memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from ...client.pool import StartMethod
from ...core.cgroups import memory_limit
from ...core.devices import find_devices
from ...core.errors import InputError
from ..config.experiment import Experiment

# A worker's private memory before its model, and a CUDA context's on the host and on the GPU.
_WORKER_BYTES = {"fork": 40 << 20, "spawn": 320 << 20}
_CONTEXT_BYTES = 600 << 20
# Received model, working copy, gradient, momentum and update.
_WORKER_COPIES = 5
# Beside the matrix: the model, its broadcast, the aggregate, the next model and its checkpoint.
_SERVER_COPIES = 5


def free_memory() -> int:
    """What the machine has free, or a container's or a batch job's limit if that is less."""
    free, limit = psutil.virtual_memory().available, memory_limit()
    return min(free, limit - psutil.Process().memory_info().rss) if limit else free


def check_matrix(per_round: int, values: int, whole: bool = True) -> None:
    needed, free = 4 * values * (per_round + _SERVER_COPIES), free_memory()
    if needed > free:
        raise InputError(
            f"the server needs {_size(needed)} for {per_round} updates of {values:,} values"
            f"{'' if whole else ' or more'} "
            f"({_size(4 * values * per_round)} for the matrix alone), and {_size(free)} is free. "
            "Lower clients.per_round, or choose a smaller model."
        )


@contextmanager
def within_memory(rows: int) -> Iterator[None]:
    """Refuse a model as it is built, each tensor before its pages are first written to.

    `rows` is how many updates will hold each parameter: 0 if some may yet be frozen.
    """
    free, total = free_memory(), 0

    def refusal(size: str) -> InputError:
        return InputError(
            f"task.model: it has {size}, and {_size(free)} of memory is free. Choose a smaller one."
        )

    def count(module: nn.Module, name: str, parameter: Tensor | None) -> None:
        nonlocal total
        values = (
            0 if parameter is None or is_lazy(parameter) or parameter.is_meta else parameter.numel()
        )
        total += values
        if rows and 4 * values * (rows + _SERVER_COPIES) > free:
            check_matrix(rows, values, whole=False)
        if 8 * total > free:  # the module, and the vector that it is copied into
            raise refusal(f"at least {total:,} values")

    try:
        with nn.modules.module.register_module_parameter_registration_hook(count):
            yield
    except (RuntimeError, MemoryError, TypeError) as error:
        if not re.search("allocate|overflow", str(error), re.IGNORECASE):
            raise
        raise refusal("a tensor that is too large to allocate") from None


def local_processes(experiment: Experiment, values: int, method: StartMethod) -> int:
    """How many workers to start here. A number that the user gave is used or refused."""
    clients = experiment.clients
    devices = [d for name in clients.device for d in find_devices(name, "clients.device")]
    gpus = [device for device in devices if device.type == "cuda"]
    copies = 4 * values * _WORKER_COPIES
    each = _WORKER_BYTES[method] + (_CONTEXT_BYTES if gpus else copies)
    each += experiment.task.model.worker_bytes
    free = free_memory() - 4 * values * (clients.per_round + _SERVER_COPIES)
    limits = {"memory": (each, int(0.9 * free) // each)}
    for gpu in gpus:
        fitting = torch.cuda.mem_get_info(gpu)[0] // (_CONTEXT_BYTES + copies)
        limits[str(gpu)] = (_CONTEXT_BYTES + copies, fitting * len(devices) // gpus.count(gpu))
    scarce, (each, most) = min(limits.items(), key=lambda item: item[1][1])
    if experiment.processes <= most:
        return experiment.processes
    if clients.processes is None and most >= 1:
        return min(most, clients.per_round)
    raise InputError(
        f"{experiment.processes} client processes of about {_size(each)} each do not fit in "
        f"{scarce}, which has room for {max(most, 0)}. Lower clients.processes."
    )


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
