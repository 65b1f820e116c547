"""The baseline that a forecaster has to beat, and errors in the data's own units."""

import torch
from torch import Tensor

from ..core.task import Predictor, Shard, TaskInfo


def persistence(info: TaskInfo, windows: Tensor) -> Tensor:
    """Repeat each window's last season: its last row, or for hourly counts its last day."""
    horizon = info.target_shape[0]
    rows = [step % info.season - info.season for step in range(horizon)]
    return windows[:, rows][:, :, list(info.target_features)]


def errors(forecasts: Tensor, targets: Tensor, prefix: str = "") -> dict[str, float]:
    error = forecasts.to(targets.device).double() - targets.double()
    return {
        f"{prefix}mse": error.square().mean().item(),
        f"{prefix}mae": error.abs().mean().item(),
    }


def site_errors(
    info: TaskInfo, predict: Predictor, shard: Shard
) -> dict[str, dict[str, dict[str, float]]]:
    """Site, then forecast column, then `mse`, `mae` and the same for persistence, unscaled."""
    groups = torch.zeros(len(shard), dtype=torch.int64) if shard.groups is None else shard.groups
    inputs, targets = shard.inputs.float(), shard.targets.cpu().double()
    guesses = {
        "": predict(inputs).cpu().double(),
        "persistence_": persistence(info, inputs).cpu().double(),
    }
    sites: dict[str, dict[str, dict[str, float]]] = {}
    for site in groups.unique().tolist():
        rows = (groups == site).nonzero()[:, 0]
        columns = sites[info.group_names[site]] = {}
        for output, feature in enumerate(info.target_features):
            scale = info.scalings[site].scale[feature]  # the offset cancels in a difference
            truth = targets[rows, :, output] * scale
            found = columns[info.feature_names[feature]] = {}
            for prefix, guess in guesses.items():
                found |= errors(guess[rows, :, output] * scale, truth, prefix)
    return sites
