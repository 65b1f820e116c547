"""The behaviour of a worker: it acts as whichever client it is asked to, honest or not."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ..client.behaviour import Answer, Job
from ..client.link import Link
from ..core.errors import InputError
from ..core.model import Model
from ..core.packing import pack, unpack
from ..core.recipe import Recipe
from ..core.seeds import derive
from ..core.task import Shard, TaskInfo
from ..core.training import train
from ..core.work import Result, Work
from ..defenses.registry import DEFENSES
from ..proto import federation_pb2 as pb
from ..tasks.registry import MODELS
from ..tasks.task import build_task
from .coalition.line import Line, Memory
from .devices import find_devices
from .shards import shard_file, unpack_shard

if TYPE_CHECKING:
    from ..attacks.attack import Attack

_KEPT_BYTES = 128 << 20  # of other clients' shards, in a process that acts as many


@dataclass(frozen=True)
class Role:
    """One client. Only an attacker has a credential."""

    seed: int
    shard: Shard
    credential: str | None


class Actor:
    def __init__(self, worker: int, data: Path | None, device: str | None) -> None:
        torch.set_num_threads(1)
        self._worker, self._data = worker, data
        self._devices = find_devices(device, "--device") if device else []
        self._roles: dict[int, Role] = {}
        self._layout = ""
        self._attack: Attack | None = None
        self._memory: Memory = {}

    def prepare(self, client: int, link: Link) -> str:
        torch.get_num_threads()  # applies the limit to a thread that has not used torch yet
        if not self._layout:
            self._set_up(unpack(link.fetch(pb.SETUP)))
        role = self._roles.pop(client, None) or self._learn_role(client, link)
        while sum(kept.shard.inputs.nbytes for kept in self._roles.values()) > _KEPT_BYTES:
            del self._roles[next(iter(self._roles))]
        self._roles[client] = role
        if not self._layout:
            self._layout = self._warm_up(role)
        return self._layout

    def answer(self, job: Job, download: memoryview, state: bytes) -> Answer:
        task, role = job.task, self._roles[job.task.client]
        sizes = [task.values, *(extra.values for extra in task.extras)]
        start, *extras = (
            torch.frombuffer(download, dtype=torch.float32).to(self._device).split(sizes)
        )
        on_gpu = self._device.type == "cuda"
        if on_gpu:
            torch.cuda.set_device(self._device)
            torch.cuda.reset_peak_memory_stats()
        # A task that is waiting for its colluders keeps its model, so another may be needed.
        model = self._models.pop() if self._models else self._new_model()
        try:
            work = Work(
                task=self._task,
                model=model,
                start=start,
                shard=role.shard,
                recipe=self._recipe,
                seed=derive(role.seed, task.round),
                round=task.round,
                client=task.client,
                extras={e.name: values for e, values in zip(task.extras, extras, strict=True)},
                state=unpack(state) if state else {},
                interrupt=job.interrupt,
            )
            model.load_constants(self._counters)
            work.reset()
            result = self._play(work, job, role)
        finally:
            self._models.append(model)
        update = result.delta.detach().float().cpu().contiguous()
        details = {**result.details, "steps": work.steps}
        if on_gpu:
            details["peak_vram_bytes"] = torch.cuda.max_memory_allocated()
            details["gpu"] = str(torch.cuda.get_device_properties(self._device).uuid)
        carried = pack(work.state) if work.state else state
        return Answer(update.numpy().data, len(role.shard), max(1, result.steps), carried, details)

    def _play(self, work: Work, job: Job, role: Role) -> Result:
        if job.task.note and self._attack and role.credential:
            line = Line(job, json.loads(job.task.note), role.credential, self._memory)
            result = self._attack.run(work, line)
            result.details["bytes_coalition"] = line.bytes_moved
            return result
        steps = train(work, [stage.client_hook(work) for stage in self._stages])
        return Result(work.delta(), steps)

    def _set_up(self, setup: dict[str, Any]) -> None:
        devices = self._devices or [
            device for name in setup["devices"] for device in find_devices(name, "clients.device")
        ]
        self._device = devices[self._worker % len(devices)]
        self._task = build_task(TaskInfo(**setup["info"]), MODELS.build(setup["model"]))
        self._recipe = Recipe(**setup["recipe"])
        self._stages = [DEFENSES.build(spec) for spec in setup["stages"]]
        self._constants = setup["constants"]
        # Training counts batches in integer buffers, which must not follow a process around.
        self._counters = {n: v for n, v in self._constants.items() if not v.is_floating_point()}
        self._models = [self._new_model()]

    def _new_model(self) -> Model:
        with torch.random.fork_rng([]):
            model = Model(self._task.build_model(), self._device)
        model.load_constants(self._constants)
        return model

    def _learn_role(self, client: int, link: Link) -> Role:
        brief = unpack(link.fetch(pb.BRIEF, client))
        packed = self._own_shard(client, brief["shard"]) or link.fetch(pb.SHARD, client)
        orders = brief["attack"]
        if orders and self._attack is None:
            from ..attacks.attack import Attack, Scene
            from ..attacks.config import AttackConfig

            config, scene = AttackConfig(**orders["config"]), orders["scene"]
            scene = Scene(info=self._task.info, **scene)
            self._attack = Attack(config, scene, self._task, orders["assets"])
        shard = unpack_shard(packed).to(self._device)
        return Role(brief["seed"], shard, orders["credential"] if orders else None)

    def _own_shard(self, client: int, digest: str) -> bytes | None:
        if self._data is None:
            return None
        path = shard_file(self._data, client) if self._data.is_dir() else self._data
        try:
            packed = path.read_bytes()
        except OSError as error:
            raise InputError(f"--data: {path}: {error.strerror}.") from None
        if hashlib.sha256(packed).hexdigest() != digest:
            raise InputError(
                f"--data: {path} is not client {client}'s shard in this experiment. Export the "
                "shards with the same task, population and seed, and give --id the file's number."
            )
        return packed

    def _warm_up(self, role: Role) -> str:
        """A first step loads kernels and allocates, which must not fall on a round's clock."""
        model = self._models[0]
        recipe = self._recipe.model_copy(update={"epochs": min(1, self._recipe.epochs)})
        train(Work(self._task, model, model.vector, role.shard[: recipe.batch_size], recipe))
        return model.layout.digest
