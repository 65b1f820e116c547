"""FLORAL's evidence: what a client violated, and the last round as the report draws it."""

import torch
from torch import Tensor

from ...core.packing import State
from ...core.updates import Verdict
from ..stl.consensus import Checks, Verifier
from ..stl.traces import Traces
from ..stl.tree import show

TRACES_SHOWN = 3


def violation(verifier: Verifier, checks: Checks, row: int, thresholds: Tensor) -> str:
    passed = checks.passed[row]
    if passed.all():
        return "it passed every check in this round, but not in earlier ones"
    trace, conjunct, margin = verifier.worst(checks, row, thresholds)
    return (
        f"it failed {int((~passed).sum()):,} of {passed.numel():,} checks, the worst by "
        f"{margin:.4g} at {trace}: {show(conjunct, digits=4):.200}"
    )


def _shown(traces: Traces) -> list[int]:
    """A few traces, spread evenly, that the report draws."""
    count = len(traces.labels)
    return torch.linspace(0, count - 1, min(count, TRACES_SHOWN)).round().long().tolist()


def property_view(verifier: Verifier, thresholds: Tensor) -> State:
    shown = _shown(verifier.traces)
    band = verifier.band(thresholds)
    return {
        "parameters": list(verifier.parameters),
        "thresholds": thresholds[shown],
        "band": None if band is None else band[:, shown],
    }


def forecast_view(
    traces: Traces, forecasts: Tensor, truth: Tensor, finite: Tensor, verdict: Verdict
) -> State:
    shown = _shown(traces)
    values = forecasts[:, shown].float().cpu()
    return {
        "variables": list(traces.variables),
        "traces": [traces.labels[trace] for trace in shown],
        "truth": truth[shown],
        "forecasts": values.where(finite[:, None, None, None], torch.nan),
        "kept": verdict.keep.tolist(),
    }
