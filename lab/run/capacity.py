"""Whether an experiment fits in this machine's memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from ...core.cgroups import memory_limit, slurm_memory
from ...core.errors import InputError

# Beside the matrix: the model, its broadcast, the aggregate, the next model and its checkpoint.
_SERVER_COPIES = 5


def free_memory() -> int:
    """What the machine has free, or a container's or a batch job's limit if that is less."""
    used = psutil.Process().memory_info().rss
    left = [limit - used for limit in (memory_limit(), slurm_memory()) if limit]
    return min([psutil.virtual_memory().available, *left])


def server_bytes(per_round: int, values: int, pinned: bool = False) -> int:
    """A server on a GPU pins its matrix, and torch rounds pinned memory up to a power of two."""
    matrix = 4 * values * per_round
    return (1 << (matrix - 1).bit_length() if pinned else matrix) + 4 * values * _SERVER_COPIES


def check_matrix(per_round: int, values: int, whole: bool = True, pinned: bool = False) -> None:
    needed, free = server_bytes(per_round, values, pinned), free_memory()
    if needed > free:
        raise InputError(
            f"the server needs {size_text(needed)} for {per_round} updates of {values:,} values"
            f"{'' if whole else ' or more'} "
            f"({size_text(4 * values * per_round)} for the matrix alone), and {size_text(free)} "
            "is free. Lower clients.per_round, or choose a smaller model."
        )


@contextmanager
def within_memory(rows: int) -> Iterator[None]:
    """Refuse a model as it is built, each tensor before its pages are first written to.

    `rows` is how many updates will hold each parameter: 0 if some may yet be frozen.
    """
    free, total = free_memory(), 0

    def refusal(size: str) -> InputError:
        return InputError(
            f"task.model: it has {size}, and {size_text(free)} of memory is free. Choose a "
            "smaller one."
        )

    def count(module: nn.Module, name: str, parameter: Tensor | None) -> None:
        nonlocal total
        values = (
            0 if parameter is None or is_lazy(parameter) or parameter.is_meta else parameter.numel()
        )
        total += values
        if rows and server_bytes(rows, values) > free:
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


def size_text(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
