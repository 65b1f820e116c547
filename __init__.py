"""Attacks and defenses in federated learning, measured on real processes and a real clock."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.errors import FedsiegeError, InputError, RunError
    from .lab.api import run
    from .lab.comparison.frames import load
    from .lab.library.flower import FlowerStrategy as FlowerStrategy
    from .lab.library.pipeline import Pipeline

__all__ = ["FedsiegeError", "InputError", "Pipeline", "RunError", "load", "run"]

_HOMES = {
    "FedsiegeError": "core.errors",
    "FlowerStrategy": "lab.library.flower",
    "InputError": "core.errors",
    "Pipeline": "lab.library.pipeline",
    "RunError": "core.errors",
    "load": "lab.comparison.frames",
    "run": "lab.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
