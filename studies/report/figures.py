"""A comparison's heat maps and curves."""

import math
import statistics
import textwrap
from collections import defaultdict
from functools import lru_cache
from typing import Any

from ...lab.records.checks import summarised
from ...lab.records.privacy import privacy_of
from ...lab.records.stored import Row, StoredRun
from .charts import COLUMN, PAGE, Drawing, log_axis, round_axis, shade
from .comparison.cells import Cell
from .comparison.setting import attack_window
from .comparison.sheets import Sheet
from .comparison.tables import Panel
from .sections import Shaded

HOTTEST = (0.835, 0.369, 0.0)
"""The colour of the worst entry, at an opacity that keeps black text readable."""
OPACITY = 0.7

CURVES = {
    "asr": "ASR (%)",
    "accuracy": "accuracy (%)",
    "mse": "MSE",
    "mae": "MAE",
    "epsilon": "epsilon",
}

# A line's marker and dashes tell it from the others without its colour.
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31")
_MARKERS = "os^xDv+*"
_DASHES = ("-", "--", ":", "-.")
_MARKS_ON_A_LINE = 5
_MOST_POINTS = 250
_PLOTS_IN_A_COLUMN = 8


def heat_map(sheet: Sheet, columns: int) -> Drawing:
    """Of a sheet's first `columns` of figures."""
    names, rows = sheet.header[1 : columns + 1], [row[1 : columns + 1] for row in sheet.rows]
    texts = {
        (x, y): (found, _lines(found))
        for y, row in enumerate(rows)
        for x, found in enumerate(row)
        if isinstance(found, Shaded)
    }
    width = max(4.5, 1.6 + 1.3 * columns)
    notes = textwrap.fill(" ".join(sheet.notes), int(17 * width))
    slanted = max(map(len, names)) > 16

    def draw(axes: Any) -> None:
        colours = [[(0.0, 0.0, 0.0, 0.0)] * columns for _ in rows]
        for (x, y), (found, lines) in texts.items():
            colours[y][x] = (*HOTTEST, OPACITY * (found.heat or 0))
            text = "\n".join(lines)
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=7, in_layout=False)
        axes.pcolormesh(colours, edgecolors="white", linewidth=1)
        axes.invert_yaxis()
        slant = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks([x + 0.5 for x in range(columns)], names, **slant)
        axes.set_yticks([y + 0.5 for y in range(len(rows))], [row[0] for row in sheet.rows])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(sheet.title)
        axes.figure.supxlabel(notes, size=7)

    tallest = max(len(lines) for _, lines in texts.values())
    height = 0.9 + (0.18 + 0.12 * tallest) * len(rows) + 0.13 * notes.count("\n")
    return Drawing(draw, width, height + 0.6 * slanted)


def _lines(found: Shaded) -> list[str]:
    first = " ".join([found.text, *(f"({part})" for part in (found.interval, found.marks) if part)])
    return list(filter(None, [first, found.published and f"[{found.published}]", found.beside]))


def curves(panel: Panel, key: str) -> list[Drawing]:
    """A plot for each column and a line for each row: the mean of the finished seeds.

    The first drawing is the page's. The others hold the same plots, and fit a paper's column.
    """
    courses = {place: _course(cells, key) for place, cells in panel.cells.items()}
    courses = {place: course for place, course in courses.items() if course}
    columns = [c for c in panel.columns if any((row, c) in courses for row in panel.rows)]
    starts = range(0, len(columns), _PLOTS_IN_A_COLUMN)
    parts = [(columns[start : start + _PLOTS_IN_A_COLUMN], COLUMN) for start in starts]
    whole = [(columns, PAGE)] if columns else []
    return [_plots(panel, key, courses, some, width) for some, width in (*whole, *parts)]


def _plots(
    panel: Panel,
    key: str,
    courses: dict[tuple[str, str], "Course"],
    columns: list[str],
    width: float,
) -> Drawing:
    narrow, is_share = width <= COLUMN, CURVES.get(key, "").endswith("(%)")
    across = min(len(columns), (2 if len(columns) > 2 else 1) if narrow else 4)
    down = math.ceil(len(columns) / across)
    rows = [row for row in panel.rows if any((row, column) in courses for column in columns)]
    per_line = max(1, min(len(rows), (62 if narrow else 120) // (max(map(len, rows)) + 10)))

    def draw(plots: Any) -> None:
        lines = {}
        for number, (axes, column) in enumerate(zip(plots.flat, columns, strict=False)):
            cells = [cell for row in rows for cell in panel.cells.get((row, column), ())]
            for window in {attack_window(cell.run) for cell in cells if cell.run}:
                if window:
                    shade(axes, *window)
            for row in rows:
                if course := courses.get((row, column)):
                    place, count = panel.rows.index(row), len(panel.rows)
                    lines[row] = _line(axes, course, 100 if is_share else 1, place, count, narrow)
            axes.set_title(textwrap.fill(column, int(15 * width / across)), size="medium")
            round_axis(axes)
            if number + across < len(columns):
                axes.set_xlabel("")
            if is_share:
                axes.set_ylim(-3, 103)
            elif key in ("mse", "mae"):
                log_axis(axes)
        for axes in plots.flat[len(columns) :]:
            axes.set_visible(False)
        for axes in plots[:, 0]:
            axes.set_ylabel(CURVES.get(key, key))
        # Matplotlib hides a label that starts with an underscore.
        names = [f" {textwrap.fill(row, int(15 * width))}" for row in rows]
        layout = {"ncols": per_line, "handlelength": 3, "handletextpad": 0.2, "columnspacing": 1}
        figure = plots[0, 0].figure
        figure.legend([lines[row] for row in rows], names, loc="outside lower center", **layout)

    grid = {"nrows": down, "ncols": across, "sharey": True, "squeeze": False}
    each = (1.8 if across == 1 else 1.35) if narrow else 2.2
    return Drawing(draw, width, 0.3 + each * down + 0.17 * math.ceil(len(rows) / per_line), grid)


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
        | {"epsilon": privacy_of(row)["epsilon"]}
        for row in summarised(run.rows("rounds"), run.summary)
    ]


def _line(axes: Any, course: Course, scale: float, place: int, count: int, thin: bool) -> Any:
    """The line of one of `count` rows. Markers are staggered, so that equal lines both show."""
    colour = _COLOURS[place % len(_COLOURS)]
    if count <= 4:
        few = course[:: math.ceil(len(course) / _MOST_POINTS)]
        edges = [[scale * point[end] for point in few] for end in (2, 3)]
        axes.fill_between([point[0] for point in few], *edges, color=colour, alpha=0.1, lw=0)
    step = math.ceil(len(course) / _MARKS_ON_A_LINE)
    return axes.plot(
        [point[0] for point in course],
        [scale * point[1] for point in course],
        color=colour,
        ls=_DASHES[(place + place // len(_MARKERS)) % len(_DASHES)],
        lw=0.8 if thin else 1.2,
        marker=_MARKERS[place % len(_MARKERS)],
        markersize=3.2 if thin else 4.5,
        markeredgewidth=0.7,
        markerfacecolor="white",
        markevery=(place * step // count, step),
    )[0]
