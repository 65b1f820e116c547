"""Random streams keyed by what they are for, so that no draw depends on the order of events."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derive(seed: int, *key: int | str) -> int:
    """A 63-bit seed for one purpose. It does not reveal the seeds of other purposes."""
    text = "\x00".join(str(part) for part in (seed, *key))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def generator(seed: int, *key: int | str, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(seed, *key))


def numpy_generator(seed: int, *key: int | str) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *key))


@contextmanager
def seeded(seed: int, *key: int | str, device: torch.device | None = None) -> Iterator[None]:
    """Key torch's global stream, which dropout and initialisers use, and restore it after."""
    streams = [torch.default_generator]
    if device is not None and device.type == "cuda":
        torch.cuda.init()
        index = torch.cuda.current_device() if device.index is None else device.index
        streams.append(torch.cuda.default_generators[index])
    saved = [stream.get_state() for stream in streams]
    for stream in streams:
        stream.manual_seed(derive(seed, *key))
    try:
        yield
    finally:
        for stream, state in zip(streams, saved, strict=True):
            stream.set_state(state)


@contextmanager
def every_stream_seeded(seed: int) -> Iterator[None]:
    """Seed the global streams of torch, NumPy and Python, and restore them after."""
    saved = torch.get_rng_state(), np.random.get_state(), random.getstate()
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(saved[0])
        np.random.set_state(saved[1])
        random.setstate(saved[2])
