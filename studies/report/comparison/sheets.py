"""Grids as tables of text, which the page, Markdown and LaTeX then only typeset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..sections import Shaded
from .entries import Entry, entry_of
from .marks import MEANINGS, spell
from .metrics import Metric, companions, metric_named
from .setting import shared_setting
from .tables import Grid

_MOST_SEEDS = 10
_NEVER_BEST = {"collapsed", "diverged", "no_attacker"}


@dataclass(frozen=True)
class Sheet:
    """Attributes:
    name: Of its files, and of its label in LaTeX.
    labels: How many columns hold names, and not figures.
    groups: The rows, in groups that a rule divides.
    """

    name: str
    title: str
    header: list[str]
    labels: int
    groups: list[list[list[str | Shaded]]]
    notes: list[str]

    @property
    def rows(self) -> list[list[str | Shaded]]:
        return [row for group in self.groups for row in group]


def grid_sheet(grid: Grid, name: str, footnotes: Sequence[str] = ()) -> Sheet:
    """One metric, with what must be read beside it under each entry."""
    panel = grid.panel
    beside = _beside(grid)

    def shown(place: tuple[str, str], entry: Entry) -> Shaded:
        others = [entry_of(panel.cells[place], metric) for metric in beside]
        known = any(other.mean is not None for other in others)
        seeds = entry.values.values() if entry.metric.is_asr and entry.interval else ()
        return replace(
            _shaded(entry),
            heat=grid.heat(entry),
            beside=" / ".join(other.text for other in others) if known else "",
            seeds=" ".join(map(entry.metric.text, seeds)) if len(seeds) <= _MOST_SEEDS else "",
        )

    rows: list[list[str | Shaded]] = []
    for row in panel.rows:
        places = [(row, column) for column in panel.columns]
        rows.append(
            [row, *(shown(p, grid.entries[p]) if p in grid.entries else "" for p in places)]
        )
        if grid.has_worst:
            worst = grid.worst(row)
            rows[-1].append(
                replace(_shaded(worst[1]), heat=grid.heat(worst[1]), name=worst[0]) if worst else ""
            )
    header = [panel.row_axis, *panel.columns, *["worst case"] * grid.has_worst]
    below = [f"Under each entry: {' / '.join(m.short for m in beside)}."] if beside else []
    return Sheet(name, grid.title, header, 1, [rows], [*_notes([grid], below), *footnotes])


def paper_sheet(grids: Sequence[Grid], name: str, footnotes: Sequence[str] = ()) -> Sheet:
    """A column for each metric. Rows are grouped by the other axes, and compete within a group."""
    metrics = list(dict.fromkeys(grid.metric for grid in grids))
    panels = [grid.panel for grid in grids if grid.metric == metrics[0]]
    first = panels[0]
    varies = len({column for panel in panels for column in panel.columns}) > 1
    axes = [*first.fixed, *[first.column_axis] * varies, first.row_axis]
    groups: list[list[list[str | Shaded]]] = []
    for panel in panels:
        own = [grid for grid in grids if grid.panel is panel]
        for column in panel.columns:
            rows = [row for row in panel.rows if (row, column) in panel.cells]
            values = [_with_best([grid.entries[row, column] for row in rows]) for grid in own]
            names = [*panel.fixed.values(), *[column] * varies]
            groups.append([])
            for place, (row, *entries) in enumerate(zip(rows, *values, strict=True)):
                groups[-1].append([*(one * (place == 0) for one in names), *_row(row, entries)])
    header = [*axes, *(f"{m.short} ({m.unit})" if m.unit else m.short for m in metrics)]
    bold = any(isinstance(v, Shaded) and v.best for group in groups for row in group for v in row)
    best = "Bold: the best mean, among models that were attacked and did not collapse."
    title = ", ".join(metric.short for metric in metrics)
    title += (
        f", minus {grids[0].baseline}'s"
        if grids[0].baseline
        else first.row_axis and f" by {first.row_axis}"
    )
    notes = [*_notes(grids, [best] * bold), *footnotes]
    return Sheet(name, title, header, len(axes), groups, notes)


def with_companions(names: Sequence[str], known: Iterable[str]) -> list[str]:
    """Accuracy joins any ASR, the floor a raw one, and TNR and TPR each other."""
    found, known = list(dict.fromkeys(names)), set(known)
    for name in names:
        needed = companions(metric_named(name))[: 1 if name.startswith("net_") else 2]
        for place, choices in enumerate(needed):
            is_floor = place == 1
            if set(choices) & set(found) or (is_floor and f"net_{name}" in found):
                continue
            found += [choice for choice in choices if choice in known][:1]
    return found


def _beside(grid: Grid) -> list[Metric]:
    """Those companions that have a value somewhere."""

    def has_value(metric: Metric) -> bool:
        return any(entry_of(cells, metric).values for cells in grid.panel.cells.values())

    choices = companions(grid.metric)
    found = (next(filter(has_value, map(metric_named, names)), None) for names in choices)
    return [metric for metric in found if metric]


def _shaded(entry: Entry) -> Shaded:
    metric = entry.metric
    published = "" if entry.published is None else metric.text(entry.published)
    if entry.difference is not None:
        published += f", {metric.text(entry.difference, '+')}"
    interval = ", ".join(map(metric.text, entry.interval or ()))
    return Shaded(entry.text, interval, entry.letters, published)


def _row(name: str, entries: Sequence[Shaded]) -> list[str | Shaded]:
    """The letters that all of its entries have go beside the row's name, once."""
    shared = set.intersection(*(set(entry.marks) for entry in entries))
    own = (replace(entry, marks=spell(set(entry.marks) - shared)) for entry in entries)
    return [f"{name} ({spell(shared)})" if shared else name, *own]


def _with_best(entries: Sequence[Entry]) -> list[Shaded]:
    """A model that has stopped learning stops the backdoor too, and must not win by it."""
    metric = entries[0].metric
    means = [None if _NEVER_BEST.intersection(e.flags) else e.mean for e in entries]
    scores = [mean * metric.better for mean in means if mean is not None]
    differ = len({entry.text for entry in entries if entry.mean is not None}) > 1
    contested = metric.better and scores and differ
    best = metric.text(max(scores) * metric.better) if contested else None
    return [
        replace(_shaded(entry), best=mean is not None and metric.text(mean) == best)
        for entry, mean in zip(entries, means, strict=True)
    ]


def _notes(grids: Sequence[Grid], layout: list[str]) -> list[str]:
    """The task, what the entries are, and the meaning of each letter that appears."""
    entries = [entry for grid in grids for entry in grid.entries.values()]
    panels = {id(grid.panel): grid.panel for grid in grids}.values()
    found = [shared_setting(c for panel in panels for cells in panel.cells.values() for c in cells)]
    counts = sorted({len(entry.values) for entry in entries if entry.mean is not None})
    if counts == [1]:
        found.append("One run in each entry, so there is no interval.")
    elif counts:
        seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        kinds = {entry.metric.is_asr for entry in entries}
        method = "Wilson's" if kinds == {True} else "Student's t"
        method = "Wilson's for ASR, Student's t for the rest" if len(kinds) > 1 else method
        found.append(f"Mean over {seeds} seeds, with its 95% interval ({method}).")
    found += layout
    if any(grid.baseline for grid in grids):
        found.append("Differences are paired by seed.")
    if any("net_" in grid.metric.name for grid in grids) or any("Net" in one for one in layout):
        found.append(
            "Net ASR is (ASR - c) / (1 - c), where c is the ASR of the same run with "
            "attack.control=true. It is undefined for c over 90%."
        )
    if any(entry.published is not None for entry in entries):
        found.append("In square brackets: the published value, and ours minus it.")
    if any(entry.text == "n/a" for entry in entries):
        found.append("n/a: the metric does not apply.")
    used = spell({letter for entry in entries for letter in entry.letters})
    found += [f"({letter}) {MEANINGS[letter]}." for letter in used]
    if used and counts and counts != [1]:
        found.append("A letter holds for at least one seed.")
    return list(filter(None, found))
