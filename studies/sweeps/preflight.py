"""Building every cell's parts before any of them runs, and timing a little of their work."""

import hashlib
import json
import logging
import os
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ...core.devices import find_devices
from ...core.errors import FedsiegeError, InputError, RunError
from ...core.model import Model
from ...core.training import train
from ...core.work import Work
from ...lab.config.experiment import Experiment
from ...lab.config.loading import validate
from ...lab.run import warm_start
from ...lab.run.parts import RunParts, build_parts
from ...lab.run.weights import load_weights
from ...tasks.prepare import load
from .machine import visible_gpus
from .naming import files_key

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
    gpus: Those that the experiments ask for, as CUDA_VISIBLE_DEVICES names them.
    """

    digests: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    paces: dict[str, Speed] = field(default_factory=dict)
    attacker_epochs: dict[str, int] = field(default_factory=dict)
    run_bytes: int = 0
    gpus: tuple[str, ...] = ()

    def seconds(self, experiment: Experiment, rounds: int) -> float:
        """For a run's last `rounds` rounds in one process. Searches and defenses are not in it."""
        pace, attack = self.paces[_pace_key(experiment)], experiment.attack
        first, honest = experiment.rounds - rounds + 1, experiment.training.epochs
        window = min(attack.stop or experiment.rounds, experiment.rounds) - max(attack.start, first)
        extra = self.attacker_epochs.get(_attack_key(experiment), honest) - honest
        epochs = rounds * honest + max(window + 1, 0) * attack.fraction * extra
        evaluations = rounds / (experiment.evaluate_every or float("inf"))
        return (
            _START_S
            + experiment.clients.per_round * (epochs * pace.epoch_s + rounds * _INVITATION_S)
            + evaluations * pace.evaluation_s * (2 if attack.fraction else 1)
        )


def preflight(
    trees: Sequence[tuple[str, dict[str, Any]]],
    found: Findings,
    gpus: tuple[str, ...],
    timing: bool,
) -> Findings:
    """Adds to `found`, in a process of its own. `trees` are experiments with their cells' titles.

    Raises `InputError` for the first that could not start. Seeds share one rehearsal.
    """
    torch.set_num_threads(1)
    logging.getLogger("fedsiege").setLevel(logging.ERROR)  # each cell's own log has the notes
    if gpus:
        _see_only(gpus)
    seen = set()
    for title, tree in trees:
        if (key := json.dumps(tree | {"seed": None})) not in seen:
            seen.add(key)
            try:
                _rehearse(validate(tree, "its settings"), found, bool(gpus), timing)
            except FedsiegeError as error:
                raise type(error)(f"the cell {title}: {error}") from None
            except Exception as error:  # noqa: BLE001 - whatever a plugin raises
                traceback.print_exc()
                raise RunError(f"the cell {title}: {type(error).__name__}: {error}") from None
    return found


def wants_gpu(experiment: Experiment) -> bool:
    """A server on `auto` follows its clients."""
    return experiment.clients.device != ("cpu",) or experiment.device.startswith("cuda")


def _see_only(gpus: tuple[str, ...]) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(dict.fromkeys(gpus))
    if (count := torch.cuda.device_count()) < len(set(gpus)):
        raise InputError(
            f"--gpus names {len(set(gpus))}, and torch can use {count} of them here. Give "
            "the numbers of GPUs that this machine has, or leave it out."
        )


def _gpus_of(experiment: Experiment) -> tuple[str, ...]:
    named = [("clients.device", name) for name in experiment.clients.device if name != "cpu"]
    devices = [
        device
        for setting, name in named or [("device", experiment.device)]
        for device in find_devices(name, setting)
    ]
    numbers = ",".join(str(device.index) for device in devices if device.type == "cuda")
    return visible_gpus(numbers) if numbers else ()


def _rehearse(experiment: Experiment, found: Findings, on_gpu: bool, timing: bool) -> None:
    for device in ("cuda",) if on_gpu else experiment.clients.device:
        clients_device = find_devices(device, "--gpus: device" if on_gpu else "clients.device")[0]
    if wants_gpu(experiment) and not on_gpu:
        found.gpus = tuple(dict.fromkeys((*found.gpus, *_gpus_of(experiment))))
    parts = build_parts(experiment)
    found.warnings |= dict.fromkeys(parts.warnings())
    matrix = parts.model.vector.nbytes * (experiment.clients.per_round + 10)
    beside = parts.data.train.inputs.nbytes + experiment.task.model.worker_bytes
    found.run_bytes = max(found.run_bytes, matrix + beside)
    reads_files = experiment.task.path or experiment.init or parts.data.info.base
    if reads_files and files_key(experiment) not in found.digests:
        found.digests[files_key(experiment)] = _digest(parts)
    found.attacker_epochs[_attack_key(experiment)] = parts.attack.recipe.epochs
    if timing and _pace_key(experiment) not in found.paces:
        found.paces[_pace_key(experiment)] = _pace(parts, clients_device)


def _digest(parts: RunParts) -> str:
    experiment, digest = parts.experiment, hashlib.sha256(parts.data.info.base.encode())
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
