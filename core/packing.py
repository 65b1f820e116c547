"""Nested state as bytes, with no pickle: safetensors for the tensors, JSON for the rest.

A tree holds dicts (keyed by strings or integers), lists, tensors, bytes, strings, numbers, truth
values and None. Tuples come back as lists, and tensors come back on the CPU.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

State = dict[Any, Any]


def pack(tree: Any) -> bytes:
    tensors: dict[str, torch.Tensor] = {}

    def store(part: torch.Tensor | bytes) -> str:
        key, tensor = str(len(tensors)), as_tensor(part)
        tensors[key] = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        return key

    outline = json.dumps(to_outline(tree, store)).encode()
    return safetensors.torch.save({**tensors, "outline": as_tensor(outline)})


def unpack(data: bytes) -> Any:
    """The inverse of `pack`. Raises ValueError for anything that `pack` did not write."""
    try:
        tensors = safetensors.torch.load(data)
        return from_outline(json.loads(tensors["outline"].numpy().tobytes()), tensors.__getitem__)
    except (SafetensorError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"not packed state: {error}") from error


def to_outline(tree: Any, store: Callable[[torch.Tensor | bytes], Any]) -> Any:
    """The tree as JSON values, with the reference that `store` gives for each tensor and bytes."""
    if isinstance(tree, torch.Tensor | bytes):
        return {"bytes" if isinstance(tree, bytes) else "tensor": store(tree)}
    if isinstance(tree, Mapping):
        return {"items": [[key, to_outline(value, store)] for key, value in tree.items()]}
    if isinstance(tree, list | tuple):
        return [to_outline(value, store) for value in tree]
    return tree


def from_outline(outline: Any, fetch: Callable[[Any], torch.Tensor]) -> Any:
    if isinstance(outline, list):
        return [from_outline(value, fetch) for value in outline]
    if not isinstance(outline, dict):
        return outline
    if "tensor" in outline:
        return fetch(outline["tensor"])
    if "bytes" in outline:
        return fetch(outline["bytes"]).numpy().tobytes()
    return {key: from_outline(value, fetch) for key, value in outline["items"]}


def as_tensor(data: torch.Tensor | bytes) -> torch.Tensor:
    if isinstance(data, torch.Tensor):
        return data
    return torch.from_numpy(np.frombuffer(data, dtype=np.uint8).copy())
