"""The server's pipeline of defenses, and what it is told about the run."""

import statistics
from collections.abc import Sequence
from functools import partial

from torch import Tensor

from ...core.model import Model
from ...core.task import Task
from ...defenses.context import DefenseSetting
from ...defenses.pipeline import DefensePipeline
from ...tasks.prepare import Data, load_pool
from ..config.experiment import Experiment


def build_pipeline(
    experiment: Experiment, data: Data, shares: Sequence[Tensor], task: Task, model: Model
) -> DefensePipeline:
    setting = DefenseSetting(
        layout=model.layout,
        invited=experiment.clients.per_round,
        population=experiment.population,
        rounds=experiment.rounds,
        server_lr=experiment.server.lr,
        seed=experiment.seed,
        device=model.device,
        recipe=experiment.training,
        typical_samples=int(statistics.median(map(len, shares))),
        task=task,
        model=model.clone() if any(stage.needs for stage in experiment.defense) else None,
        root=data.root.to(model.device),
        load_pool=partial(load_pool, data.info),
    )
    buffers = experiment.server.buffers
    return DefensePipeline(
        experiment.defense, setting, "mean" if experiment.compat and buffers == "auto" else buffers
    )
