"""Running the clients' models on the server's own samples."""

import torch
from torch import Tensor

from ...core.updates import Updates
from ..context import Context


def forecast(updates: Updates, context: Context, share: float = 1.0) -> Tensor:
    """The root forecasts of the global model plus `share` of each update, clients first."""
    setting = context.setting
    assert setting.task and setting.model and setting.root
    changes = torch.cat([updates.columns(slice(None)), updates.buffers.to(setting.device)], dim=1)
    vectors = context.vector.add(changes, alpha=share)
    inputs = setting.task.raw(setting.root).inputs
    forecasts = []
    for vector in vectors:
        setting.model.load(vector)
        forecasts.append(setting.task.outputs(setting.model.module, inputs))
    return torch.stack(forecasts)
