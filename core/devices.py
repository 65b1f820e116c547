"""Turning a device's name into one that this machine has."""

import re
from typing import Any

import torch

from .errors import InputError


def device_name(given: Any) -> str:
    name = str(given).strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", name):
        raise ValueError(f"expected auto, cpu, cuda or cuda:N, found {given!r:.40}.")
    return name


def find_devices(name: str, setting: str) -> list[torch.device]:
    """`auto` and `cuda` stand for every GPU. `setting` names the source in an error."""
    try:
        name = device_name(name)
    except ValueError as error:
        raise InputError(f"{setting}: {error}") from None
    count = 0 if name == "cpu" or not torch.cuda.is_available() else torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not count):
        return [torch.device("cpu")]
    gpus = [torch.device("cuda", index) for index in range(count)]
    found = [gpu for gpu in gpus if name in ("auto", "cuda", str(gpu))]
    if not found:
        has = f"only cuda:0 to cuda:{count - 1}" if count else "no CUDA device that torch can use"
        raise InputError(f"{setting}={name}, but this machine has {has}. Set it to cpu or auto.")
    return found
