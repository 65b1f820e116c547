"""Which directory a run goes into, and whether a stored run may be continued."""

import itertools
import json
from datetime import datetime
from pathlib import Path

from ...core.errors import InputError
from ..config.experiment import Experiment
from ..config.keys import INCIDENTAL
from ..config.loading import differences, load_experiment
from ..config.overrides import Overrides
from ..config.presets import DEFAULT_PRESET
from ..records.directory import Records

RUNS = Path("runs")

FREE = INCIDENTAL | {"rounds"}


def choose(
    source: str | None, overrides: Overrides, out: Path | None, resume: bool
) -> tuple[Experiment, Path]:
    """The experiment asked for and its directory. Nothing is written yet."""
    if resume and source is None and out and (out / "manifest.json").exists():
        return load_experiment(out, overrides), out
    experiment = load_experiment(source, overrides)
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
    records.reopen()
    return _continuation(records.path, asked)


def _continuation(path: Path, asked: Experiment) -> Experiment:
    stored = load_experiment(path)
    if asked.clients.population == "auto" and stored.clients.population != "auto":
        asked = asked.sized(stored.population)
    for key, (old, new) in differences(stored.tree(), asked.tree()).items():
        if key not in FREE or (key == "rounds" and new < old):
            raise InputError(
                f"cannot resume {path}: it has {key}={json.dumps(old):.120}, and this experiment "
                f"has {json.dumps(new):.120}. A resumed run can only get more rounds. Name no "
                f"experiment to use its own, or start a new run from it with init={path}."
            )
    return asked


def _newest_unfinished(asked: Experiment) -> Path | None:
    manifests = sorted(RUNS.glob("*/manifest.json"), key=lambda path: -path.stat().st_mtime)
    for path in (manifest.parent for manifest in manifests):
        if not (path / "summary.json").exists():
            try:
                _continuation(path, asked)
            except InputError:
                continue
            return path
    return None


def _new_directory(name: str) -> Path:
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (RUNS / (f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
