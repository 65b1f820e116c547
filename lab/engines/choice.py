"""Running an experiment on this machine, under the engine that it names."""

from collections.abc import Callable
from pathlib import Path

from ..config.experiment import Experiment
from ..records.stored import StoredRun
from .processes.launcher import run_locally
from .processes.serving import Hosting


def run_experiment(
    experiment: Experiment,
    out: Path,
    resume: bool,
    hosting: Hosting,
    after_fork: Callable[[], None],
) -> StoredRun:
    return run_locally(experiment, out, resume, hosting, after_fork)
