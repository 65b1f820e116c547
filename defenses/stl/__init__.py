"""Signal temporal logic over batches of traces: parse a formula, evaluate it, or infer one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .formula import Formula, parse
    from .inference import Property
    from .templates import infer

__all__ = ["Formula", "Property", "infer", "parse"]

_HOMES = {"Formula": "formula", "Property": "inference", "infer": "templates", "parse": "formula"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
