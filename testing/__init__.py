"""The checks that every built-in method passes, for your own.

Each function takes a name or `{name: ..., option: ...}`, runs the method on a tiny task in this
process, and raises `AssertionError` that lists every promise it broke. No test runner is needed.
A check that cannot run here is logged as skipped.
"""

import importlib
import logging
from collections.abc import Mapping
from typing import Any
from unittest import SkipTest

from ..core.errors import InputError

__all__ = [
    "check_dataset",
    "check_defense",
    "check_model",
    "check_objective",
    "check_strategy",
    "check_trigger",
]

Spec = str | Mapping[str, Any]

_log = logging.getLogger(__name__)


def check_defense(spec: Spec | list[Spec]) -> None:
    """A list is checked as one pipeline."""
    _run("defenses", "DEFENSE_CHECKS", spec)


def check_trigger(spec: Spec) -> None:
    _run("attacks", "TRIGGER_CHECKS", spec)


def check_strategy(spec: Spec) -> None:
    _run("attacks", "STRATEGY_CHECKS", spec)


def check_model(spec: Spec) -> None:
    _run("tasks", "MODEL_CHECKS", spec)


def check_dataset(spec: Spec, path: str | None = None) -> None:
    """`path` is what an experiment would give as `task.path`."""
    _run("tasks", "DATASET_CHECKS", spec, path)


def check_objective(spec: Spec, kind: str = "image") -> None:
    """`kind` is the task to try it on: image, table, text, next_word or series."""
    _run("tasks", "OBJECTIVE_CHECKS", spec, kind)


def _run(module: str, suite: str, spec: object, *more: object) -> None:
    broken: dict[str, Exception] = {}
    for check in getattr(importlib.import_module(f".{module}", __name__), suite):
        try:
            check(spec, *more)
        except InputError:
            raise
        except SkipTest as why:
            _log.warning("%s: skipped '%s': %s.", spec, check.__name__.replace("_", " "), why)
        except Exception as error:  # noqa: BLE001 - a crash in the method breaks the promise too
            broken[check.__name__.replace("_", " ")] = error
    if broken:
        lines = [f"- {name}: {type(error).__name__}: {error}" for name, error in broken.items()]
        raise AssertionError("\n".join([f"{spec} fails:", *lines])) from next(iter(broken.values()))
