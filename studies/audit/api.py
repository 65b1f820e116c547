"""Auditing from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ...lab.run.api import as_yaml, call_command
from .results import AuditResults

Defense = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]


def audit(
    experiment: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    defenses: Sequence[Defense] | Defense = (),
    goal: Literal["backdoor", "untargeted"] | None = None,
    budget: Literal["quick", "standard"] = "quick",
    tuning: bool = True,
    out: str | os.PathLike[str] | None = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
    jobs: int | None = None,
    cluster: str | None = None,
    quiet: bool = False,
) -> AuditResults:
    """Audit defenses as `fedsiege audit` does, in other processes, and return the results.

    Each of `defenses` is a name, a mapping with options, or a list of these for a pipeline. It
    raises `InputError` for a setting that cannot work, and `RunError` if a trial fails.
    """
    listed = [defenses] if isinstance(defenses, str | Mapping) else defenses
    flags = [f"--defense={one if isinstance(one, str) else as_yaml(one)}" for one in listed]
    options = {"goal": goal, "budget": budget, "out": out, "jobs": jobs, "cluster": cluster}
    flags += [f"--{name}={value}" for name, value in options.items() if value is not None]
    flags += ["--no-tuning"] * (not tuning)
    return AuditResults(
        Path(call_command(["audit", *flags], experiment, overrides, plugins, quiet))
    )
