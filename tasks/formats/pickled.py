"""Plain values picked out of a pickle's opcodes. The pickle is never run."""

import pickletools
import warnings
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import torch

from ..files.store import Member

_INTEGERS = ("INT", "BININT", "BININT1", "BININT2")


def read_values(file: Member) -> list[str | int]:
    """The strings and whole numbers, in order. Bytes come as Latin-1 strings, as Python 2's do."""
    values: list[str | int] = []
    with file.parsing("a pickle"), warnings.catch_warnings(action="ignore"):
        for opcode, value, _ in pickletools.genops(file.read()):
            if isinstance(value, bytes | bytearray):
                values.append(value.decode("latin-1"))
            elif isinstance(value, str) or (isinstance(value, int) and opcode.name in _INTEGERS):
                values.append(value)
    return values


def pixels(file: Member, values: list[str | int], shape: Sequence[int]) -> torch.Tensor:
    """The largest string, as the bytes of images."""
    with file.parsing("a pickled array of images"):
        content = max((value for value in values if isinstance(value, str)), key=len)
        return torch.tensor(np.frombuffer(content.encode("latin-1"), np.uint8).reshape(-1, *shape))


def numbers_under(file: Member, values: list[str | int], key: str) -> torch.Tensor:
    """The list of whole numbers that follows a dictionary's key."""
    with file.parsing(f"a pickled dictionary with '{key}'"):
        found = takewhile(lambda value: isinstance(value, int), values[values.index(key) + 1 :])
        return torch.tensor(list(found), dtype=torch.int64)
