"""The server's pipeline of defenses, and what it is told about the run."""

import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from torch import Tensor

from ...attacks.schedules import choose_attackers
from ...core.model import Model
from ...core.task import Task
from ...defenses.context import DefenseSetting
from ...defenses.pipeline import DefensePipeline
from ...tasks.prepare import Data, load_pool
from ..config.experiment import Experiment
from ..records.privacy import privacy_of
from ..records.stored import StoredRun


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
        not_private=_not_private(experiment),
        asynchronous=experiment.asynchronous is not None,
    )
    attack, buffers = experiment.attack, experiment.server.buffers
    attackers = set(choose_attackers(attack, experiment.population, experiment.seed))
    return DefensePipeline(
        experiment.defense,
        setting,
        "mean" if experiment.compat and buffers == "auto" else buffers,
        obeys=lambda round, client: client not in attackers or not attack.in_window(round),
    )


def _not_private(experiment: Experiment) -> str | None:
    """Why a client's presence could change more than its own part of a round's sum."""
    admission, attack = experiment.admission, experiment.attack
    if experiment.replay:
        earned = [privacy_of(row)["epsilon"] for row in StoredRun(experiment.replay).rows("rounds")]
        return None if earned and all(earned) else "the run that it replays earned none"
    if admission.keep_fastest or admission.lottery:
        rule = "keep_fastest" if admission.keep_fastest else "lottery"
        return f"under admission.{rule}, clients displace one another"
    if admission.quorum:
        return "under admission.quorum, one client can decide whether a round counts"
    if experiment.clients.profile and experiment.clients.profile.has_absences:
        return "clients leave and return, so who can be drawn depends on the others' speed"
    if admission.relative:
        return "the admission rule's times are calibrated on the clients"
    if experiment.races_processes and experiment.processes < experiment.population:
        return "clients race on shared processes, so one can make another late"
    if attack.fraction != 0 and attack.schedule.forcing:
        return "the attack's schedule forces attackers in, so clients are not drawn independently"
    omniscient = any(strategy.knows() == "omniscient" for strategy in attack.strategy)
    if attack.fraction != 0 and omniscient and not attack.control:
        return "omniscient attackers build their updates from the honest clients'"
    if experiment.init is not None and Path(experiment.init).is_file():
        return "nothing shows that the model in init was trained privately, or on other data"
    return None
