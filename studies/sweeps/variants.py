"""The experiments that go with another: its pretraining, and its controls."""

from collections.abc import Mapping
from typing import Any

from ...core.errors import InputError
from ...core.options import Role
from ...defenses.base import Defense
from ...lab.config.experiment import Experiment
from ...lab.config.loading import validate
from ...lab.config.overrides import apply
from ...lab.config.roles import defaults
from .format import Pretrain

# All else in an attack is about poisoning, of which a control does none.
_WHO_AND_WHEN = ("fraction", "attackers", "start", "stop", "schedule")
_GOAL = ("trigger", "labels", "target", "source")


def changed(experiment: Experiment, where: str, *changes: Mapping[str, Any]) -> Experiment:
    """A validated copy with overrides. If the engine was left open, it still is."""
    tree = experiment.tree()
    if "engine" not in experiment.model_fields_set:
        del tree["engine"]
    for overrides in changes:
        tree = apply(tree, overrides)
    return validate(tree, where)


def pretraining_of(experiment: Experiment, pretrain: Pretrain, where: str) -> Experiment | None:
    """The same experiment with no attacker, no detector and no race."""
    count, attack = pretrain.rounds, experiment.attack
    if not count:
        return None
    if experiment.rounds <= count:
        raise InputError(
            f"{where}: pretrain={count} leaves nothing of rounds={experiment.rounds}. The count "
            f"carries on after pretraining, so set rounds above {count}."
        )
    if attack.fraction and attack.start <= count:
        raise InputError(
            f"{where}: attack.start={attack.start} falls within the {count} clean rounds of "
            f"pretraining. Set attack.start to {count + 1} or later, or lower pretrain."
        )
    changes = {
        **defaults(Role.ATTACK, Role.RACE),
        "rounds": count,
        "replay": None,
        "evaluate_every": count,
        "checkpoint_every": experiment.checkpoint_every or count,  # cells start from it
        "report": False,
        "defense": [stage.spec() for stage in experiment.defense if not _is_detector(stage)],
        **({"clients.processes": None} if experiment.timed else {}),
    }
    return changed(experiment, f"{where}, pretraining", changes, pretrain.set)


def control_of(experiment: Experiment) -> Experiment:
    """The run in which the attackers send honest updates.

    It is the same for all attacks that have one fixed trigger, and for all untargeted ones.
    """
    trigger, attack = experiment.attack.used_trigger, experiment.tree()["attack"]
    if trigger is None:
        attack = {key: attack[key] for key in _WHO_AND_WHEN}
        attack["strategy"] = "sign_flip"  # any that needs no trigger
    elif not trigger.learned:
        attack = {key: attack[key] for key in (*_WHO_AND_WHEN, *_GOAL)}
    changes = {"attack": attack | {"control": True}, "report": False}
    return changed(experiment, "its control", {"attack": None}, changes)


def undefended_of(experiment: Experiment) -> Experiment:
    """The same attack against FedAvg."""
    if [stage.name for stage in experiment.defense] == ["fedavg"]:
        return experiment
    return changed(experiment, "its run under fedavg", {"defense": ["fedavg"]})


def _is_detector(stage: Defense) -> bool:
    return stage.overrides("screen") and not stage.robust_rule
