"""Several runs as one page, with the same tables and figures as files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...lab.records.flags import in_order, sentence
from ..sweeps.format import TableLayout
from . import exports, figures
from .charts import picture
from .comparison import deadlines
from .comparison.cells import Collection
from .comparison.controls import figures as cell_figures
from .comparison.controls import flags
from .comparison.frames import cell_records, entry_records, worst_records
from .comparison.sheets import Sheet, grid_sheet, paper_sheet, with_companions
from .comparison.tables import Grid, measured, tabulate, versus
from .page import render
from .sections import Code, Picture, Section, Table

_RUNS_LISTED = 200
_MOST_PANELS_DRAWN = 24

Files = Iterator[tuple[str, bytes]]
"""Each file's name and content."""


@dataclass(frozen=True)
class Tables:
    """Attributes:
    asked: Those of `--table`, each with the grids that it joins.
    single: One for each metric and panel, and then their differences from a baseline.
    """

    asked: list[tuple[Sheet, list[Grid]]]
    single: list[tuple[Sheet, Grid]]


def lay_out(
    collection: Collection, layout: TableLayout, table: Sequence[str], baseline: str | None
) -> Tables:
    notes, asked = footnotes(collection), []
    if table:
        names = tuple(with_companions(table, measured(collection)))
        joined = {"table": tabulate(collection, layout.model_copy(update={"metrics": names}))}
        if baseline is not None:
            joined["table-versus"] = versus(joined["table"], baseline)
        asked = [(paper_sheet(grids, name, notes), grids) for name, grids in joined.items()]
    grids = tabulate(collection, layout)
    if baseline is not None:
        differences = versus(grids, baseline)
        # FedAvg has no TPR, for one, to take a difference from.
        some = [grid for grid in differences if any(e.text != "n/a" for e in grid.entries.values())]
        grids += some or differences
    named = zip(grids, _stems(grids), strict=True)
    return Tables(asked, [(grid_sheet(grid, stem, notes), grid) for grid, stem in named])


def sheet_files(sheet: Sheet, grids: Sequence[Grid]) -> Files:
    records = (record for grid in grids for record in entry_records(grid))
    yield f"{sheet.name}.csv", exports.as_csv(records).encode()
    yield f"{sheet.name}.md", exports.as_markdown(sheet).encode()
    yield f"{sheet.name}.tex", exports.as_latex(sheet).encode()


def comparison_files(collection: Collection, tables: Tables) -> Files:
    """The page comes last."""
    grids = [grid for _, grid in tables.single]
    drawn = len({grid.panel.where for grid in grids}) <= _MOST_PANELS_DRAWN
    sections, seen = [], set()
    for sheet, joined in tables.asked:
        yield from sheet_files(sheet, joined)
        title = "Paired differences" if joined[0].baseline else "Table"
        sections.append(Section(title, [_table(sheet, f"{sheet.title}.")]))
    if choices := deadlines.choices(collection):
        sections.append(deadlines.section(choices))
        yield "deadlines.pdf", deadlines.drawing(choices).render("pdf")[0]
        yield "deadlines.csv", exports.as_csv(deadlines.records(choices)).encode()
    for sheet, grid in tables.single:
        yield from sheet_files(sheet, [grid])
        key, panel = grid.metric.curve, grid.panel
        if drawn and len(grid.entries) <= 1000:
            yield f"{sheet.name}.pdf", figures.heat_map(sheet, len(panel.columns)).render("pdf")[0]
        darker = "Darker is worse for the defender." * bool(grid.metric.better)
        blocks: list[str | Picture | Table | Code] = [_table(sheet, darker)]
        fits = drawn and len(panel.columns) <= 24 and len(panel.rows) <= 32
        if key and fits and (key, panel.where) not in seen:
            seen.add((key, panel.where))
            for number, drawing in enumerate(figures.curves(panel, key)):
                if number:
                    part = f".{number}" * (number > 1)
                    yield f"curves-{sheet.name}{part}.pdf", drawing.render("pdf")[0]
                    continue
                band = ", in a band from the lowest to the highest" * (len(panel.rows) <= 4)
                caption = f"By round: the mean of the finished seeds{band}. Grey is the attack."
                blocks.append(picture(drawing.render("svg")[0], caption))
        sections.append(Section(grid.title, blocks))
    sheets = [sheet for sheet, _ in (*tables.asked, *tables.single)]
    yield "tables.tex", exports.latex_document(map(exports.as_latex, sheets)).encode()
    yield "cells.csv", exports.as_csv(cell_records(collection)).encode()
    yield "worst.csv", exports.as_csv(r for grid in grids for r in worst_records(grid)).encode()
    counts = Counter(cell.status for cell in collection.cells)
    page = render(
        title=collection.title,
        subtitle=" × ".join(f"{len(values)} {axis}" for axis, values in collection.axes.items()),
        figures={f"runs {status}": count for status, count in counts.items()},
        caveats=_caveats(collection, footnotes(collection)),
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
    known = {name for cell in collection.cells for name in cell_figures(cell)}
    for name in collection.layout.metrics:
        if known and name not in known:
            found.append(f"No run has a metric called '{name}'. cells.csv lists those they have.")
    raised = Counter(name for cell in collection.cells for name in flags(cell))
    total = len(collection.cells)
    found += [f"{sentence(name)} In {raised[name]} of {total} runs." for name in in_order(raised)]
    if methods := [method for cell in collection.cells for method in cell.outdated]:
        found.append(f"Changed since: {', '.join(dict.fromkeys(methods))}.")
    oracles = (oracle for cell in collection.cells for oracle in cell.summary.get("oracles", ()))
    return found + [f"Oracle: {oracle}." for oracle in dict.fromkeys(oracles)]


def _table(sheet: Sheet, first_note: str) -> Table:
    return Table(sheet.header, sheet.rows, " ".join([first_note, *sheet.notes]).strip())


def _incomplete(collection: Collection) -> list[Section]:
    order = ("failed", "unfinished", "missing")
    controls = [
        replace(cell.control, labels=cell.labels | {"attack.control": "true"})
        for cell in collection.cells
        if cell.control and cell.summary
    ]
    cells = [c for status in order for c in (*collection.cells, *controls) if c.status == status]
    rows = []
    for cell in cells[:_RUNS_LISTED]:
        detail = cell.failure or ""
        if cell.run and not detail:
            last = max((row["round"] for row in cell.run.rows("rounds")), default=0)
            detail = f"at round {last} of {cell.run.config['rounds']}" if last else "starting"
        rows.append([" ".join(f"{k}={v}" for k, v in cell.labels.items()), cell.status, detail])
    more = f"There are {len(cells):,} in all." if len(cells) > len(rows) else ""
    table = Table(["Run", "Status", "Detail"], rows, more)
    return [Section("Runs that are in no table", [table])] if rows else []


def _stems(grids: list[Grid]) -> list[str]:
    """File names hold a label's letters and digits only, and differ even where case does not."""
    seen: Counter[str] = Counter(["tables", "table", "table-versus", "cells", "worst", "deadlines"])
    stems = []
    for grid in grids:
        words = "-".join(
            [grid.metric.name, *["versus"] * bool(grid.baseline), *grid.panel.fixed.values()]
        )
        stem = re.sub(r"[^\w-]+", "_", words, flags=re.ASCII)[:100]
        seen[stem.lower()] += 1
        stems.append(stem if seen[stem.lower()] == 1 else f"{stem}+{seen[stem.lower()]}")
    return stems
