"""An experiment's parts, built and checked against each other before any round."""

import hashlib
import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...attacks.attack import Attack
from ...core.devices import find_devices
from ...core.errors import InputError
from ...core.model import Model
from ...core.task import Task
from ...defenses.pipeline import DefensePipeline
from ...tasks.prepare import Data, load, split
from ...tasks.soundness import blamed_on_model, check_batches_of_one, check_soundness
from ...tasks.task import build_task
from ..config.experiment import Experiment
from .asynchronous_checks import check_asynchronous
from .attack_parts import build_attack
from .capacity import check_matrix, within_memory
from .defense_parts import build_pipeline


@dataclass(frozen=True)
class RunParts:
    """Attributes:
    shares: Each client's indices into `data.train`.
    model: The evaluator's own, on the server's device. It starts as the initial model.
    """

    experiment: Experiment
    data: Data
    shares: list[Tensor]
    task: Task
    model: Model
    pipeline: DefensePipeline
    attackers: tuple[int, ...]
    attack: Attack

    @property
    def oracles(self) -> list[str]:
        told = [f"{name} is told the true number of attackers" for name in self.pipeline.oracles]
        return [*self.attack.oracles, *told]

    def data_digest(self) -> str:
        """Changes if any client's samples or the test set do, or a pretrained base does."""
        digest = hashlib.sha256(self.data.info.base.encode())
        train, test = self.data.train, self.data.test
        for tensor in (train.inputs, train.targets, test.inputs, test.targets, *self.shares):
            digest.update(tensor.contiguous().numpy().data)
        return digest.hexdigest()

    def warnings(self) -> list[str]:
        found, attack = list(self.pipeline.warnings), self.experiment.attack
        if self.attackers and attack.start > self.experiment.rounds:
            found.append(
                f"attack.start={attack.start} is after the last round, so nobody will attack."
            )
        return found


def build_parts(experiment: Experiment, data_seed: int | None = None) -> RunParts:
    """`data_seed` keys the partition and the server's samples, if the run's own seed does not."""
    data_seed = experiment.seed if data_seed is None else data_seed
    device = find_devices(experiment.device, "device")[0]
    data = load(experiment.task, data_seed)
    data = replace(data, info=experiment.task.model.adapt(data.info, experiment.timed))
    shares = split(experiment.task, data, experiment.population, data_seed)
    task = build_task(data.info, experiment.task.model)
    model = _initial_model(experiment, task, data, device)
    pipeline = build_pipeline(experiment, data, shares, task, model)
    attack = build_attack(experiment, data, task, shares)
    attackers = attack.setting.scene.attackers
    for setting, recipe in (("training", experiment.training), ("attack.training", attack.recipe)):
        if recipe.batch_size == 1 and recipe.epochs and (attackers or setting == "training"):
            check_batches_of_one(task, model, data.train, setting)
    check_asynchronous(experiment, pipeline)
    _check_clock(experiment, pipeline, attack)
    return RunParts(experiment, data, shares, task, model, pipeline, attackers, attack)


def _initial_model(experiment: Experiment, task: Task, data: Data, device: torch.device) -> Model:
    architecture, per_round = experiment.task.model, experiment.clients.per_round
    with blamed_on_model(), within_memory(per_round if architecture.trains_whole else 0):
        model = Model.initial(task, experiment.seed, device)
        if data.info.base:  # its library may refuse these inputs
            task.outputs(model.module, task.raw(data.test[:1]).inputs)
    # Each task in flight has a row, and may be alone on its version.
    beside = 2 * experiment.at_once + per_round if experiment.asynchronous else 0
    check_matrix(per_round + beside, model.layout.size, pinned=model.vector.is_cuda)
    if not architecture.is_built_in:
        check_soundness(task, data.train, experiment.seed)
    return model


def _check_race(experiment: Experiment) -> None:
    processes = experiment.processes
    racing, when, key = experiment.at_once, "of a timed round", "clients.per_round"
    if experiment.asynchronous:
        when, key = "that work at once", "asynchronous.concurrency"
    if experiment.races_processes and not experiment.replay and processes < racing:
        raise InputError(
            f"the {racing} clients {when} race each other, but only "
            f"{processes} processes would run them. Set clients.processes to {racing} or more, "
            f"or lower {key}."
        )


def _check_clock(experiment: Experiment, pipeline: DefensePipeline, attack: Attack) -> None:
    admission, per_round = experiment.admission, experiment.clients.per_round
    _check_race(experiment)
    if admission.fewest(per_round) > admission.quota(per_round):
        raise InputError(
            f"admission.quorum={admission.quorum:g} asks for {admission.fewest(per_round)} "
            f"updates, but the rule admits {admission.quota(per_round)} at most, so every round "
            "would fail. Lower the quorum: it is a share of clients.per_round."
        )
    if attack.omniscient and admission.timed:
        raise InputError(
            "an omniscient attacker answers after every honest client, so a deadline or threshold "
            "would always cut it. Remove those from admission, or use the colluders' knowledge."
        )
    needed, quota = pipeline.min_updates, admission.quota(per_round)
    if quota >= needed:
        return
    need = f"{pipeline.strictest} needs {needed} updates a round, but"
    if admission.lottery is not None:
        raise InputError(
            f"{need} admission.lottery={admission.lottery:g} of clients.per_round={per_round} "
            f"leaves {quota}. Raise either."
        )
    if admission.keep_fastest is None:
        raise InputError(f"{need} clients.per_round is {per_round}. Raise it to {needed} or more.")
    share = f", or keep_fastest to {math.ceil(1000 * needed / per_round) / 1000:g}"
    raise InputError(
        f"{need} admission.keep_fastest={admission.keep_fastest:g} of "
        f"clients.per_round={per_round} leaves {quota}. Raise per_round to "
        f"{math.ceil(needed / admission.keep_fastest - 1e-9)}{share * (needed <= per_round)}."
    )
