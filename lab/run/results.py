"""What a finished run leaves beside its records."""

from collections.abc import Callable
from pathlib import Path

from ...attacks.attack import Recall
from ...core.errors import Diverged
from ...core.files import replace_file
from ...core.packing import pack
from ...core.task import Predictor
from ...tasks.task import site_errors
from ..records.directory import Records
from ..records.stored import Row, StoredRun
from ..records.summary import summarise
from .exhibits import gather_exhibits
from .floors import floors
from .held_out import held_out
from .parts import RunParts
from .weights import save_weights

Reporter = Callable[[Path, Row], None]
"""Writes the page of the run in a directory, given its summary."""


def write_results(
    parts: RunParts, records: Records, predict: Predictor, recall: Recall, reporter: Reporter | None
) -> None:
    """`parts.model` holds the final model. The summary comes last, and marks the run finished.

    Whatever runs the model comes first, so that a failure there leaves earlier results whole.
    """
    path, clients, lowest = records.path, held_out(parts, predict), floors(parts, predict)
    sites: Row = {}
    if parts.task.info.kind == "forecasting":
        try:
            sites = {"sites": site_errors(parts.task.info, predict, parts.data.test)}
        except Diverged:
            sites = {"sites": None}
    exhibits = pack(gather_exhibits(parts, predict, recall) | {"fairness": clients})
    records.sync()
    save_weights(path, parts.model, parts.experiment.task.model)
    replace_file(path / "exhibits.safetensors", exhibits)
    summary = summarise(parts.experiment, StoredRun(path), lowest, clients) | sites
    if (path / "summary.json").exists():
        records.replace_summary(summary)
        (path / "report.html").unlink(missing_ok=True)
    if parts.experiment.report and reporter:
        reporter(path, summary)
    records.write_json("summary.json", summary)
