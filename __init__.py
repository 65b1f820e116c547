"""Attacks and defenses in federated learning, measured on real processes and a real clock."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.errors import FedsiegeError, InputError, RunError
    from .integrations.flower import FlowerStrategy as FlowerStrategy
    from .integrations.flower_attacker import FlowerAttacker as FlowerAttacker
    from .integrations.pipeline import Pipeline
    from .lab.run.api import run
    from .studies.audit.api import audit
    from .studies.loading import load

__all__ = ["FedsiegeError", "InputError", "Pipeline", "RunError", "audit", "load", "run"]

_HOMES = {
    "FedsiegeError": "core.errors",
    "FlowerAttacker": "integrations.flower_attacker",
    "FlowerStrategy": "integrations.flower",
    "InputError": "core.errors",
    "Pipeline": "integrations.pipeline",
    "RunError": "core.errors",
    "audit": "studies.audit.api",
    "load": "studies.loading",
    "run": "lab.run.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
