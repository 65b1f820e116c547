"""A defense on a tiny task that suits its needs, with made-up updates and no clients."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ..core import seeds
from ..core.model import Model
from ..core.packing import pack, unpack
from ..core.recipe import Recipe
from ..core.task import Shard, Task
from ..core.updates import Updates
from ..defenses.base import Defense
from ..defenses.context import DefenseSetting
from ..defenses.pipeline import DefensePipeline, Step
from ..defenses.registry import DEFENSES
from ..defenses.staleness import Staleness
from ..defenses.startup import fewest_updates
from ..tasks.config import TaskConfig
from ..tasks.prepare import load
from ..tasks.task import build_task

TINY_CNN = {"name": "cnn_bn", "channels": (2, 4), "hidden": 8}
TINY_MLP = {"name": "mlp", "hidden": (8,)}
TINY_TRAFFIC = {"name": "synthetic_traffic", "sites": 2, "days": 14, "window": 6, "held": 12}

StageSpec = str | Mapping[str, Any] | Defense
Spec = StageSpec | list[StageSpec]
INVITED = 10
HOSTILE = [3, 7]
"""The rows that `Harness.rows` makes long, alike, and opposed to the rest."""


class Harness:
    """A defense or a list of them. A row holds a client's parameter changes, then buffers."""

    def __init__(self, spec: Spec, device: torch.device | str = "cpu") -> None:
        self.stages = [DEFENSES.build(one) for one in (spec if isinstance(spec, list) else [spec])]
        invited, device = max(INVITED, fewest_updates(self.stages)[0]), torch.device(device)
        task, root = _task(
            any("forecaster" in stage.needs for stage in self.stages),
            all(stage.allows_running_statistics for stage in self.stages),
        )
        with seeds.seeded(0, "model"):
            model = Model(task.build_model(), device)
        self.vector = model.vector.clone()
        self.layout = model.layout
        self.setting = DefenseSetting(
            model.layout,
            invited=invited,
            population=4 * invited,
            device=device,
            recipe=Recipe(epochs=1),
            typical_samples=32,
            task=task,
            model=model,
            root=root[torch.arange(len(root))].to(device),
        )
        self.pipeline = DefensePipeline(self.stages, self.setting)
        self.round = 0
        self.extras: dict[str, Tensor] = {}

    def rows(self, hostile: list[int] = HOSTILE) -> Tensor:
        """A full set of updates for the next round, the same in every harness."""
        shape = (self.setting.invited + 1, self.layout.size)
        drawn = 0.01 * torch.randn(shape, generator=seeds.generator(0, "rows", self.round))
        rows = drawn[0] + drawn[1:]
        rows[hostile] = drawn[1:][hostile] - 20 * drawn[0]
        return rows

    def open(self) -> None:
        self.round += 1
        self.vector, self.extras = self.pipeline.broadcast(self.round, self.vector)

    def close(self, rows: Tensor, staleness: Staleness | None = None) -> Step:
        width, count = self.layout.trainable, len(rows)
        updates = Updates(
            rows[:, :width],
            range(1, 2 * count, 2),  # so that a row's index is never its client's id
            buffers=rows[:, width:],
            num_examples=range(20, 20 + count),
            steps=[2 + row % 3 for row in range(count)],
            device=self.setting.device,
        )
        step = self.pipeline.step(updates, sum(row < count for row in HOSTILE), staleness)
        self.vector = step.vector
        return step

    def play(self, rows: Tensor | None = None) -> Step:
        rows = self.rows() if rows is None else rows
        self.open()
        return self.close(rows)

    def resumed(self) -> "Harness":
        """A new harness that carries on from the bytes of this one's checkpoint."""
        other = Harness([*self.stages], self.setting.device)
        other.pipeline.restore(unpack(pack(self.pipeline.state())))
        other.vector, other.round = self.vector.clone(), self.round
        return other


@cache
def _task(forecasts: bool, batch_norm: bool) -> tuple[Task, Shard]:
    given: dict[str, Any] = {"model": TINY_CNN if batch_norm else TINY_MLP}
    if forecasts:
        given = {"dataset": TINY_TRAFFIC, "model": TINY_MLP}
    config = TaskConfig.model_validate(given)
    data = load(config, seed=0)
    return build_task(data.info, config.model), data.root
