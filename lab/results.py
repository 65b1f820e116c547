"""What a finished run leaves beside its records."""

import safetensors.torch

from ..core.errors import Diverged
from ..core.files import replace_file
from ..core.packing import pack
from ..core.task import Predictor
from ..tasks.task import site_errors
from .bench import Bench
from .records import Records
from .report.sections import Recall, gather_exhibits
from .stored import StoredRun
from .summary import summarise


def write_results(bench: Bench, records: Records, predict: Predictor, recall: Recall) -> None:
    """`bench.model` holds the final model. The summary comes last, and marks the run finished."""
    path = records.path
    replace_file(path / "model.safetensors", safetensors.torch.save(bench.model.state_dict()))
    summary = summarise(bench.experiment, StoredRun(path))
    if bench.task.info.kind == "forecasting":
        try:
            summary["sites"] = site_errors(bench.task.info, predict, bench.data.test)
        except Diverged:
            summary["sites"] = None
    replace_file(path / "exhibits.safetensors", pack(gather_exhibits(bench, predict, recall)))
    if bench.experiment.report:
        from .report.page import write_report

        write_report(path, summary)
    records.write_json("summary.json", summary)
