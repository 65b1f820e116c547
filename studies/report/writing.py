"""`fedsiege report`: which files to write, and where."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import InputError
from ...core.files import replace_file
from ..sweeps.format import TableLayout
from . import exports, tensorboard
from .comparison.cells import collect
from .comparison.sheets import Sheet
from .comparison_page import Tables, comparison_files, lay_out, sheet_files
from .page import run_files

_PANELS_SHOWN = 4
_WRITTEN = ".written"
"""Lists a report's files, so that the next report removes those that it does not replace."""


def write_reports(
    paths: Sequence[Path],
    out: Path | None = None,
    layout: TableLayout | None = None,
    events: bool = False,
    table: Sequence[str] = (),
    versus: str | None = None,
) -> tuple[Path, str]:
    """Returns the page's path, and the tables for the terminal as Markdown.

    `table` names the metrics of one table for a paper, and `versus` a baseline.
    """
    if events:
        tensorboard.require()
    collection = collect(paths)
    tables = lay_out(collection, layout or TableLayout(), table, versus)
    out = out or (paths[0] / "report" if len(paths) == 1 else Path("report"))
    only = collection.cells[0].run if len(collection.cells) == 1 else None
    sheets = [sheet for sheet, _ in tables.asked]
    if only and not collection.about:
        files = itertools.chain(*(sheet_files(*pair) for pair in tables.asked), run_files(only))
    else:
        files, sheets = (
            itertools.chain(comparison_files(collection, tables)),
            sheets or _first(tables),
        )
    replace_report(out, files)
    if events:
        with _writing_to(out):
            tensorboard.export(collection, out / "tensorboard")
    return out / "report.html", "\n".join(map(exports.as_markdown, sheets))


def replace_report(out: Path, files: Iterable[tuple[str, bytes]]) -> None:
    with _writing_to(out):
        _replace(out, files)


@contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or out}: {error.strerror}. Give --out another directory."
        ) from None


def _first(tables: Tables) -> list[Sheet]:
    """The first metric's, and its differences."""
    name = tables.single[0][1].metric.name
    found = [(sheet, grid) for sheet, grid in tables.single if grid.metric.name == name]
    plain = [sheet for sheet, grid in found if not grid.baseline]
    return plain[:_PANELS_SHOWN] + [sheet for sheet, grid in found if grid.baseline][:_PANELS_SHOWN]


def _replace(out: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Only files that an earlier report wrote are ever replaced or removed."""
    contents, listing = dict(files), out / _WRITTEN
    earlier = set(listing.read_text("utf-8").splitlines()) if listing.exists() else set()
    for name in contents.keys() - earlier - {"report.html"}:
        if (out / name).exists():
            raise InputError(
                f"{out / name} exists, and no report wrote it. Give --out another directory."
            )
    out.mkdir(parents=True, exist_ok=True)
    replace_file(listing, "\n".join(sorted({*earlier, *contents})).encode())
    for name, data in contents.items():
        replace_file(out / name, data)
    for stale in [path for path in out.iterdir() if path.name in earlier - contents.keys()]:
        stale.unlink()
    replace_file(listing, "\n".join(sorted(contents)).encode())
