"""Several runs as one page, with the same tables and figures as files."""

import re
from collections import Counter
from collections.abc import Iterator

from .. import exports, figures
from ..charts import picture
from ..page import render
from ..sections import Section, Shaded, Table
from .cells import Collection
from .frames import cell_records, entry_records, worst_records
from .tables import Entry, Grid

_RUNS_LISTED = 200
_MOST_PANELS_DRAWN = 24


def comparison_files(collection: Collection, grids: list[Grid]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. The page comes last."""
    notes, stems = footnotes(collection), _stems(grids)
    drawn = len({grid.panel.where for grid in grids}) <= _MOST_PANELS_DRAWN
    tables = [exports.as_latex(grid, notes) for grid in grids]
    for grid, stem, table in zip(grids, stems, tables, strict=True):
        yield f"{stem}.csv", exports.as_csv(entry_records(grid)).encode()
        yield f"{stem}.md", exports.as_markdown(grid, notes).encode()
        yield f"{stem}.tex", table.encode()
        if drawn and len(grid.entries) <= 1000:
            yield f"{stem}.pdf", figures.heat_map(grid, notes).render("pdf")[0]
    yield "tables.tex", exports.latex_document(tables).encode()
    yield "cells.csv", exports.as_csv(cell_records(collection)).encode()
    yield "worst.csv", exports.as_csv(r for grid in grids for r in worst_records(grid)).encode()

    sections, seen = [], set()
    for grid, stem in zip(grids, stems, strict=True):
        section = Section(grid.title, blocks := [_table(grid)])
        key, panel = grid.metric.curve, grid.panel
        fits = drawn and len(panel.columns) <= 24 and len(panel.rows) <= 32
        if key and fits and (key, panel.where) not in seen:
            seen.add((key, panel.where))
            if drawing := figures.curves(panel, key):
                svg, pdf = drawing.render("svg", "pdf")
                yield f"curves-{stem}.pdf", pdf
                band = ", shaded from the lowest to the highest" * (len(panel.rows) <= 4)
                caption = f"By round: the mean of the finished seeds{band}."
                section = Section(grid.title, [*blocks, picture(svg, caption)])
        sections.append(section)
    counts = Counter(cell.status for cell in collection.cells)
    page = render(
        title=collection.title,
        subtitle=" × ".join(f"{len(values)} {axis}" for axis, values in collection.axes.items()),
        figures={f"runs {status}": count for status, count in counts.items()},
        caveats=_caveats(collection, notes),
        sections=[*sections, *_incomplete(collection)],
    )
    yield "report.html", page.encode()


def footnotes(collection: Collection) -> list[str]:
    """What belongs under every table, wherever it is pasted."""
    about = collection.about
    if not (published := about.get("published")):
        return []
    changed = [word for word in about["overrides"] if not word.startswith("task.path=")]
    notes = [f"Published values: {published['source']}.", published["note"]]
    return [*filter(None, notes), *[f"Run with {', '.join(changed)}."] * bool(changed)]


def _caveats(collection: Collection, notes: list[str]) -> list[str]:
    found = [" ".join(notes)] if notes else []
    if not notes and (overrides := collection.about.get("overrides")):
        found.append(f"Run with {', '.join(overrides)}.")
    manifests = [cell.run.manifest for cell in collection.cells if cell.run]
    for package in ("fedsiege", "torch"):
        if len(versions := sorted({one["versions"][package] for one in manifests})) > 1:
            found.append(f"These runs used different versions of {package}: {', '.join(versions)}.")
    known = {name for cell in collection.cells for name in cell.summary}
    for name in collection.layout.metrics:
        if known and name.partition(".")[0] not in known:
            found.append(f"No run has a metric called '{name}'. cells.csv lists those they have.")
    oracles = (oracle for cell in collection.cells for oracle in cell.summary.get("oracles", ()))
    return found + [f"Oracle: {oracle}." for oracle in dict.fromkeys(oracles)]


def _table(grid: Grid) -> Table:
    panel = grid.panel

    def shaded(entry: Entry, below: str = "") -> Shaded:
        mean, spread, paper = entry.words(grid.metric)
        below = below or (paper and f"[{paper}]")
        return Shaded(mean, spread, entry.marks, below, figures.heat(grid, entry))

    rows = []
    for row in panel.rows:
        entries = (grid.entries.get((row, column)) for column in panel.columns)
        rows.append([row, *(shaded(entry) if entry else "" for entry in entries)])
        if grid.has_worst:
            worst = grid.worst(row)
            rows[-1].append(shaded(worst[1], worst[0]) if worst else "")
    header = [panel.row_axis, *panel.columns, *["worst case"] * grid.has_worst]
    darker = ["Darker is worse for the defender."] * bool(grid.metric.better)
    return Table(header, rows, " ".join([*darker, *grid.notes()]))


def _incomplete(collection: Collection) -> list[Section]:
    order = ("failed", "unfinished", "missing")
    cells = [cell for status in order for cell in collection.cells if cell.status == status]
    rows = []
    for cell in cells[:_RUNS_LISTED]:
        detail = cell.failure or ""
        if cell.run and not detail:
            last = max((row["round"] for row in cell.run.rows("rounds")), default=0)
            detail = f"at round {last} of {cell.run.config['rounds']}" if last else "starting"
        rows.append([" ".join(f"{k}={v}" for k, v in cell.labels.items()), cell.status, detail])
    more = f"cells.csv has all {len(cells):,}." if len(cells) > len(rows) else ""
    table = Table(["Run", "Status", "Detail"], rows, more)
    return [Section("Runs that are in no table", [table])] if rows else []


def _stems(grids: list[Grid]) -> list[str]:
    """File names hold a label's letters and digits only, and differ even where case does not."""
    seen: Counter[str] = Counter({"tables": 1, "cells": 1, "worst": 1})
    stems = []
    for grid in grids:
        words = "-".join([grid.metric.name, *grid.panel.fixed.values()])
        stem = re.sub(r"[^\w-]+", "_", words, flags=re.ASCII)[:100]
        seen[stem.lower()] += 1
        stems.append(stem if seen[stem.lower()] == 1 else f"{stem}+{seen[stem.lower()]}")
    return stems
