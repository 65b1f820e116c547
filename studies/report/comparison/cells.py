"""The cells of a comparison, read from a sweep or put together from single runs."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from ....core.errors import InputError
from ....lab.records.checks import summary_of
from ....lab.records.damage import find_damage
from ....lab.records.stored import Row, StoredRun
from ...sweeps.directory import SweepDirectory
from ...sweeps.format import TableLayout
from .labels import has_time_limit, run_labels, run_settings

Status = Literal["finished", "unfinished", "failed", "missing"]

SEED = "seed"

_CONTROL = "attack.control"
_DEFENSE = ("defense", "admission", "clients.processes", "init settings")


@dataclass(frozen=True, eq=False)
class Cell:
    """Attributes:
    labels: Its value on each axis.
    published: A paper's figures, by metric.
    control: The same run, with attackers that send honest updates.
    undefended: The same attack on FedAvg.
    """

    labels: dict[str, str]
    run: StoredRun | None
    failure: str | None = None
    published: Row = field(default_factory=dict)
    pretrained: "Cell | None" = None
    control: "Cell | None" = None
    undefended: "Cell | None" = None

    @cached_property
    def summary(self) -> Row:
        """Empty unless it has finished: part of a run cannot be compared with a whole one."""
        return summary_of(self.run) if self.run else {}

    @cached_property
    def outdated(self) -> list[str]:
        """Its methods, and its pretraining's, whose results have changed since it ran."""
        from ....lab.records.provenance import outdated

        earlier = self.pretrained.outdated if self.pretrained else []
        return list(dict.fromkeys([*outdated(self.run), *earlier])) if self.run else []

    @property
    def status(self) -> Status:
        if self.summary:
            return "finished"
        return "failed" if self.failure else "unfinished" if self.run else "missing"


@dataclass(frozen=True)
class Collection:
    """`about` is a sweep's index, and is empty for single runs."""

    title: str
    axes: dict[str, list[str]]
    cells: list[Cell]
    about: Row = field(default_factory=dict)

    @property
    def layout(self) -> TableLayout:
        return TableLayout(**self.about.get("layout", {}))


def collect(paths: Sequence[Path]) -> Collection:
    """Each path is a run, a sweep, or a folder of those. Shards of one sweep are merged."""
    found = list({path.resolve(): path for one in paths for path in _within(one)}.values())
    sweeps = {
        directory: directory.index() for directory in map(SweepDirectory, found) if directory.exists
    }
    grids = [[(c["labels"], c["folder"]) for c in index["cells"]] for index in sweeps.values()]
    folders = {c["folder"]: c for index in sweeps.values() for c in index["cells"]}
    controls = _controls(folders.values())
    if len(sweeps) == len(found) and all(grid == grids[0] for grid in grids):
        index = next(iter(sweeps.values()))
        cells = [_swept(entry, list(sweeps), controls) for entry in index["cells"]]
        return Collection(index["title"], index["axes"], _with_twins(cells), index)
    cells = [_single(path) for path in found if not SweepDirectory(path).exists]
    cells += [one for e in folders.values() if (one := _swept(e, list(sweeps), controls)).run]
    runs = [cell.run for cell in cells if cell.run]
    if not runs:
        raise InputError(f"no run in {paths[0]} has started yet. Try again once one has.")
    named = zip(cells, run_labels(runs), strict=True)
    cells = _with_twins([replace(cell, labels=labels, published={}) for cell, labels in named])
    axes = {axis: list(dict.fromkeys(c.labels[axis] for c in cells)) for axis in cells[0].labels}
    names = [path.absolute().name for path in paths]
    return Collection(", ".join(names) if len(names) < 5 else f"{len(runs)} runs", axes, cells)


def _within(path: Path) -> list[Path]:
    def holds_results(folder: Path) -> bool:
        return os.path.isfile(folder / "manifest.json") or os.path.isfile(folder / "sweep.json")

    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Give the directory of a run or a sweep.")
    found = [path] if holds_results(path) else sorted(filter(holds_results, path.iterdir()))
    if not found:
        raise InputError(f"{path} holds no run or sweep. Give the directory that --out named.")
    return found


def _swept(entry: Row, shards: list[SweepDirectory], controls: dict[str, str]) -> Cell:
    """`controls` gives the folder of each run's control."""

    def found(folder: str) -> tuple[StoredRun | None, str | None]:
        """The best copy that is whole, or else what is wrong with one."""
        paths = [s.path / folder for s in shards if (s.path / folder / "manifest.json").exists()]
        damage = {path: find_damage(path) for path in paths}
        if whole := [StoredRun(path) for path in paths if not damage[path]]:
            return max(whole, key=lambda run: bool(run.summary)), None
        return None, next(iter(damage.values()), None)

    def helper(folder: str | None, control: str | None = None) -> Cell | None:
        return Cell({}, *found(folder), control=helper(control)) if folder else None

    run, damage = found(entry["folder"])
    undefended = entry.get("undefended")
    return Cell(
        entry["labels"],
        run,
        damage or next(filter(None, (shard.failure(entry["folder"]) for shard in shards)), None),
        entry["published"],
        pretrained=helper(entry["pretrained"]),
        control=helper(entry.get("control")),
        undefended=helper(undefended, controls.get(undefended or "")),
    )


def _single(path: Path) -> Cell:
    if damage := find_damage(path):
        raise InputError(f"{damage} Restore the run from a copy, or run it again.")
    return Cell({}, StoredRun(path))


def _controls(entries: Iterable[Row]) -> dict[str, str]:
    keys = (("folder", "control"), ("undefended", "undefended_control"))
    return {one[run]: one[its] for one in entries for run, its in keys if one.get(its)}


def _with_twins(cells: list[Cell]) -> list[Cell]:
    """Where no sweep names a cell's control and its undefended run, they may be among the cells."""
    runs = {cell: cell.run for cell in cells if cell.run and cell.run.config["attack"]["fraction"]}
    settings = {cell: run_settings(run) for cell, run in runs.items()}

    def key(cell: Cell, *ignored: str) -> tuple[object, ...]:
        kept = (pair for pair in settings[cell].items() if not pair[0].startswith(ignored))
        return runs[cell].config["seed"], frozenset(kept)

    attacked = [cell for cell, run in runs.items() if not run.config["attack"]["control"]]
    controls = {key(cell, _CONTROL): cell for cell in runs.keys() - attacked if cell.summary}
    found = {
        cell: replace(cell, control=cell.control or controls.get(key(cell, _CONTROL)))
        for cell in attacked
    }
    plain = {key(cell, *_DEFENSE): found[cell] for cell in attacked if _is_undefended(runs[cell])}
    for cell, own in found.items():
        found[cell] = replace(own, undefended=own.undefended or plain.get(key(cell, *_DEFENSE)))
    return [found.get(cell, cell) for cell in cells]


def _is_undefended(run: StoredRun) -> bool:
    return [stage["name"] for stage in run.config["defense"]] == ["fedavg"] and not has_time_limit(
        run
    )
