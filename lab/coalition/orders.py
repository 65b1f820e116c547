"""The attack as an attacker's process rebuilds it. Only an attacker imports this."""

from ...attacks.attack import Attack
from ...attacks.config import AttackConfig
from ...attacks.setting import FederationInfo
from ...core import plugins
from ...core.packing import State
from ...core.task import Task


def attack_from(orders: State, task: Task) -> Attack:
    config = AttackConfig(**orders["config"])
    plugins.require(orders["plugins"], config, holder="the server")
    return Attack(config, FederationInfo(info=task.info, **orders["scene"]), task, orders["assets"])
