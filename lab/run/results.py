"""What a finished run leaves beside its records."""

from collections.abc import Callable
from pathlib import Path

import safetensors.torch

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

Reporter = Callable[[Path, Row], None]
"""Writes the page of the run in a directory, given its summary."""


def write_results(
    parts: RunParts, records: Records, predict: Predictor, recall: Recall, reporter: Reporter | None
) -> None:
    """`parts.model` holds the final model. The summary comes last, and marks the run finished."""
    path = records.path
    replace_file(path / "model.safetensors", safetensors.torch.save(parts.model.state_dict()))
    clients = held_out(parts, predict)
    summary = summarise(parts.experiment, StoredRun(path), floors(parts, predict), clients)
    if parts.task.info.kind == "forecasting":
        try:
            summary["sites"] = site_errors(parts.task.info, predict, parts.data.test)
        except Diverged:
            summary["sites"] = None
    exhibits = gather_exhibits(parts, predict, recall) | {"fairness": clients}
    replace_file(path / "exhibits.safetensors", pack(exhibits))
    if parts.experiment.report and reporter:
        reporter(path, summary)
    records.write_json("summary.json", summary)
