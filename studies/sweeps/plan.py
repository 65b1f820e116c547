"""From the grid's points to validated cells, and the runs that they need."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core import plugins
from ...core.errors import InputError
from ...core.options import explain
from ...defenses.base import Defense
from ...lab.config.experiment import Experiment
from ...lab.config.keys import INCIDENTAL
from ...lab.config.loading import differences, validate
from ...lab.config.overrides import apply
from ...lab.config.yaml_text import read_yaml
from .format import Pretrain
from .grid import Point

# A rerun may change these and keep its cells. Stored sweeps' folder names hash the one left out.
_INCIDENTAL = INCIDENTAL - {"clients.settle"}


@dataclass(frozen=True)
class PlannedCell:
    point: Point
    experiment: Experiment
    pretraining: Experiment | None


@dataclass(frozen=True)
class SweepRun:
    """One run. Its folder is named by all that decides its result, so a stale one is never reused.

    Attributes:
        folder: Relative to the sweep's directory.
        after: The pretraining that it starts from.
    """

    folder: str
    title: str
    experiment: Experiment
    after: "SweepRun | None" = None

    @property
    def rounds(self) -> int:
        return self.experiment.rounds - (self.after.experiment.rounds if self.after else 0)


def make_cells(points: Iterable[Point]) -> list[PlannedCell]:
    read = cache(lambda base: read_yaml(Path(base)))
    return [_cell(point, read(dict(point.changes)["base"])) for point in points]


def make_jobs(cells: list[PlannedCell], digests: Mapping[str, str]) -> list[SweepRun]:
    """Each cell's run. `digests` holds those of users' own files, by `files_key`."""
    trees = [cell.experiment.tree() for cell in cells]
    swept = {key for tree in trees for key in differences(trees[0], tree)}
    blanks = dict.fromkeys(_INCIDENTAL - swept)

    def folder(kind: str, experiment: Experiment, after: SweepRun | None) -> str:
        tree = apply(experiment.tree(), blanks | ({"init": after.folder} if after else {}))
        identity = [tree, plugins.hashes(experiment), digests.get(files_key(experiment))]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return f"{kind}/{_slug(experiment)}-{digest[:12]}"

    jobs = []
    for cell in cells:
        after = None
        if clean := cell.pretraining:
            rule = "+".join(stage.name for stage in clean.defense)
            title = f"pretraining under {rule}, seed {clean.seed}"
            after = SweepRun(folder("pretrained", clean, None), title, clean)
        name = folder("cells", cell.experiment, after)
        jobs.append(SweepRun(name, str(cell.point), cell.experiment, after))
    return jobs


def files_key(experiment: Experiment) -> str:
    """The same for experiments that read the same files in the same way."""
    return json.dumps([experiment.task.dataset.spec(), experiment.task.path, experiment.init])


def is_detector(stage: Defense) -> bool:
    return stage.overrides("screen") and not stage.robust_rule


def _cell(point: Point, base: Any) -> PlannedCell:
    where = f"the cell {point}"
    if not isinstance(base, dict):
        raise InputError(f"{where}: its base should hold settings such as `rounds: 50`.")
    tree = {"report": False, **base, "pretrain": {"rounds": 0}}
    try:
        for key, value in point.changes:
            if key == "pretrain" and not isinstance(value, dict):
                key, value = "pretrain.rounds", value or 0
            if key != "base":
                tree = apply(tree, {key: value})
        pretrain = Pretrain.model_validate(tree.pop("pretrain"))
    except ValidationError as error:
        raise InputError(f"{where}: pretrain: {explain(error)}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    experiment = validate(tree, where)
    if experiment.clients.population == "auto":
        raise InputError(
            f"{where}: a sweep starts its own clients. Give clients.population a number."
        )
    clean = _pretraining(experiment, pretrain, where) if pretrain.rounds else None
    return PlannedCell(point, experiment, clean)


def _pretraining(experiment: Experiment, pretrain: Pretrain, where: str) -> Experiment:
    """The same experiment with no attacker, no detector and no race."""
    count, attack = pretrain.rounds, experiment.attack
    if experiment.rounds <= count:
        raise InputError(
            f"{where}: pretrain={count} leaves nothing of rounds={experiment.rounds}. The count "
            f"carries on after pretraining, so set rounds above {count}."
        )
    if attack.fraction and attack.start <= count:
        raise InputError(
            f"{where}: attack.start={attack.start} falls within the {count} clean rounds of "
            f"pretraining. Set attack.start to {count + 1} or later, or lower pretrain."
        )
    changes = {
        "rounds": count,
        "attack": None,
        "admission": None,
        "clients.profile": None,
        "replay": None,
        "evaluate_every": count,
        "checkpoint_every": experiment.checkpoint_every or count,  # cells start from it
        "report": False,
        "defense": [stage.spec() for stage in experiment.defense if not is_detector(stage)],
        **({"clients.processes": None} if experiment.admission.timed else {}),
    }
    return validate(apply(apply(experiment.tree(), changes), pretrain.set), f"{where}, pretraining")


def _slug(experiment: Experiment) -> str:
    attack = experiment.attack
    parts = [part.name for part in (attack.used_trigger, *attack.strategy) if part]
    words = [
        "+".join(stage.name for stage in experiment.defense),
        "+".join(parts) if attack.fraction else "clean",
        f"seed{experiment.seed}",
    ]
    return re.sub(r"[^\w+-]", "_", "-".join(word[:40] for word in words), flags=re.ASCII)
