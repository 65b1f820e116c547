"""Building every cell's parts before any of them runs, and timing a little of their work."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from ...core.devices import find_devices
from ...core.errors import InputError
from ...core.model import Model
from ...core.training import train
from ...core.work import Work
from ...lab.config.experiment import Experiment
from ...lab.run import warm_start
from ...lab.run.parts import RunParts, build_parts
from ...lab.run.weights import load_weights
from ...tasks.prepare import load
from .plan import PlannedCell, files_key

_TIMED_BATCHES = 8
_TIMED_TEST_SAMPLES = 512
# What the wire, the records and a checkpoint add for a small model, on a 2 GHz core.
_INVITATION_S, _START_S = 0.005, 1.0


@dataclass(frozen=True)
class Speed:
    """Seconds for an honest client's epoch and for one evaluation."""

    epoch_s: float
    evaluation_s: float


@dataclass
class Findings:
    """Attributes:
    digests: Of users' own data and starting models, by `files_key`.
    run_bytes: The most memory that one run's data and updates take.
    """

    digests: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    paces: dict[str, Speed] = field(default_factory=dict)
    attacker_epochs: dict[str, int] = field(default_factory=dict)
    run_bytes: int = 0

    def seconds(self, experiment: Experiment, rounds: int) -> float:
        """For a run's last `rounds` rounds in one process. Searches and defenses are not in it."""
        pace, attack = self.paces[_pace_key(experiment)], experiment.attack
        first, honest = experiment.rounds - rounds + 1, experiment.training.epochs
        window = min(attack.stop or experiment.rounds, experiment.rounds) - max(attack.start, first)
        extra = self.attacker_epochs[_attack_key(experiment)] - honest
        epochs = rounds * honest + max(window + 1, 0) * attack.fraction * extra
        evaluations = rounds / (experiment.evaluate_every or float("inf"))
        return (
            _START_S
            + experiment.clients.per_round * (epochs * pace.epoch_s + rounds * _INVITATION_S)
            + evaluations * pace.evaluation_s * (2 if attack.fraction else 1)
        )


def preflight(cells: list[PlannedCell], on_gpu: bool, timing: bool) -> Findings:
    """Raises `InputError` for the first cell that could not start. Seeds share one rehearsal."""
    torch.set_num_threads(1)
    logging.getLogger("fedsiege").setLevel(logging.ERROR)  # each cell's own log has the notes
    found, seen = Findings(), set()
    for cell in cells:
        for experiment in filter(None, (cell.experiment, cell.pretraining)):
            key = json.dumps(experiment.tree() | {"seed": None})
            if key not in seen:
                seen.add(key)
                try:
                    _rehearse(experiment, found, on_gpu, timing)
                except InputError as error:
                    raise InputError(f"the cell {cell.point}: {error}") from None
    return found


def _rehearse(experiment: Experiment, found: Findings, on_gpu: bool, timing: bool) -> None:
    for device in ("cuda",) if on_gpu else experiment.clients.device:
        clients_device = find_devices(device, "--gpus: device" if on_gpu else "clients.device")[0]
    parts = build_parts(experiment)
    found.warnings |= dict.fromkeys(parts.warnings())
    matrix = parts.model.vector.nbytes * (experiment.clients.per_round + 10)
    found.run_bytes = max(found.run_bytes, matrix + parts.data.train.inputs.nbytes)
    if (experiment.task.path or experiment.init) and files_key(experiment) not in found.digests:
        found.digests[files_key(experiment)] = _digest(parts)
    found.attacker_epochs[_attack_key(experiment)] = parts.attack.recipe.epochs
    if timing and _pace_key(experiment) not in found.paces:
        found.paces[_pace_key(experiment)] = _pace(parts, clients_device)


def _digest(parts: RunParts) -> str:
    experiment, digest = parts.experiment, hashlib.sha256()
    if experiment.task.path:
        whole = {"root_samples": None, "test_samples": None}
        data = load(experiment.task.model_copy(update=whole), 0)
        for tensor in (data.train.inputs, data.train.targets, data.test.inputs, data.test.targets):
            digest.update(tensor.contiguous().numpy().data)
    if experiment.init:
        earlier = warm_start.predecessor(experiment)
        if earlier:
            digest.update(f"{earlier.manifest['created']} {earlier.state['round']}".encode())
        else:
            load_weights(Path(experiment.init), parts.model)
            digest.update(Path(experiment.init).read_bytes())
    return digest.hexdigest()


def _pace(parts: RunParts, clients_device: torch.device) -> Speed:
    task, data = parts.task, parts.data
    recipe = parts.experiment.training.model_copy(update={"epochs": 1})
    samples = sum(map(len, parts.shares)) / len(parts.shares)
    shard = data.train[: min(round(samples) + 1, _TIMED_BATCHES * recipe.batch_size)]
    model = Model(task.build_model(), clients_device)
    work = Work(task, model, model.vector.clone(), shard.to(clients_device), recipe)
    test = data.test[:_TIMED_TEST_SAMPLES].to(parts.model.device)
    predict = partial(task.predict, parts.model.module)
    return Speed(
        _seconds(lambda: (train(work), work.delta().cpu())) * samples / len(shard),
        _seconds(lambda: task.evaluate(predict, test)) * len(data.test) / len(test),
    )


def _seconds(work: Callable[[], object]) -> float:
    """The second call's, since the first one loads kernels."""
    for _ in range(2):
        began = time.perf_counter()
        work()
    return time.perf_counter() - began


def _pace_key(experiment: Experiment) -> str:
    tree = experiment.tree()
    return json.dumps([tree["task"], tree["training"], experiment.population])


def _attack_key(experiment: Experiment) -> str:
    return json.dumps([experiment.tree()["attack"], _pace_key(experiment)])
