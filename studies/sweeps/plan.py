"""From the grid's points to validated cells, and the runs that they need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...attacks.registry import STRATEGIES, TIMINGS, TRIGGERS
from ...core.errors import InputError, suggest
from ...core.options import explain
from ...core.registry import Registry
from ...defenses.registry import DEFENSES
from ...lab.config.experiment import Experiment
from ...lab.config.loading import differences, read_settings, validate
from ...lab.config.overrides import apply
from ...tasks.registry import DATASETS, MODELS, PARTITIONS
from .defense_options import with_defense_options
from .format import Pretrain
from .grid import Point
from .naming import RunRequest
from .variants import control_of, pretraining_of, undefended_of

_METHOD_KEYS: dict[str, Registry[Any]] = {
    "attack.strategy": STRATEGIES,
    "attack.trigger": TRIGGERS,
    "attack.timing": TIMINGS,
    "defense": DEFENSES,
    "task.dataset": DATASETS,
    "task.model": MODELS,
    "task.partition": PARTITIONS,
}


@dataclass(frozen=True)
class PlannedCell:
    point: Point
    experiment: Experiment
    pretraining: Experiment | None
    pretrain: Pretrain

    def request(self) -> RunRequest:
        return RunRequest(str(self.point), self.experiment, self.pretraining)

    def controls(self) -> dict[str, RunRequest]:
        """What its attack is compared with, by the index's keys. A replay's attack is fixed."""
        attack, title = self.experiment.attack, str(self.point)
        if not attack.fraction or attack.control or self.experiment.replay:
            return {}
        plain = undefended_of(self.experiment)
        start = pretraining_of(plain, self.pretrain, f"the cell {title}, under fedavg")
        runs = {
            "control": (f"control of {title}", control_of(self.experiment), self.pretraining),
            "undefended": (f"{title} under fedavg", plain, start),
            "undefended_control": (f"control of {title} under fedavg", control_of(plain), start),
        }
        return {key: RunRequest(*run, is_control=True) for key, run in runs.items()}


def make_cells(points: Iterable[Point]) -> list[PlannedCell]:
    read = cache(lambda base: read_settings(Path(base), to_change=True))
    offered: dict[str, set[str]] = {}
    cells = [_cell(point, read(dict(point.changes)["base"]), offered) for point in points]
    for axis, options in offered.items():
        if (option := axis.rpartition(".")[2]) not in options:
            raise InputError(
                f"the axis {axis} would have no effect: no method in the grid has the option "
                f"'{option}'. {suggest(option, options)}"
            )
    return cells


def varied_keys(cells: Sequence[PlannedCell]) -> set[str]:
    trees = [cell.experiment.tree() for cell in cells]
    return {key for tree in trees for key in differences(trees[0], tree)}


def _cell(point: Point, base: Any, offered: dict[str, set[str]]) -> PlannedCell:
    where = f"the cell {point}"
    if not isinstance(base, dict):
        raise InputError(f"{where}: its base should hold settings such as `rounds: 50`.")
    tree = {"report": False, **base, "pretrain": {"rounds": 0}}
    try:
        for key, value in point.changes:
            if key == "pretrain" and not isinstance(value, dict):
                key, value = "pretrain.rounds", value or 0
            if key != "base":
                keys = _targets(tree, key, offered) if key in point.labels else [key]
                tree = apply(tree, dict.fromkeys(keys, value))
        tree = with_defense_options(tree)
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
    return PlannedCell(point, experiment, pretraining_of(experiment, pretrain, where), pretrain)


def _targets(tree: dict[str, Any], axis: str, offered: dict[str, set[str]]) -> list[str]:
    """The keys that an axis sets. One over an option sets it in the methods that have it.

    `offered` gathers the options of the methods that each such axis has met.
    """
    section, _, option = axis.rpartition(".")
    if section not in _METHOD_KEYS or option == "name" or option.isdecimal():
        return [axis]
    node: Any = tree
    for part in section.split("."):
        node = node.get(part) if isinstance(node, dict) else None
    if node is None and section in ("attack.strategy", "defense"):
        node = []  # their defaults have no options to speak of
    registry, methods = _METHOD_KEYS[section], node if isinstance(node, list) else [node]
    names = [one.get("name") if isinstance(one, dict) else one for one in methods]
    if not all(name in registry.names() for name in names):
        return [axis]
    options = [registry.get(str(name)).model_fields for name in names]
    offered.setdefault(axis, set()).update(*options)
    if not isinstance(node, list):
        return [axis] if option in options[0] else []
    return [f"{section}.{place}.{option}" for place, has in enumerate(options) if option in has]
