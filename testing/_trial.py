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
from ..tasks.config import TaskConfig
from ..tasks.prepare import load
from ..tasks.task import build_task

TINY_CNN = {"name": "cnn_bn", "channels": (2, 4), "hidden": 8}
TINY_TRAFFIC = {"name": "synthetic_traffic", "sites": 2, "days": 14, "window": 6, "held": 12}

Spec = str | Mapping[str, Any] | Defense
INVITED = 10
HOSTILE = [3, 7]
"""The rows that `Trial.rows` makes long, alike, and opposed to the rest."""


class Trial:
    """One defense in an engine. A row holds a client's change of the parameters, then buffers."""

    def __init__(self, spec: Spec, device: torch.device | str = "cpu") -> None:
        self.stage, device = DEFENSES.build(spec), torch.device(device)
        task, root = _task("forecaster" in self.stage.needs)
        with seeds.seeded(0, "model"):
            model = Model(task.build_model(), device)
        self.vector = model.vector.clone()
        self.layout = model.layout
        self.setting = DefenseSetting(
            model.layout,
            invited=max(INVITED, self.stage.min_updates),
            population=4 * max(INVITED, self.stage.min_updates),
            device=device,
            recipe=Recipe(epochs=1),
            typical_samples=32,
            task=task,
            model=model,
            root=root[torch.arange(len(root))].to(device),
        )
        self.engine = DefensePipeline([self.stage], self.setting)
        self.round = 0

    def rows(self) -> Tensor:
        """A full set of updates for the next round, the same in every trial."""
        shape = (self.setting.invited + 1, self.layout.size)
        drawn = 0.01 * torch.randn(shape, generator=seeds.generator(0, "rows", self.round))
        rows = drawn[0] + drawn[1:]
        rows[HOSTILE] = drawn[1:][HOSTILE] - 20 * drawn[0]
        return rows

    def open(self) -> None:
        self.round += 1
        self.vector, _ = self.engine.broadcast(self.round, self.vector)

    def close(self, rows: Tensor) -> Step:
        width, count = self.layout.trainable, len(rows)
        updates = Updates(
            rows[:, :width],
            range(1, 2 * count, 2),  # so that a row's index is never its client's id
            buffers=rows[:, width:],
            num_examples=range(20, 20 + count),
            steps=[2 + row % 3 for row in range(count)],
            device=self.setting.device,
        )
        step = self.engine.step(updates, true_attackers=sum(row < count for row in HOSTILE))
        self.vector = step.vector
        return step

    def play(self, rows: Tensor | None = None) -> Step:
        rows = self.rows() if rows is None else rows
        self.open()
        return self.close(rows)

    def resumed(self) -> "Trial":
        """A new trial that carries on from the bytes of this one's checkpoint."""
        other = Trial(self.stage, self.setting.device)
        other.engine.restore(unpack(pack(self.engine.state())))
        other.vector, other.round = self.vector.clone(), self.round
        return other


@cache
def _task(forecasts: bool) -> tuple[Task, Shard]:
    given: dict[str, Any] = {"model": TINY_CNN}
    if forecasts:
        given = {"dataset": TINY_TRAFFIC, "model": {"name": "mlp", "hidden": (8,)}}
    config = TaskConfig.model_validate(given)
    data = load(config, seed=0)
    return build_task(data.info, config.model), data.root
