"""A comparison's heat maps and curves."""

import math
import statistics
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...lab.records.stored import Row, StoredRun
from .charts import Drawing, log_axis, round_axis
from .comparison.cells import Cell
from .comparison.tables import Entry, Grid, Panel

HOTTEST = (0.835, 0.369, 0.0)
"""The colour of the worst entry, at an opacity that keeps black text readable."""
OPACITY = 0.7

CURVES = {"asr": "ASR (%)", "accuracy": "accuracy (%)", "mse": "MSE", "mae": "MAE"}

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31")
_DASHES = ("-", "--", ":", "-.")
_ACROSS = 4
_MOST_POINTS = 250


def heat(grid: Grid, entry: Entry) -> float | None:
    """From 0 to 1, higher being worse for the defender. Shares keep their whole scale."""
    metric = grid.metric
    if entry.diverged:
        return 1.0
    if entry.mean is None or not metric.better:
        return None
    share = entry.mean
    if metric.unit != "%":
        means = [math.log(e.mean) for e in grid.entries.values() if e.mean and e.mean > 0]
        span = max(max(means) - min(means), math.log(2)) if means else 1
        share = (math.log(entry.mean) - min(means)) / span if entry.mean > 0 else 0
    return 1 - share if metric.better > 0 else share


def heat_map(grid: Grid, footnotes: Sequence[str]) -> Drawing:
    panel = grid.panel
    width = max(4.5, 1.6 + 1.05 * len(panel.columns))
    notes = textwrap.fill(" ".join([*grid.notes(), *footnotes]), int(17 * width))
    tall = any(entry.published is not None for entry in grid.entries.values())
    slanted = max(map(len, panel.columns)) > 13

    def draw(axes: Any) -> None:
        colours = [[(0.0, 0.0, 0.0, 0.0)] * len(panel.columns) for _ in panel.rows]
        for (row, column), entry in grid.entries.items():
            y, x = panel.rows.index(row), panel.columns.index(column)
            colours[y][x] = (*HOTTEST, OPACITY * (heat(grid, entry) or 0))
            mean, spread, paper = entry.words(grid.metric)
            text = mean + (spread and f" ± {spread}") + (entry.marks and f" ({entry.marks})")
            text += paper and f"\n[{paper}]"
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=7.5, in_layout=False)
        axes.pcolormesh(colours, edgecolors="white", linewidth=1)
        axes.invert_yaxis()
        slant = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks([x + 0.5 for x in range(len(panel.columns))], panel.columns, **slant)
        axes.set_yticks([y + 0.5 for y in range(len(panel.rows))], panel.rows)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(grid.title)
        axes.figure.supxlabel(notes, size=7)

    height = 0.9 + (0.42 if tall else 0.3) * len(panel.rows) + 0.13 * notes.count("\n")
    return Drawing(draw, width, height + 0.6 * slanted)


def curves(panel: Panel, key: str) -> Drawing | None:
    """A plot for each column and a line for each row: the mean of the finished seeds."""
    courses = {place: _course(cells, key) for place, cells in panel.cells.items()}
    courses = {place: course for place, course in courses.items() if course}
    columns = [c for c in panel.columns if any((row, c) in courses for row in panel.rows)]
    if not columns:
        return None
    is_share = CURVES.get(key, "").endswith("(%)")
    scale = 100 if is_share else 1
    across = min(len(columns), _ACROSS)
    down = math.ceil(len(columns) / across)

    def draw(plots: Any) -> None:
        lines = {}
        for axes, column in zip(plots.flat, columns, strict=False):
            for place, row in enumerate(panel.rows):
                if course := courses.get((row, column)):
                    colour = _COLOURS[place % len(_COLOURS)]
                    dash = _DASHES[place // len(_COLOURS) % len(_DASHES)]
                    lines[row] = _line(axes, course, scale, colour, dash, len(panel.rows) <= 4)
            axes.set_title(column, size=9)
            round_axis(axes)
            if is_share:
                axes.set_ylim(-2, 102)
            elif key in CURVES:
                log_axis(axes)
        for axes in plots.flat[len(columns) :]:
            axes.set_visible(False)
        for axes in plots[:, 0]:
            axes.set_ylabel(CURVES.get(key, key))
        # Matplotlib hides a label that starts with an underscore.
        names = [f" {row}" for row in lines]
        per_line = max(1, min(len(names), 100 // (max(map(len, names)) + 8)))
        plots[0, 0].figure.legend(lines.values(), names, loc="outside lower center", ncols=per_line)

    grid = {"nrows": down, "ncols": across, "sharey": True, "squeeze": False}
    return Drawing(draw, 9, 0.5 + 2.2 * down + 0.05 * len(panel.rows), grid)


Course = list[tuple[int, float, float, float]]
"""A round, and the seeds' mean, least and greatest there. NaN where any seed has no value."""


def _course(cells: list[Cell], key: str) -> Course:
    found: dict[int, list[float | None]] = defaultdict(list)
    for cell in cells:
        for row in _rounds(cell.run) if cell.run and cell.summary else ():
            if key in row:
                found[row["round"]].append(row[key])
    course = []
    for number, values in sorted(found.items()):
        known = [value for value in values if value is not None]
        known = known if len(known) == len(values) else [math.nan]
        course.append((number, statistics.fmean(known), min(known), max(known)))
    return course if any(not math.isnan(point[1]) for point in course) else []


@lru_cache(1024)
def _rounds(run: StoredRun) -> list[Row]:
    return [
        {key: value for key, value in row.items() if key in ("round", *CURVES) or "task_" in key}
        for row in run.rows("rounds")
    ]


def _line(axes: Any, course: Course, scale: float, colour: str, dash: str, band: bool) -> Any:
    if band:
        few = course[:: math.ceil(len(course) / _MOST_POINTS)]
        edges = [[scale * point[end] for point in few] for end in (2, 3)]
        axes.fill_between([point[0] for point in few], *edges, color=colour, alpha=0.1, lw=0)
    rounds, means = [point[0] for point in course], [scale * point[1] for point in course]
    marker = "." if len(course) < 4 else ""
    return axes.plot(rounds, means, color=colour, ls=dash, lw=1.2, marker=marker)[0]
