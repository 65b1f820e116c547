"""The attack as an attacker's process rebuilds it. Only an attacker imports this."""

from ...attacks.attack import Attack
from ...attacks.config import AttackConfig
from ...attacks.setting import FederationInfo
from ...core import plugins
from ...core.packing import State
from ...core.task import Task
from .shadow import KnownDefense, PipelineShadow


def attack_from(orders: State, task: Task) -> Attack:
    config, assets = AttackConfig(**orders["config"]), orders["assets"]
    scene = FederationInfo(info=task.info, **orders["scene"])
    shadow = None
    if "defense" in orders:
        shadow = PipelineShadow(KnownDefense(**orders["defense"]), scene, task, assets)
    plugins.require(orders["plugins"], config, shadow and shadow.stages, holder="the server")
    return Attack(config, scene, task, assets, shadow)
