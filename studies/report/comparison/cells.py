"""The cells of a comparison, read from a sweep or put together from single runs."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ....core.errors import InputError
from ....lab.config.keys import INCIDENTAL
from ....lab.records.stored import Row, StoredRun
from ...sweeps.directory import SweepDirectory
from ...sweeps.format import TableLayout, label

Status = Literal["finished", "unfinished", "failed", "missing"]

# Runs that differ in these alone are the same experiment.
_INCIDENTAL = (INCIDENTAL | {"seed", "init", "replay"}) - {"task.path", "clients.processes"}


@dataclass(frozen=True)
class Cell:
    """`labels` holds its value on each axis. `published` holds a paper's figures, by metric."""

    labels: dict[str, str]
    run: StoredRun | None
    failure: str | None = None
    pretrained: StoredRun | None = None
    published: Row = field(default_factory=dict)

    @cached_property
    def summary(self) -> Row:
        """Empty unless it has finished: part of a run cannot be compared with a whole one."""
        return self.run.summary if self.run else {}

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
    if len(sweeps) == len(found) and all(grid == grids[0] for grid in grids):
        index = next(iter(sweeps.values()))
        cells = [_swept(entry, list(sweeps)) for entry in index["cells"]]
        return Collection(index["title"], index["axes"], cells, index)
    runs = [StoredRun(path) for path in found if not SweepDirectory(path).exists]
    folders = {c["folder"]: c for index in sweeps.values() for c in index["cells"]}
    runs += [run for entry in folders.values() if (run := _swept(entry, list(sweeps)).run)]
    if not runs:
        raise InputError(f"no run in {paths[0]} has started yet. Try again once one has.")
    cells = [Cell(labels, run) for labels, run in zip(_labels(runs), runs, strict=True)]
    axes = {axis: list(dict.fromkeys(c.labels[axis] for c in cells)) for axis in cells[0].labels}
    names = [path.absolute().name for path in paths]
    return Collection(", ".join(names) if len(names) < 5 else f"{len(runs)} runs", axes, cells)


def attack_name(run: StoredRun) -> str:
    """From what is stored, with no method loaded."""
    attack = run.config["attack"]
    if not attack["fraction"]:
        return "clean"
    trigger = attack["trigger"] if run.manifest.get("uses_trigger", True) else None
    names = [part["name"] for part in (trigger, *attack["strategy"]) if part]
    return "+".join([name for name in names if name != "baseline"] or names)


def is_timed(run: StoredRun) -> bool:
    return any(run.config["admission"][key] for key in ("deadline", "keep_fastest", "earliest"))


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


def _swept(entry: Row, shards: list[SweepDirectory]) -> Cell:
    def best(folder: str | None) -> StoredRun | None:
        ranked = sorted(shards, key=lambda shard: not shard.is_finished(folder or ""))
        paths = [shard.path / folder for shard in ranked if folder]
        return next((StoredRun(p) for p in paths if (p / "manifest.json").exists()), None)

    failure = next(filter(None, (shard.failure(entry["folder"]) for shard in shards)), None)
    run, pretrained = best(entry["folder"]), best(entry["pretrained"])
    return Cell(entry["labels"], run, failure, pretrained, entry["published"])


def _labels(runs: list[StoredRun]) -> list[dict[str, str]]:
    """Every setting in which runs differ shows in a label, so that only seeds are ever averaged."""
    settings = [_settings(run) for run in runs]
    values: dict[str, set[str]] = defaultdict(set)
    for key, value in (pair for one in settings for pair in one.items()):
        values[key].add(value)
    # The attacker's recipe lists only what was changed, so a key that is absent differs too.
    for key in [key for key in values if key.startswith("attack.training.")]:
        values[key] |= {one.get(key, "") for one in settings if "attack.fraction" in one}
    varied = [key for key in values if len(values[key]) > 1]

    def named(name: str, section: str, own: dict[str, str]) -> str:
        keys = [key for key in varied if key.startswith(f"{section}.") and key in own]
        options = ", ".join(f"{key.removeprefix(f'{section}.')}={own[key]}" for key in keys)
        return f"{name} ({options})" if options else name

    others = [key for key in varied if not key.startswith(("attack.", "defense."))]
    found = [
        {
            "attack": named(attack_name(run), "attack", own),
            "defense": named("+".join(s["name"] for s in run.config["defense"]), "defense", own),
            **{key: own.get(key, "none") for key in others},
            "seed": str(run.config["seed"]),
        }
        for run, own in zip(runs, settings, strict=True)
    ]
    # A repeat or a replay is no further seed.
    times = Counter(tuple(labels.values()) for labels in found)
    names = Counter(run.path.name for run in runs)
    for run, labels in zip(runs, found, strict=True):
        if times[tuple(labels.values())] > 1:
            labels["defense"] += f" [{run.path.name if names[run.path.name] == 1 else run.path}]"
    return found


def _settings(run: StoredRun) -> dict[str, str]:
    config, manifest = dict(run.config), run.manifest
    attack = config.pop("attack")
    if attack["fraction"]:
        config["attack"] = attack | {"trigger": [attack["trigger"]] if attack["trigger"] else []}
    found = {
        key: label(value)
        for key, value in _flat(config)
        if key not in _INCIDENTAL and (is_timed(run) or key != "clients.processes")
    }
    found["init"] = _start(run)
    if origin := manifest.get("init_digest"):
        found["init settings"] = origin[:8]
    codes = manifest.get("plugin_methods", {})
    return found | {f"defense.code of {method}": digest[:8] for method, digest in codes.items()}


def _start(run: StoredRun) -> str:
    init = run.config["init"]
    first = next(run.rows("rounds"), {"round": 1})["round"]
    return "none" if init is None else f"round {first - 1}" if first > 1 else init


def _lists_methods(node: Any) -> bool:
    is_list = isinstance(node, list) and bool(node)
    return is_list and all(isinstance(one, dict) and "name" in one for one in node)


def _flat(node: Any, prefix: str = "") -> Iterable[tuple[str, Any]]:
    """A listed method's options go under its name, as in `defense.krum.f`."""
    if _lists_methods(node):
        counts: Counter[str] = Counter()
        for one in node:
            counts[one["name"]] += 1
            name = one["name"] + "'" * (counts[one["name"]] - 1)
            yield from _flat({k: v for k, v in one.items() if k != "name"}, f"{prefix}{name}.")
    elif isinstance(node, dict):
        yield prefix.rstrip("."), "set"  # which another run may have as null
        for key, value in node.items():
            yield from _flat(value, f"{prefix}{key}.")
    else:
        yield prefix.rstrip("."), node
