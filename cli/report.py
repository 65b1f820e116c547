"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError
from . import terminal
from .arguments import Plugins, TensorBoard, load_plugins


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="DIR ...", help="Runs, a sweep, or audits.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write; DIR/report, or ./report for several."),
    ] = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A figure to tabulate; repeatable.")
    ] = None,
    rows: Annotated[str | None, typer.Option(metavar="AXIS", help="The tables' rows.")] = None,
    columns: Annotated[str | None, typer.Option(metavar="AXIS", help="Their columns.")] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="METRIC,METRIC", help="Also write these as one table, for a paper."),
    ] = None,
    versus: Annotated[
        str | None,
        typer.Option(metavar="DEFENSE", help="Also give differences from it, paired by seed."),
    ] = None,
    tensorboard: TensorBoard = False,
    plugin: Plugins = None,
) -> None:
    """Write a page, and tables and figures for a paper, from finished or unfinished runs."""
    from ..studies.audit.directory import AuditDirectory
    from ..studies.report.writing import write_reports
    from ..studies.sweeps.format import TableLayout

    load_plugins(plugin)
    if any(AuditDirectory(path).exists for path in paths):
        from ..studies.audit.report import write_audit_report

        if metric or rows or columns or table or versus or tensorboard:
            raise InputError("an audit has one table, and its report takes only --out.")
        terminal.print_report(*write_audit_report(paths, out))
        return
    layout = TableLayout(metrics=tuple(metric or ()), rows=rows, columns=columns)
    joined = [name.strip() for name in (table or "").split(",") if name.strip()]
    if table is not None and not joined:
        raise InputError("--table names no metric. Give some, as in accuracy,net_asr,tpr,tnr.")
    terminal.print_report(*write_reports(paths, out, layout, tensorboard, joined, versus))
