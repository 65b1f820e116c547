"""Defenses, and the pipeline that composes them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .functional import aggregate

__all__ = ["aggregate"]

_HOMES = {"aggregate": "functional"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
