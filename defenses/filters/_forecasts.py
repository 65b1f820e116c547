"""Running the clients' models on the server's own samples."""

import torch
from torch import Tensor

from ...core.model import Model
from ...core.updates import Updates
from ..context import Context
from ._stacked import can_stack, stacked_outputs

SMALL_JOB = 2**18
"""Samples x parameters. Past this a CPU is faster one model at a time, which stays in its cache."""
ACTIVATIONS_AT_ONCE = 2**27


def forecast(updates: Updates, context: Context, share: float = 1.0) -> Tensor:
    """The root forecasts of each client's base plus `share` of its update, clients first."""
    task, model, root = context.setting.task, context.setting.model, context.setting.root
    assert task and model and root
    changes = torch.cat([updates.columns(slice(None)), updates.buffers.to(model.device)], dim=1)
    start = torch.stack(context.bases(updates)) if context.staleness else context.vector
    vectors = start.add(changes, alpha=share)
    inputs = task.raw(root).inputs
    if (size := _models_at_once(model, inputs)) > 1:
        fed = task.normalise(inputs)
        return torch.cat([stacked_outputs(model, rows, fed) for rows in vectors.split(size)])
    forecasts = []
    for vector in vectors:
        model.load(vector)
        forecasts.append(task.outputs(model.module, inputs))
    return torch.stack(forecasts)


def _models_at_once(model: Model, inputs: Tensor) -> int:
    """It depends on sizes and never on timings, so that a run repeats exactly."""
    is_large = len(inputs) * model.layout.trainable > SMALL_JOB
    if (inputs.is_cpu and is_large) or not can_stack(model.module):
        return 1
    widest = max(len(weights) for weights in model.module.parameters() if weights.ndim)
    return ACTIVATIONS_AT_ONCE // (inputs.shape[0] * inputs.shape[1] * widest)
