"""A run as one self-contained page."""

from pathlib import Path

from ...lab.records.stored import Row


def write_report(path: Path, summary: Row) -> None:
    """A run's report.html. Matplotlib is imported only now, after any fork."""
    from .page import write_page

    write_page(path, summary)
