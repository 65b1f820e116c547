"""From a sweep file and the command line to the grid's points. Nothing here imports torch."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core.errors import InputError, suggest
from ...core.options import explain
from ...lab.config.overrides import parse_word, split_word
from ...lab.config.presets import DEFAULT_PRESET, presets
from ...lab.config.yaml_text import parse_yaml, read_yaml
from .format import Changes, Published, SweepFile, TableLayout, label

PAPERS = Path(__file__).parent / "papers"
MAX_CELLS = 10_000

_MAX_BASES = 8

Axis = dict[str, Changes]
"""Each value's overrides, by its label."""

Change = tuple[str, Any]


@dataclass(frozen=True)
class Point:
    """`changes` apply in order. They may also set `base`, `pretrain` and `defense_options`."""

    labels: dict[str, str]
    changes: tuple[Change, ...]

    def __str__(self) -> str:
        return " ".join(f"{axis}={value}" for axis, value in self.labels.items())


@dataclass(frozen=True)
class Sweep:
    """`overrides` are the command line's, which come after `changes` and before the axes."""

    name: str
    title: str | None = None
    plugins: tuple[Path, ...] = ()
    changes: tuple[Change, ...] = ()
    overrides: tuple[Change, ...] = ()
    axes: dict[str, Axis] = field(default_factory=dict)
    exclude: tuple[dict[str, Any], ...] = ()
    layout: TableLayout = field(default_factory=TableLayout)
    published: Published | None = None
    controls: bool = True

    def points(self) -> list[Point]:
        if not self.axes:
            raise InputError(
                f"{self.name} has no grid. Add an axis such as --grid seed=0,1,2, or give a sweep "
                f"file or one of: {', '.join(papers())}."
            )
        if (count := math.prod(map(len, self.axes.values()))) > MAX_CELLS:
            raise InputError(
                f"{self.name} has {count:,} cells, and a sweep takes {MAX_CELLS:,} at most. "
                "Split it in several."
            )
        every = (
            dict(zip(self.axes, values, strict=True))
            for values in itertools.product(*self.axes.values())
        )
        chosen = [labels for labels in every if not self._is_excluded(labels)]
        if not chosen:
            raise InputError(f"{self.name}: `exclude` leaves no cell. Remove an entry from it.")
        self._check_overrides(chosen)
        return [
            Point(labels, (*self.changes, *self.overrides, *self._own(labels))) for labels in chosen
        ]

    def _is_excluded(self, labels: dict[str, str]) -> bool:
        return any(
            all(labels[axis] == label(value) for axis, value in entry.items())
            for entry in self.exclude
        )

    def _own(self, labels: dict[str, str]) -> list[Change]:
        """If one axis undid another, a table would show a result under the wrong heading."""
        made: list[tuple[str, str, Any]] = []
        for axis, value in labels.items():
            for key, setting in leaves(self.axes[axis][value]):
                for other, earlier, old in made:
                    if other != axis and _replaces(key, earlier) and setting != old:
                        raise InputError(
                            f"{self.name}: {axis}={value} sets {key}, which undoes what "
                            f"{other}={labels[other]} gave {earlier}. Set it on one axis, put the "
                            "narrower key last, or `exclude` this pair."
                        )
                made.append((axis, key, setting))
        return [
            change for axis, value in labels.items() for change in self.axes[axis][value].items()
        ]

    def _check_overrides(self, chosen: list[dict[str, str]]) -> None:
        for key, _ in leaves(dict(self.overrides)):
            for name, axis in self.axes.items():
                used = {labels[name] for labels in chosen}
                if all(any(_replaces(k, key) for k, _ in leaves(axis[value])) for value in used):
                    raise InputError(
                        f"{key} would have no effect, because the axis '{name}' sets it in every "
                        f"cell. Change that axis instead, with --grid {name}=..."
                    )


def papers() -> list[str]:
    return sorted(path.stem for path in PAPERS.glob("*.yaml"))


def read_sweep(
    source: str | None, overrides: Sequence[str] = (), grid: Sequence[str] = ()
) -> Sweep:
    """`source` is a sweep or an experiment, as a name or a file. `grid` holds AXIS=A,B,C words."""
    sweep = _read(source or DEFAULT_PRESET, Path(), ())
    known = {name: set(axis) for name, axis in sweep.axes.items()}
    given: dict[str, Any] = {}
    for name, text in map(split_word, grid):
        if name in given:
            raise InputError(f"--grid {name} is given twice. List its values once: {name}=a,b,c.")
        given[name] = parse_yaml(f"[{text}]", f"--grid {name}")
        if len(given[name]) == 1 and isinstance(given[name][0], list):
            given[name] = given[name][0]
    axes = sweep.axes | {name: _axis(name, given[name], sweep.axes, "--grid") for name in given}
    words = tuple(map(parse_word, overrides))
    _check_names(sweep, {name: known.get(name, set()) | set(axes[name]) for name in axes})
    return replace(sweep, axes=axes, overrides=words)


def _read(source: str, folder: Path, within: tuple[Path, ...]) -> Sweep:
    path = _locate(source, folder)
    if path in within or len(within) > _MAX_BASES:
        raise InputError(f"{source}: its `base` leads back to it. Name a preset as the last base.")
    tree = read_yaml(path)
    if not isinstance(tree, dict):
        found = "nothing" if tree is None else f"{tree!r:.60}"
        raise InputError(f"{source}: expected settings such as `grid:`, found {found}.")
    if not tree.keys() & (SweepFile.model_fields.keys() - {"report"}):
        return Sweep(path.stem, changes=(("base", str(path)),))
    try:
        file = SweepFile.model_validate(tree)
    except ValidationError as error:
        hint = " An experiment's own settings go under `set`." * ("unknown key" in str(error))
        raise InputError(f"{source}: {explain(error)}{hint}") from None
    base = _read(file.base or DEFAULT_PRESET, path.parent, (*within, path))
    axes = {name: _axis(name, values, base.axes, source) for name, values in file.grid.items()}
    for changes in (file.set, *(changes for axis in axes.values() for changes in axis.values())):
        if "base" in changes:
            changes["base"] = str(_locate(str(changes["base"]), path.parent))
    pretrain = [] if file.pretrain is None else [("pretrain", file.pretrain)]
    sweep = Sweep(
        name=path.stem,
        title=file.title,
        plugins=(*base.plugins, *(path.parent / Path(one).expanduser() for one in file.plugins)),
        changes=(*base.changes, *file.set.items(), *pretrain),
        axes=base.axes | axes,
        exclude=file.exclude,
        layout=base.layout.model_copy(update=file.report.model_dump(exclude_unset=True)),
        published=_published(base.published, file.published, source),
        controls=base.controls if file.controls is None else file.controls,
    )
    # What a base excluded may name a value that this file has dropped.
    _check_names(sweep, {name: set(axis) for name, axis in sweep.axes.items()})
    inherited = [
        entry
        for entry in base.exclude
        if all(label(value) in sweep.axes[name] for name, value in entry.items())
    ]
    return replace(sweep, exclude=(*inherited, *file.exclude))


def _published(base: Published | None, own: dict[str, Any] | None, where: str) -> Published | None:
    try:
        return Published(**(base.model_dump() if base else {}) | own) if own else base
    except ValidationError as error:
        raise InputError(f"{where}: published: {explain(error)}") from None


def _locate(source: str, folder: Path) -> Path:
    named = presets() | {path.stem: path for path in PAPERS.glob("*.yaml")}
    path = named.get(source) or folder / Path(source).expanduser()
    if not path.exists():
        raise InputError(f"'{source}' is no sweep, preset or file. {suggest(source, named)}")
    return (path / "experiment.yaml" if path.is_dir() else path).resolve()


def _axis(name: str, values: Any, inherited: dict[str, Axis], where: str) -> Axis:
    """In a list, a value that an inherited axis has as a label stands for that bundle."""
    if not isinstance(values, list | dict) or not values:
        raise InputError(
            f"{where}: the axis '{name}' needs a list of values, as in [0, 1, 2], or named "
            f"bundles of overrides. Found {values!r:.60}."
        )
    old = inherited.get(name, {})
    if isinstance(values, list):
        pairs = [(label(value), dict(old.get(label(value), {name: value}))) for value in values]
        is_setting = not old or any(name in changes for changes in old.values())
        if not is_setting and (new := [text for text, _ in pairs if text not in old]):
            raise InputError(
                f"{where}: the axis '{name}' has no '{new[0]}'. {suggest(new[0], old)}"
            )
    else:
        pairs = [(label(key), {} if bundle is None else bundle) for key, bundle in values.items()]
    axis: Axis = {}
    for text, changes in pairs:
        if not isinstance(changes, dict) or not all(isinstance(key, str) for key in changes):
            raise InputError(
                f"{where}: {name}.{text} should be a bundle of overrides, as in {text}: "
                f"{{attack.fraction: 0}}. Found {changes!r:.60}."
            )
        if text in axis:
            raise InputError(f"{where}: the axis '{name}' lists {text} twice. List it once.")
        axis[text] = changes
    return axis


def _check_names(sweep: Sweep, labels: dict[str, set[str]]) -> None:
    shown = [name for name in (sweep.layout.rows, sweep.layout.columns) if name]
    for name in (*shown, *(name for entry in sweep.exclude for name in entry)):
        if name not in labels:
            raise InputError(
                f"{sweep.name}: the grid has no axis '{name}'. {suggest(name, labels)}"
            )
    for name, value in (pair for entry in sweep.exclude for pair in entry.items()):
        if label(value) not in labels[name]:
            raise InputError(
                f"{sweep.name}: exclude: the axis '{name}' has no '{label(value)}'. "
                f"{suggest(label(value), labels[name])}"
            )


def leaves(changes: Changes, prefix: str = "") -> Iterator[Change]:
    """A mapping merges into its section, unless it names a method."""
    for key, value in changes.items():
        if isinstance(value, dict) and "name" not in value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _replaces(key: str, earlier: str) -> bool:
    return f"{earlier}.".startswith(f"{key}.")
