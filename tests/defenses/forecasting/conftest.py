"""A server whose model's parameters are its forecasts, so that a test can dictate them."""

import pytest
import torch
from torch import nn

from fedsiege.core.model import Model
from fedsiege.core.task import Scaling, Shard, TaskInfo
from fedsiege.core.updates import Updates
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES
from fedsiege.tasks.base import Architecture
from fedsiege.tasks.task import build_task


class Lookup(nn.Module):
    def __init__(self, samples, shape):
        super().__init__()
        self.forecasts = nn.Parameter(torch.zeros(samples, *shape))

    def forward(self, windows):
        chosen = self.forecasts[windows[:, 0, 0].long() % len(self.forecasts)]
        return chosen.where(chosen < 1e20, torch.inf)  # finite weights that overflow


class Dictated(Architecture):
    samples: int

    def build(self, info):
        return Lookup(self.samples, info.target_shape)


class Server:
    """`truth` is samples x horizon x variables, or one forecast of one variable.

    `sites` gives each site's offset and scale, and the sites share the samples equally.
    """

    def __init__(self, defense, truth=(0, 1, 2, 3), sites=((0, 1),), invited=6, device="cpu"):
        truth = torch.as_tensor(truth, dtype=torch.float32)
        truth = truth.view(1, -1, 1) if truth.ndim == 1 else truth
        samples, horizon, width = truth.shape
        info = TaskInfo(
            dataset="dictated",
            kind="forecasting",
            modality="series",
            input_shape=(1, width),
            target_shape=(horizon, width),
            feature_names=("x", "flow (m³/h)")[:width],
            target_features=tuple(range(width)),
            scalings=[Scaling(offset=[o] * width, scale=[s] * width) for o, s in sites],
            group_names=("north", "south")[: len(sites)],
        )
        task = build_task(info, Dictated(samples=samples))
        model = Model(task.build_model(), device)
        places = torch.arange(samples)
        inputs = places.float().view(-1, 1, 1).expand(-1, 1, width)
        root = Shard(inputs, truth, places * len(sites) // samples).to(device)
        setting = DefenseSetting(
            model.layout, invited, 10, device=model.device, task=task, model=model, root=root
        )
        stages = defense if isinstance(defense, list) else [defense]
        self.engine = DefensePipeline([DEFENSES.build(stage) for stage in stages], setting)

    def round(self, forecasts, ids=None, start=0.0):
        rows = torch.as_tensor(forecasts, dtype=torch.float32).flatten(1) - start
        self.engine.broadcast(1, torch.full((rows.shape[1],), start))
        return self.engine.step(Updates(rows.to(self.engine.setting.device), ids))


@pytest.fixture(scope="session")
def server():
    return Server
