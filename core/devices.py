"""Turning a device's name into one that this machine has."""

import functools
import logging
import re
from typing import Any

import torch

from .errors import InputError

log = logging.getLogger(__name__)


def device_name(given: Any) -> str:
    name = str(given).strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", name):
        raise ValueError(f"expected auto, cpu, cuda or cuda:N, found {given!r:.40}.")
    return name


def find_devices(name: str, setting: str) -> list[torch.device]:
    """`auto` and `cuda` stand for every GPU that works. `setting` names the source in an error."""
    try:
        name = device_name(name)
    except ValueError as error:
        raise InputError(f"{setting}: {error}") from None
    if name == "cpu":
        return [torch.device("cpu")]
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.device("cuda", index) for index in range(count)]
    named = [gpu for gpu in gpus if name in ("auto", "cuda", str(gpu))]
    faults = {gpu: _fault(gpu, alone=len(named) == 1) for gpu in named}
    working = [gpu for gpu in named if not faults[gpu]]
    why = " ".join(filter(None, faults.values()))
    if name != "auto" and not working:
        has = f"only cuda:0 to cuda:{count - 1}" if count else "no CUDA device that torch can use"
        why = why or f"this machine has {has}."
        raise InputError(f"{setting}={name}, but {why} Set it to cpu or auto.")
    chosen = working or [torch.device("cpu")]
    said = f"{setting}={name} chose {', '.join(map(str, chosen))}"
    if why:
        _say_once(logging.WARNING, f"{said}, since {why}")
    elif name == "auto":
        absent = "torch finds no GPU" if torch.version.cuda else "this build of torch has no CUDA"
        why = f"torch can use the {torch.cuda.get_device_name(working[0])}" if working else absent
        _say_once(logging.INFO, f"{said}, since {why}")
    return chosen


def _fault(gpu: torch.device, alone: bool) -> str:
    """Why torch cannot compute there, if it cannot. It finds GPUs that it has no kernels for."""
    try:
        # Trying a GPU takes some of its memory for good, and of several this process may use one.
        if alone or not _has_kernels(gpu):
            torch.ones(1, device=gpu).add(1).item()
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return (
            f"torch {torch.__version__} failed to run on {gpu} ({cause}). If the GPU is free, "
            "install a build of torch that supports it and its driver."
        )
    return ""


def _has_kernels(gpu: torch.device) -> bool:
    major, minor = torch.cuda.get_device_capability(gpu)
    return any(f"sm_{major}{older}" in torch.cuda.get_arch_list() for older in range(minor + 1))


@functools.cache
def _say_once(level: int, message: str) -> None:
    log.log(level, "%s", message)
