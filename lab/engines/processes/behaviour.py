"""The behaviour of a worker: it fetches what a client needs, and has a participant act as it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from ....client.behaviour import Answer, Job
from ....client.link import Link
from ....core import process
from ....core.devices import find_devices
from ....core.errors import Cancelled, InputError
from ....core.packing import unpack
from ....core.watch import Watch
from ....federation.devices import Device
from ....federation.participant import Assignment, ClientData, Participant
from ....federation.plan import Broadcast
from ....proto import federation_pb2 as pb
from ...run.client_parts import build_participant
from ...run.shards import shard_file, unpack_shard

if TYPE_CHECKING:
    from .attacker import WorkerAttacker

_KEPT_BYTES = 128 << 20  # of other clients' shards, in a process that acts as many


@dataclass(frozen=True)
class _Known:
    """Only an attacker has a credential."""

    client: ClientData
    credential: str | None


class WorkerBehaviour:
    def __init__(self, worker: int, data: Path | None, device: str | None) -> None:
        torch.set_num_threads(1)
        self._worker, self._data = worker, data
        self._devices = find_devices(device, "--device") if device else []
        self._known: dict[int, _Known] = {}
        self._layout = ""
        self._attacker: WorkerAttacker | None = None

    def prepare(self, client: int, link: Link) -> str:
        torch.get_num_threads()  # applies the limit to a thread that has not used torch yet
        if not self._layout:
            self._participant = self._set_up(link)
        known = self._known.pop(client, None) or self._learn(client, link)
        while sum(kept.client.shard.inputs.nbytes for kept in self._known.values()) > _KEPT_BYTES:
            del self._known[next(iter(self._known))]
        self._known[client] = known
        if not self._layout:
            self._layout = self._participant.warm_up(known.client)
            process.settle()
        return self._layout

    def answer(self, job: Job, download: memoryview, state: bytes) -> Answer:
        task, known, pace = job.task, self._known[job.task.client], job.pace
        client = known.client
        if not task.idle and client.drops_out(task.round):
            job.dropped_out = True
            raise Cancelled
        if client.device:
            job.emulate(client.device)
        job.clock.saw_model = True
        job.details["bytes_down"] = len(download)
        sizes = [task.values, *(extra.values for extra in task.extras)]
        start, *extras = (
            torch.frombuffer(download, dtype=torch.float32).to(self._device).split(sizes)
        )
        watch, attack, coalition = Watch(pace.elapsed, pace.rest, notes=job.details), None, None
        if task.note and known.credential and self._attacker:
            attack, coalition = self._attacker.assign(job, known.credential, watch)
        assignment = Assignment(
            client,
            task.round,
            Broadcast(start, {e.name: part for e, part in zip(task.extras, extras, strict=True)}),
            state,
            watch,
            interrupt=pace.compute if client.device else job.interrupt,
            attack=attack,
            idle=task.idle,
        )
        if on_gpu := self._device.type == "cuda":
            torch.cuda.set_device(self._device)
            torch.cuda.reset_peak_memory_stats()
            if attack:  # or in time every process would hold what an attack takes
                job.afterwards(torch.cuda.empty_cache)
        try:
            result, carried = self._participant.answer(assignment)
        finally:  # a cancelled task reports too
            job.clock.aim_s = watch.aim_s or 0
            job.clock.cuts.update(watch.cuts)
            if coalition:
                job.details["bytes_coalition"] = coalition.bytes_moved
            if on_gpu:
                job.details["peak_vram_bytes"] = torch.cuda.max_memory_allocated()
                job.details["gpu"] = str(torch.cuda.get_device_properties(self._device).uuid)
        values = result.delta.detach().float().cpu().contiguous().numpy()
        return Answer(values.data, len(client.shard), max(1, result.steps), carried, result.details)

    def _set_up(self, link: Link) -> Participant:
        setup = unpack(link.fetch(pb.SETUP))
        if digest := setup["info"]["base"]:
            from ....tasks.pretrained import bases

            bases.obtain(digest, lambda: link.fetch(pb.BASE))
        devices = self._devices or [
            device for name in setup["devices"] for device in find_devices(name, "clients.device")
        ]
        self._device = devices[self._worker % len(devices)]
        return build_participant(setup, self._device)

    def _learn(self, client: int, link: Link) -> _Known:
        brief = unpack(link.fetch(pb.BRIEF, client))
        packed = self._own_shard(client, brief["shard"]) or link.fetch(pb.SHARD, client)
        orders = brief["attack"]
        if orders and self._attacker is None:
            from .attacker import WorkerAttacker

            self._attacker = WorkerAttacker(orders, self._participant.task)
        shard = unpack_shard(packed).to(self._device)
        device = Device(**brief["device"]) if brief["device"] else None
        credential = orders["credential"] if orders else None
        return _Known(ClientData(client, brief["seed"], shard, device), credential)

    def _own_shard(self, client: int, digest: str) -> bytes | None:
        if self._data is None:
            return None
        path = shard_file(self._data, client) if self._data.is_dir() else self._data
        try:
            packed = path.read_bytes()
            if hashlib.sha256(packed).hexdigest() == digest:
                return packed
            problem = (
                f"{path} is not client {client}'s shard in this experiment. Export the shards "
                "with the same task, population and seed, and give --id the file's number."
            )
        except OSError as error:
            problem = f"{path}: {error.strerror}."
        if self._layout and not (self._data.is_dir() and path.exists()):
            return None  # it stands in for another worker
        raise InputError(f"--data: {problem}")
