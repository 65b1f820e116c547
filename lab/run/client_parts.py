"""A participant, as either engine builds it from what clients are told."""

import torch

from ...core import plugins
from ...core.model import Model
from ...core.packing import State
from ...core.recipe import Recipe
from ...core.task import TaskInfo
from ...defenses.registry import DEFENSES
from ...federation.participant import Participant
from ...tasks.objectives import OBJECTIVES
from ...tasks.registry import MODELS
from ...tasks.task import build_task


def build_participant(setup: State, device: torch.device) -> Participant:
    info, architecture = TaskInfo(**setup["info"]), MODELS.build(setup["model"])
    stages = [DEFENSES.build(spec) for spec in setup["stages"]]
    objective = info.objective and OBJECTIVES.build(info.objective)
    plugins.require(setup["plugins"], architecture, objective, stages, holder="the server")
    task = build_task(info, architecture)
    return Participant(
        task,
        Recipe(**setup["recipe"]),
        stages,
        lambda: Model.from_blueprint(task, setup["blueprint"], device),
    )
