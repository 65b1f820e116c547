"""`fedsiege report`: which files to write, and where."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.files import replace_file
from ..sweeps.format import TableLayout
from . import exports, tensorboard
from .comparison.cells import collect
from .comparison.page import comparison_files, footnotes
from .comparison.tables import tabulate
from .page import run_files

_WRITTEN = ".written"
"""Lists a report's files, so that the next report removes those that it does not replace."""


def write_reports(
    paths: Sequence[Path],
    out: Path | None = None,
    layout: TableLayout | None = None,
    events: bool = False,
) -> tuple[Path, str]:
    """Returns the page's path, and the first table of a comparison as Markdown."""
    if events:
        tensorboard.require()
    collection = collect(paths)
    grids = tabulate(collection, layout or TableLayout())
    out = out or (paths[0] / "report" if len(paths) == 1 else Path("report"))
    only = collection.cells[0].run if len(collection.cells) == 1 else None
    if only and not collection.about:
        files, shown = run_files(only), ""
    else:
        files = comparison_files(collection, grids)
        first = itertools.takewhile(lambda grid: grid.metric == grids[0].metric, grids[:4])
        shown = "\n".join(exports.as_markdown(grid, footnotes(collection)) for grid in first)
    try:
        _replace(out, files)
        if events:
            tensorboard.export(collection, out / "tensorboard")
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or out}: {error.strerror}. Give --out another directory."
        ) from None
    return out / "report.html", shown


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
