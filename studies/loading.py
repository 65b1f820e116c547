"""`fedsiege.load`."""

import os
from pathlib import Path

from ..core.errors import InputError
from .audit.directory import AuditDirectory
from .audit.results import AuditResults
from .report.comparison.cells import collect
from .report.comparison.frames import Results


def load(*paths: str | os.PathLike[str]) -> Results | AuditResults:
    """Read a run, several runs or a sweep, finished or not, or one audit."""
    found = [Path(path).expanduser() for path in paths]
    if not found:
        raise InputError("load needs the directory of a run, a sweep or an audit.")
    if not any(AuditDirectory(path).exists for path in found):
        return Results(collect(found))
    if len(found) > 1:
        raise InputError("load opens an audit by itself. Call it once for each.")
    return AuditResults(found[0])
