"""What clients are told. No honest one learns the seed, the admission rule or the defenses."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import lru_cache

from ...core import plugins
from ...core.packing import State, pack
from ...core.seeds import derive
from ...core.task import Shard
from ...federation.devices import Device
from ...federation.invitation import Claims
from ...federation.participant import ClientData
from ...tasks.pretrained import bases
from .attack_parts import attack_orders
from .parts import RunParts
from .shards import pack_shard


class ClientBriefs:
    """`credential` gives an attacker's key to the coalition's service."""

    def __init__(
        self,
        parts: RunParts,
        devices: Sequence[Device] | None,
        credential: Callable[[int], str] = str,
    ) -> None:
        self._parts, self._credential = parts, credential
        self._attackers = set(parts.attackers)
        self._base, self._reading_base = b"", threading.Lock()
        self._shard = lru_cache(8)(lambda client: pack_shard(self.client(client).shard))
        experiment, stages = parts.experiment, parts.pipeline.client_stages
        self._devices = None if experiment.replay else devices
        self._recipes = [experiment.training]
        for stage in stages:
            self._recipes.append(stage.client_recipe(self._recipes[-1]))
        self._setup = pack(
            {
                "info": parts.task.info.model_dump(mode="json"),
                "model": experiment.task.model.spec(),
                "blueprint": parts.model.blueprint(),
                "recipe": experiment.training.model_dump(mode="json"),
                "stages": [stage.spec() for stage in stages],
                "devices": experiment.clients.device,
                "plugins": plugins.hashes(experiment.task.model, experiment.task.objective, stages),
            }
        )

    def setup(self) -> bytes:
        return self._setup

    def base(self) -> bytes:
        """Read once, however many hosts ask at the same time."""
        with self._reading_base:
            if not self._base and (digest := self._parts.task.info.base):
                self._base = bases.packed(digest)
        return self._base

    def client(self, client: int) -> ClientData:
        train, share = self._parts.data.train, self._parts.shares[client]
        return ClientData(
            client,
            derive(self._parts.experiment.seed, "client", client),
            Shard(train.inputs[share], train.targets[share]),
            self._devices[client] if self._devices else None,
        )

    def orders(self) -> State:
        return attack_orders(self._parts.experiment, self._parts.attack)

    def brief(self, client: int) -> bytes:
        data, hostile = self.client(client), client in self._attackers
        return pack(
            {
                "seed": data.seed,
                "shard": hashlib.sha256(self.shard(client)).hexdigest(),
                "attack": self.orders() | {"credential": self._credential(client)}
                if hostile
                else None,
                "device": asdict(data.device) if data.device else None,
            }
        )

    def shard(self, client: int) -> bytes:
        return self._shard(client)

    def limits(self, client: int) -> Claims:
        samples = len(self._parts.shares[client])
        return Claims(samples, max(1, *(self._parts.task.steps(samples, r) for r in self._recipes)))
