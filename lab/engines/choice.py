"""Running an experiment on this machine, under the engine that it names."""

from collections.abc import Callable
from pathlib import Path

from ..config.experiment import Experiment
from ..records.stored import StoredRun
from .hosting import Hosting


def run_experiment(
    experiment: Experiment,
    out: Path,
    resume: bool,
    hosting: Hosting,
    after_fork: Callable[[], None] = lambda: None,
) -> StoredRun:
    """Real processes are forked, so nothing may have started a thread before `after_fork`."""
    if experiment.engine == "simulated":
        from .simulated.engine import simulate

        after_fork()
        return simulate(experiment, out, resume, hosting)
    from .processes.launcher import run_locally

    return run_locally(experiment, out, resume, hosting, after_fork)
