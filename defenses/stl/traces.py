"""A forecasting task's samples as traces in the data's own units.

With a horizon of several steps, each forecast is a trace. With one step, a trace is one site's
run of forecasts for consecutive windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ...core.task import Shard, TaskInfo
from .tree import Signals


@dataclass(frozen=True, eq=False)
class Traces:
    """Which samples make each trace.

    Attributes:
        variables: The forecast columns.
        labels: Each trace's site, numbered if the site has several.
        rows: Traces x the samples in each.
        offset: Traces x variables, as is `scale`. Original = scaled * scale + offset.
    """

    variables: tuple[str, ...]
    labels: tuple[str, ...]
    rows: Tensor
    offset: Tensor
    scale: Tensor

    @classmethod
    def of(cls, info: TaskInfo, shard: Shard) -> "Traces":
        """Runs of one-step forecasts are cut to the shortest site's length."""
        groups = torch.zeros(len(shard)).long() if shard.groups is None else shard.groups.cpu()
        runs = {site: (groups == site).nonzero()[:, 0] for site in groups.unique().tolist()}
        if info.target_shape[0] == 1:
            steps = min(map(len, runs.values()))
            rows = torch.stack([run[:steps] for run in runs.values()])
            labels = [info.group_names[site] for site in runs]
        else:
            rows = torch.cat(list(runs.values()))[:, None]
            labels = [
                f"{info.group_names[site]}, forecast {place + 1}"
                for site, run in runs.items()
                for place in range(len(run))
            ]
        device, columns = shard.targets.device, list(info.target_features)
        scalings = [(scaling.offset, scaling.scale) for scaling in info.scalings]
        both = torch.tensor(scalings, dtype=torch.float64)[groups[rows[:, 0]]][..., columns]
        variables = tuple(info.feature_names[column] for column in columns)
        return cls(variables, tuple(labels), rows.to(device), *both.to(device).unbind(1))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traces) and self._key == other._key

    @cached_property
    def _key(self) -> tuple[object, ...]:
        """Equal traces share what is worked out from them once, such as a verifier."""
        tensors = (self.rows, self.offset, self.scale)
        numbers = (tuple(tensor.flatten().tolist()) for tensor in tensors)
        return self.variables, self.labels, self.rows.device, *numbers

    def values(self, forecasts: Tensor) -> Tensor:
        """Scaled (..., samples, horizon, variables) to float64 (..., traces, variables, steps)."""
        scaled = forecasts[..., self.rows, :, :].flatten(-3, -2).transpose(-1, -2).double()
        return scaled * self.scale[..., None] + self.offset[..., None]

    def signals(self, values: Tensor) -> Signals:
        return dict(zip(self.variables, values.unbind(-2), strict=True))

    def units(self, groups: Sequence[Sequence[str]]) -> Tensor:
        """The largest scale among each group of variables, or 1 for none: traces x groups."""
        named = [[name in group for name in self.variables] for group in groups]
        largest = (self.scale[:, None] * self.scale.new_tensor(named)).amax(-1)
        return largest.where(largest > 0, 1.0)
