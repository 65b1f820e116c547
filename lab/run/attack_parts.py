"""The attack as the server's side builds it, and the orders that attackers rebuild it from."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ...attacks.attack import Attack, gather_assets
from ...attacks.schedules import choose_attackers
from ...attacks.setting import FederationInfo
from ...core import plugins
from ...core.errors import InputError
from ...core.model import Model
from ...core.packing import State
from ...core.seeds import derive, seeded
from ...core.task import Task
from ...tasks.prepare import Data, load_pool
from ..coalition.shadow import KnownDefense, PipelineShadow
from ..config.experiment import Experiment


def build_attack(
    experiment: Experiment, data: Data, task: Task, shares: Sequence[Tensor]
) -> Attack:
    scene = FederationInfo(
        info=data.info,
        population=experiment.population,
        per_round=experiment.clients.per_round,
        server_lr=experiment.server.lr,
        recipe=experiment.training,
        attackers=choose_attackers(experiment.attack, experiment.population, experiment.seed),
        seed=derive(experiment.seed, "coalition"),
        buffer=experiment.asynchronous and experiment.asynchronous.rules(experiment.population),
    )
    config = experiment.attack
    pools = partial(load_pool, data.info, score_on=experiment.task.score_on)
    with torch.no_grad():
        assets = gather_assets(config, scene, data.train, shares, pools, len(data.root))
    shadow = None
    if config.knows_defense and scene.attackers:
        shadow = PipelineShadow(_known_defense(experiment), scene, task, assets)
        _check(shadow, task)
    return Attack(config, scene, task, assets, shadow)


def attack_orders(experiment: Experiment, attack: Attack) -> State:
    """What `lab.coalition.orders` rebuilds the attack from. It can be packed."""
    orders = {
        "config": experiment.attack.model_dump(mode="json"),
        "scene": attack.setting.scene.model_dump(mode="json", exclude={"info"}),
        "assets": attack.setting.assets,
        "plugins": plugins.hashes(experiment.attack),
    }
    if attack.setting.shadow:
        orders["defense"] = _known_defense(experiment).model_dump(mode="json")
        orders["plugins"] = plugins.hashes(experiment.attack, experiment.defense)
    return orders


def _known_defense(experiment: Experiment) -> KnownDefense:
    buffers = experiment.server.buffers
    return KnownDefense(
        stages=tuple(stage.spec() for stage in experiment.defense),
        buffers="mean" if experiment.compat and buffers == "auto" else buffers,
        rounds=experiment.rounds,
    )


def _check(shadow: PipelineShadow, task: Task) -> None:
    with seeded(0):
        model = Model(task.build_model())
    try:
        shadow.pipeline(model)
    except InputError as error:
        raise InputError(
            "attack.strategy: the attackers cannot copy the defense with their own data as its "
            f"root data. Raise attack.fraction, or choose another strategy. For the copy, {error}"
        ) from None
