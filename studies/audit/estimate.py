"""`--dry-run`: the runs that an audit takes, and their time, from a few rounds of each kind."""

import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ...core.errors import RunError
from ...lab.records.stored import StoredRun
from ..sweeps.batch import BatchRunner
from ..sweeps.cell import CellResult
from ..sweeps.machine import Machine
from ..sweeps.naming import RunRequest
from ..sweeps.variants import changed, control_of
from .candidates import AttackSpace
from .protocol import BATCH
from .request import AuditRequest
from .threat import Stages
from .tuning import settings_of

_TIMED_ROUNDS = 4
_CARRIED = 2  # members of the ensemble that go through the halving whatever their rank
_SHADOWED = 0.15  # about the share of a search's attacks that try their updates on the defense


@dataclass(frozen=True)
class Estimate:
    """Tuning and the search may end early, so `runs` is about the most that there will be."""

    runs: int
    seconds: float


def estimate(
    request: AuditRequest, space: AttackSpace, defense: Stages, machine: Machine, out: Path
) -> Estimate:
    threat, budget = request.threat, request.budget
    settings = len(settings_of(defense, budget.settings, request.seeds.tuning[0]))
    tuned = settings * budget.tuning_seeds * (request.tunes and settings > 1)
    firsts = {one.name for one in space.ensemble() + space.others()}
    attacked = len(firsts) + len(space.starts()[: budget.starts]) + BATCH * budget.batches
    attacked += budget.plugin_draws * len(space.plugins(ranged=True))
    before = [1, *(seeds for _, seeds in budget.rungs)]
    attacked += sum(
        (n + _CARRIED) * (seeds - had)
        for (n, seeds), had in zip(budget.rungs, before, strict=False)
    )
    attacked += tuned * len(space.ensemble()[: budget.tuning_attacks]) + 2 * budget.held_out_seeds
    seeds = tuned + before[-1] + 2 * budget.held_out_seeds  # each has a control, and a prefix
    controls = seeds + min(len(space.choices["trigger"]), 4)

    config, done = threat.config, threat.inherited_rounds
    first = threat.experiment(defense, space.ensemble()[0].attack, 0, held_out=True)
    prefix = (config.attack.start - 1 - done) * bool(threat.prefix(first))
    rounds = config.rounds - done - prefix
    window = threat.window(config)[1] - max(config.attack.start, done + 1) + 1
    start_s, clean_s, attack_s, slots = _measure(request, space, defense, machine, out)
    runs = attacked + controls + seeds * bool(prefix)
    seconds = runs * start_s + clean_s * ((attacked + controls) * rounds + seeds * prefix)
    seconds += attacked * window * max(0.0, attack_s - clean_s)
    return Estimate(runs, seconds / (1 if first.races_processes else slots))


def _measure(
    request: AuditRequest, space: AttackSpace, defense: Stages, machine: Machine, out: Path
) -> tuple[float, float, float, int]:
    """Seconds to start a run, for a clean round and for an attacked one, and the runs at a time."""
    members = [space.ensemble()[0].attack, *(one.attack for one in space.ensemble())]
    trials = [request.threat.experiment(defense, attack, 0, held_out=False) for attack in members]
    knowing = next((one for one in trials if one.attack.knows_defense), trials[0])
    short = {"rounds": _TIMED_ROUNDS, "init": None, "attack.start": 1, "attack.stop": None}
    # The first run imports what the others then find loaded.
    kinds = [(control_of(trials[0]), 1), (control_of(trials[0]), 0), (trials[0], 0), (knowing, 0)]
    times = [(0.0, 0.0)]
    shared = next(filter(Path.is_dir, out.absolute().parents)) if machine.cluster else None
    scratch = tempfile.TemporaryDirectory(prefix=".fedsiege-", dir=shared)
    with scratch as folder, BatchRunner(Path(folder), machine) as batch:
        for trial, seed in kinds:
            timed = changed(trial, "the audit's trial", short, {"seed": seed})
            (result,) = batch.run([RunRequest("a timed trial", timed)])
            if result.failure and not result.refused:
                raise RunError(f"a short trial failed: {result.failure}")
            times.append(_seconds(result) if result.seconds and not result.failure else times[-1])
        slots = len(batch.slots)
    (start_s, clean_s), (_, plain_s), (_, knowing_s) = times[-3:]
    return start_s, clean_s, (1 - _SHADOWED) * plain_s + _SHADOWED * knowing_s, slots


def _seconds(result: CellResult) -> tuple[float, float]:
    """To start, and for a round."""
    events = [datetime.fromisoformat(row["time"]) for row in StoredRun(result.path).rows("events")]
    within = (events[-1] - events[0]).total_seconds()
    return result.seconds - within, within / _TIMED_ROUNDS
