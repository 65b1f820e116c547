"""Random streams keyed by what they are for, so that no draw depends on the order of events."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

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


def seeded(
    seed: int, *key: int | str, device: torch.device | None = None
) -> AbstractContextManager[None]:
    """Key the global streams, which dropout and initialisers use, and restore them after."""
    return seeded_with(derive(seed, *key), device)


@contextmanager
def seeded_with(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """The same from a seed that is already derived. A user's model may use NumPy's or Python's."""
    streams = [torch.default_generator]
    if device is not None and device.type == "cuda":
        torch.cuda.init()
        index = torch.cuda.current_device() if device.index is None else device.index
        streams.append(torch.cuda.default_generators[index])
    saved = [stream.get_state() for stream in streams]
    numpys, pythons = np.random.get_state(), random.getstate()
    for stream in streams:
        stream.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)
    try:
        yield
    finally:
        for stream, state in zip(streams, saved, strict=True):
            stream.set_state(state)
        np.random.set_state(numpys)
        random.setstate(pythons)
