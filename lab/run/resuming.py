"""Which directory a run goes into, and whether a stored run may be continued."""

import itertools
import json
import logging
import shlex
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ...core.errors import InputError
from ...server.checkpoint import Checkpoint
from ..config.experiment import Experiment
from ..config.loading import load_experiment
from ..config.overrides import Overrides
from ..config.presets import DEFAULT_PRESET
from ..config.roles import incidental
from ..config.yaml_text import read_yaml
from ..records.damage import find_damage
from ..records.directory import Records
from ..records.provenance import as_it_ran, changes
from ..records.stored import StoredRun

log = logging.getLogger(__name__)

RUNS = Path("runs")


def choose(
    source: str | None, overrides: Overrides, out: Path | None, resume: bool
) -> tuple[Experiment, Path]:
    """The experiment asked for and its directory. Nothing is written yet."""
    if resume and source is None and out and (out / "manifest.json").exists():
        return load_experiment(out, overrides), out
    experiment = load_experiment(source, overrides)
    run = Path(source or "").expanduser()
    elsewhere = source and (out is None or out.resolve() != run.resolve())
    if elsewhere and experiment.costs is None and (run / "costs.json").is_file():
        experiment = experiment.model_copy(update={"costs": str(run.absolute())})
    if out is None and resume:
        out = _newest_unfinished(experiment)
    return experiment, out or _new_directory(Path(source or DEFAULT_PRESET).stem)


def open_run(records: Records, asked: Experiment, resume: bool) -> Experiment:
    """Create the run, or reopen the one that is there. Returns the experiment to run."""
    if not records.holds_run:
        records.create(asked)
        return asked
    if not resume:
        raise InputError(
            f"{records.path} holds a run already. Continue it with --resume, or give --out "
            "another directory."
        )
    experiment = _continuation(records.path, asked)
    _check_progress(records, experiment.rounds)
    records.reopen()
    return experiment


def has_finished(path: Path) -> bool:
    """An extension that is under way has not, though its earlier results are there."""
    last = StoredRun(path).summary.get("rounds")
    return last is not None and last == _planned_rounds(path)


def can_go_on(path: Path) -> bool:
    """Whether a run has a whole checkpoint of its last results or later, and the logs up to it."""
    damage, checkpoint = find_damage(path), Checkpoint(path / "checkpoint")
    try:
        state = checkpoint.load()
        if damage:
            return _is_mendable(path, damage, state["round"])
        logs = state["observer"]["logs"].items()
        return state["round"] >= StoredRun(path).summary.get("rounds", 0) and all(
            (path / f"{name}.jsonl").stat().st_size >= size for name, size in logs
        )
    except (InputError, OSError):
        return False


def _is_mendable(path: Path, damage: str, saved: int) -> bool:
    return str(path / "summary.json") in damage and saved >= _planned_rounds(path)


def _continuation(path: Path, asked: Experiment) -> Experiment:
    run = StoredRun(path)
    population = run.config["clients"]["population"]
    if asked.clients.population == "auto" and population != "auto":
        asked = asked.sized(population)
    free = incidental(asked.timed and not asked.replay) | {"rounds"}
    for key, (old, new) in changes(run, asked).items():
        if key not in free or (key == "rounds" and new < old):
            raise InputError(
                f"cannot resume {path}: it has {key}={json.dumps(old):.120}, and this experiment "
                f"has {json.dumps(new):.120}. A resumed run can only get more rounds. Name no "
                "experiment to use its own, with experiment.yaml as the run wrote it, or start a "
                f"new run from it with {shlex.quote(f'init={path}')}."
            )
    return as_it_ran(asked, run)


def _check_progress(records: Records, rounds: int) -> None:
    """Refuse whatever would drop finished rounds. A damaged summary is worked out again."""
    path, summary = records.path, records.path / "summary.json"
    saved = records.checkpoint.round() if records.checkpoint.exists() else 0
    if summary.exists() and (damage := find_damage(path)):
        if not _is_mendable(path, damage, saved):
            raise InputError(f"{damage} Restore it from a copy, or start a new run.")
        log.warning("%s It is written anew.", damage)
        summary.unlink()
    finished = StoredRun(path).summary.get("rounds", 0)
    if saved < finished and not (rounds == finished and has_finished(path)):
        weights = shlex.quote(f"init={path / 'model.safetensors'}")
        raise InputError(
            f"cannot resume {path}: it finished at round {finished} and has no checkpoint of that "
            f"round. Start a new run from its weights with {weights}."
        )
    if rounds <= saved and not (rounds == saved and saved in (finished, _planned_rounds(path))):
        raise InputError(
            f"cannot resume {path}: it stands at round {saved}. Set rounds above that."
        )


def _planned_rounds(path: Path) -> int:
    tree = read_yaml(path / "experiment.yaml")
    if not isinstance(tree, dict) or not isinstance(tree.get("rounds"), int):
        raise InputError(f"{path / 'experiment.yaml'} is damaged. Restore it from a copy.")
    return int(tree["rounds"])


def _newest_unfinished(asked: Experiment) -> Path | None:
    manifests = sorted(RUNS.glob("*/manifest.json"), key=lambda path: -path.stat().st_mtime)
    for path in (manifest.parent for manifest in manifests):
        with suppress(InputError):
            if not has_finished(path):
                _continuation(path, asked)
                return path
    return None


def _new_directory(name: str) -> Path:
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (RUNS / (f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
