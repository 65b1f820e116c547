"""The attack as the server's side builds it, and the orders that attackers rebuild it from."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ...attacks.attack import Attack, gather_assets
from ...attacks.schedules import choose_attackers
from ...attacks.setting import FederationInfo
from ...core import plugins
from ...core.packing import State
from ...core.seeds import derive
from ...core.task import Task
from ...tasks.prepare import Data, load_pool
from ..config.experiment import Experiment


def build_attack(
    experiment: Experiment, data: Data, task: Task, shares: Sequence[Tensor] = ()
) -> Attack:
    scene = FederationInfo(
        info=data.info,
        population=experiment.population,
        per_round=experiment.clients.per_round,
        server_lr=experiment.server.lr,
        recipe=experiment.training,
        attackers=choose_attackers(experiment.attack, experiment.population, experiment.seed),
        seed=derive(experiment.seed, "coalition"),
    )
    with torch.no_grad():
        assets = gather_assets(experiment.attack, scene, data.train, partial(load_pool, data.info))
    return Attack(experiment.attack, scene, task, assets)


def attack_orders(experiment: Experiment, attack: Attack) -> State:
    """What `lab.coalition.orders` rebuilds the attack from. It can be packed."""
    return {
        "config": experiment.attack.model_dump(mode="json"),
        "scene": attack.setting.scene.model_dump(mode="json", exclude={"info"}),
        "assets": attack.setting.assets,
        "plugins": plugins.hashes(experiment.attack),
    }
