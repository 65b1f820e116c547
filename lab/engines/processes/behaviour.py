"""The behaviour of a worker: it acts as whichever client it is asked to, honest or not."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ....client.behaviour import Answer, Job
from ....client.link import Link
from ....client.pace import Device
from ....core import plugins, process
from ....core.devices import find_devices
from ....core.errors import Cancelled, InputError
from ....core.model import Model
from ....core.packing import pack, unpack
from ....core.recipe import Recipe
from ....core.seeds import derive
from ....core.task import Shard, TaskInfo
from ....core.training import train
from ....core.watch import Attempt, Watch
from ....core.work import Result, Work
from ....defenses.registry import DEFENSES
from ....proto import federation_pb2 as pb
from ....tasks.objectives import OBJECTIVES
from ....tasks.registry import MODELS
from ....tasks.task import build_task
from ...coalition.remote import Memory, RemoteCoalition
from ...run.shards import shard_file, unpack_shard

if TYPE_CHECKING:
    from ....attacks.attack import Attack

_KEPT_BYTES = 128 << 20  # of other clients' shards, in a process that acts as many
_PREPARED = "prepared in the background"  # a key of the carried state that no stage's label can be


@dataclass(frozen=True)
class ClientData:
    """One client. Only an attacker has a credential."""

    seed: int
    shard: Shard
    credential: str | None
    device: Device | None


class WorkerBehaviour:
    def __init__(self, worker: int, data: Path | None, device: str | None) -> None:
        torch.set_num_threads(1)
        self._worker, self._data = worker, data
        self._devices = find_devices(device, "--device") if device else []
        self._roles: dict[int, ClientData] = {}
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
            process.settle()
        return self._layout

    def answer(self, job: Job, download: memoryview, state: bytes) -> Answer:
        role = self._roles[job.task.client]
        seed = derive(role.seed, job.task.round)
        if role.device and derive(seed, "dropout") < role.device.dropout * 2**63:
            job.details["dropped_out"] = 1
            raise Cancelled
        with self._work(job, download, state, seed) as (work, line):
            prepared = {_PREPARED: work.state.pop(_PREPARED)} if _PREPARED in work.state else {}
            if line and self._attack:
                result = self._attack.run(work, line)
            else:
                steps = train(work, [stage.client_hook(work) for stage in self._stages])
                # In place: no other task takes this model before the upload has ended.
                result = Result(work.model.vector.sub_(work.start), steps)
            update = result.delta.detach().float().cpu().contiguous().numpy().data
        carried = pack(work.state | prepared) if work.state else state
        return Answer(update, len(role.shard), max(1, result.steps), carried, result.details)

    def idle(self, job: Job, download: memoryview, state: bytes) -> Answer:
        role = self._roles[job.task.client]
        seed = derive(role.seed, "idle", job.task.round)
        with self._work(job, download, state, seed) as (work, line):
            assert line and self._attack
            prepared = self._attack.idle(work, line)
        carried = pack({**(unpack(state) if state else {}), _PREPARED: prepared})
        return Answer(memoryview(b""), len(role.shard), 1, carried)

    @contextmanager
    def _work(
        self, job: Job, download: memoryview, state: bytes, seed: int
    ) -> Iterator[tuple[Work, RemoteCoalition | None]]:
        """A task's work, and for an active attacker its line. It reports even if cancelled."""
        task, role, pace = job.task, self._roles[job.task.client], job.pace
        if role.device:
            job.emulate(role.device)
        job.details["bytes_down"] = len(download)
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
        work = Work(
            task=self._task,
            model=model,
            start=start,
            shard=role.shard,
            recipe=self._recipe,
            seed=seed,
            round=task.round,
            client=task.client,
            extras={e.name: values for e, values in zip(task.extras, extras, strict=True)},
            state=unpack(state) if state else {},
            interrupt=pace.compute if role.device else job.interrupt,
            watch=Watch(pace.elapsed, pace.rest, notes=job.details),
        )
        line = None
        if task.note and role.credential:
            note = json.loads(task.note)
            _restore_watch(work, note)
            line = RemoteCoalition(job, note, role.credential, self._memory, work.watch.begin_step)
        try:
            model.load_constants(self._counters)
            work.reset()
            yield work, line
        finally:
            self._models.append(model)
            job.details["steps"] = work.steps
            if line:
                job.details["bytes_coalition"] = line.bytes_moved
            if work.watch.cuts:
                job.details["cuts"] = json.dumps(work.watch.cuts)
            if on_gpu:
                job.details["peak_vram_bytes"] = torch.cuda.max_memory_allocated()
                job.details["gpu"] = str(torch.cuda.get_device_properties(self._device).uuid)

    def _set_up(self, setup: dict[str, Any]) -> None:
        devices = self._devices or [
            device for name in setup["devices"] for device in find_devices(name, "clients.device")
        ]
        self._device = devices[self._worker % len(devices)]
        info, architecture = TaskInfo(**setup["info"]), MODELS.build(setup["model"])
        self._task = build_task(info, architecture)
        self._recipe = Recipe(**setup["recipe"])
        self._stages = [DEFENSES.build(spec) for spec in setup["stages"]]
        objective = info.objective and OBJECTIVES.build(info.objective)
        used = (architecture, objective, self._stages)
        plugins.require(setup["plugins"], *used, holder="the server")
        self._constants = setup["constants"]
        # Training counts batches in integer buffers, which must not follow a process around.
        self._counters = {n: v for n, v in self._constants.items() if not v.is_floating_point()}
        self._models = [self._new_model()]

    def _new_model(self) -> Model:
        with torch.random.fork_rng([]):
            model = Model(self._task.build_model(), self._device)
        model.load_constants(self._constants)
        return model

    def _learn_role(self, client: int, link: Link) -> ClientData:
        brief = unpack(link.fetch(pb.BRIEF, client))
        packed = self._own_shard(client, brief["shard"]) or link.fetch(pb.SHARD, client)
        orders = brief["attack"]
        if orders and self._attack is None:
            from ...coalition.orders import attack_from

            self._attack = attack_from(orders, self._task)
        shard = unpack_shard(packed).to(self._device)
        device = Device(**brief["device"]) if brief["device"] else None
        return ClientData(brief["seed"], shard, orders["credential"] if orders else None, device)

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

    def _warm_up(self, role: ClientData) -> str:
        """A first step loads kernels and allocates, which must not fall on a round's clock."""
        model = self._models[0]
        recipe = self._recipe.model_copy(update={"epochs": min(1, self._recipe.epochs)})
        train(Work(self._task, model, model.vector, role.shard[: recipe.batch_size], recipe))
        return model.layout.digest


def _restore_watch(work: Work, note: dict[str, Any]) -> None:
    """Give an attacker's watch what it knows from earlier rounds, or from a replay's record."""
    watch = work.watch
    watch.history = [Attempt(*attempt) for attempt in note["history"]]
    if note["prepared"] is not None:
        watch.prepared = work.state.get(_PREPARED)
        watch.notes["prepared_from"] = note["prepared"]
    if "cuts" in note:
        watch.recorded, watch.sleep = note["cuts"], lambda seconds: None
