"""What clients' work costs, measured once so that a timed run repeats exactly.

A task is cut into stretches at each moment at which it could be interrupted or looks at its clock.
A stretch is named by the places in the code where it begins and ends. Its cost, once known, never
changes: it is kept in the run's `costs.json`, and in the user's cache for other runs.
"""

import hashlib
import json
import math
from collections import defaultdict
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, median
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, NonNegativeFloat, TypeAdapter, ValidationError

from ....core import plugins
from ....core.errors import InputError
from ....core.files import replace_file
from ....tasks.files.cache import cache_folder
from ...records.directory import Records
from ...run.attack_parts import attack_orders
from ...run.parts import RunParts

FILE = "costs.json"

Side = Literal["honest", "attack"]
Stretches = list[tuple[str, float]]
"""A task's stretches, each with the CPU time that it took."""


class CostTable(BaseModel, allow_inf_nan=False):
    """Attributes:
    seconds: Of CPU time, for each stretch.
    spread: The sigma of the log-normal factor by which a whole task's time varies.
    """

    seconds: dict[str, NonNegativeFloat] = {}
    spread: NonNegativeFloat | None = None

    def take_new(self, other: "CostTable") -> None:
        self.seconds = other.seconds | self.seconds
        self.spread = other.spread if self.spread is None else self.spread


_TABLES = TypeAdapter(dict[str, CostTable])


class Costs:
    """Attributes:
    incomplete: Whether a task has met a stretch that has no cost yet.
    """

    def __init__(self, parts: RunParts, records: Records) -> None:
        self.incomplete = False
        self._records, self._keys = records, _keys(parts)
        self._tables = {side: CostTable() for side in self._keys}
        self._passes: list[list[tuple[Side, Stretches]]] = [[]]
        given = parts.experiment.costs
        if given and not (Path(given) / FILE).is_file():
            raise InputError(f"costs: {given} has no {FILE}. Give a timed run that was simulated.")
        for folder in (records.path, *([Path(given)] if given else [])):
            stored = _read(folder / FILE)
            for side, key in self._keys.items():
                self._tables[side].take_new(stored.get(key, CostTable()))
        self._share({side: CostTable() for side in self._keys})

    @property
    def spread(self) -> float:
        return self._tables["honest"].spread or 0.0

    def of(self, side: Side, stretch: str) -> float | None:
        seconds = self._tables[side].seconds.get(stretch)
        self.incomplete |= seconds is None
        return seconds

    def observe(self, side: Side, stretches: Stretches) -> None:
        self._passes[-1].append((side, stretches))

    def next_pass(self) -> None:
        self._passes.append([])

    def forget_passes(self) -> None:
        self._passes, self.incomplete = [[]], False

    def settle(self) -> None:
        """Give each new stretch its cost. The first pass counts only where no other met it."""
        first, *later = map(_means, self._passes)
        found = first | {
            key: median(means[key] for means in later if key in means)
            for key in {key for means in later for key in means}
        }
        honest = [s for tasks in self._passes[1:] for side, s in tasks if side == "honest" and s]
        known = self._tables["honest"].seconds
        # The machine may be faster or slower now than when honest work was measured.
        pairs = [(known[name], took) for task in honest for name, took in task if name in known]
        now = sum(took for _, took in pairs)
        speed = sum(then for then, _ in pairs) / now if now else 1.0
        new = {side: CostTable() for side in self._keys}
        for (side, name), seconds in found.items():
            new[side].seconds[name] = seconds * speed
        ratios = [
            math.log(took / expected)
            for task in honest
            if (took := sum(seconds for _, seconds in task))
            and (expected := sum(found["honest", name] for name, _ in task))
        ]
        if ratios:
            middle = median(ratios)
            new["honest"].spread = 1.4826 * median(abs(ratio - middle) for ratio in ratios)
        self._share(new)
        self.incomplete = False

    def _share(self, new: dict[Side, CostTable]) -> None:
        """The run's own costs stand, then those of any earlier run, and only then new ones."""
        for side, key in self._keys.items():
            path, table = cache_folder() / "costs" / f"{key}.json", self._tables[side]
            with suppress(OSError, InputError), FileLock(path.with_suffix(".lock")):
                cached = _read(path).get(key, CostTable())
                cached.take_new(new[side])
                table.take_new(cached)
                if new[side].seconds:
                    replace_file(path, _TABLES.dump_json({key: cached}))
            table.take_new(new[side])
        tables = {key: self._tables[side].model_dump() for side, key in self._keys.items()}
        self._records.write_json(FILE, tables)


def _read(path: Path) -> dict[str, CostTable]:
    try:
        return _TABLES.validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError:
        raise InputError(f"{path} is damaged. Restore it from a copy, or delete it.") from None


def _means(tasks: list[tuple[Side, Stretches]]) -> dict[tuple[Side, str], float]:
    samples: dict[tuple[Side, str], list[float]] = defaultdict(list)
    for side, stretches in tasks:
        for name, seconds in stretches:
            samples[side, name].append(seconds)
    return {key: fmean(values) for key, values in samples.items()}


def _keys(parts: RunParts) -> dict[Side, str]:
    """Each table is named by what decides its costs. The seed and the admission rule do not."""
    experiment, stages = parts.experiment, parts.pipeline.client_stages
    honest = [
        [version("fedsiege"), version("torch")],
        experiment.task.model_dump(mode="json", exclude={"path"}),
        [experiment.population, experiment.clients.device, experiment.clients.profile is None],
        experiment.training.model_dump(mode="json"),
        [stage.spec() for stage in stages],
        plugins.hashes(experiment.task, stages),
    ]
    attack = [
        honest,
        parts.attack.config_in_force().model_dump(mode="json", exclude={"start", "stop", "timing"}),
        attack_orders(experiment, parts.attack).get("defense"),
        plugins.hashes(experiment.attack),
    ]
    return {"honest": f"honest-{_digest(honest)}", "attack": f"attack-{_digest(attack)}"}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
