"""What clients are told. No brief holds the run's seed, its admission rule or its defenses."""

import hashlib
import math
from dataclasses import asdict
from functools import lru_cache

from ...core import plugins
from ...core.packing import pack
from ...core.seeds import derive
from ..coalition.service import CoalitionService
from .attack_parts import attack_orders
from .parts import RunParts
from .shards import pack_shard


class Briefs:
    def __init__(self, parts: RunParts, coalition: CoalitionService) -> None:
        self._parts, self._coalition = parts, coalition
        self._shard = lru_cache(8)(self._pack_shard)
        experiment = parts.experiment
        profile = None if experiment.replay else experiment.clients.profile
        self._devices = profile and profile.assign(
            experiment.population, parts.attackers, experiment.seed
        )
        self._recipes = [experiment.training]
        for stage in parts.pipeline.client_stages:
            self._recipes.append(stage.client_recipe(self._recipes[-1]))
        self._setup = pack(
            {
                "info": parts.task.info.model_dump(mode="json"),
                "model": experiment.task.model.spec(),
                "constants": parts.model.constants(),
                "recipe": experiment.training.model_dump(mode="json"),
                "stages": [stage.spec() for stage in parts.pipeline.client_stages],
                "devices": experiment.clients.device,
                "plugins": plugins.hashes(
                    experiment.task.model, experiment.task.objective, parts.pipeline.client_stages
                ),
            }
        )

    def setup(self) -> bytes:
        return self._setup

    def brief(self, client: int) -> bytes:
        parts, attack = self._parts, None
        if client in parts.attackers:
            attack = {
                **attack_orders(parts.experiment, parts.attack),
                "credential": self._coalition.credential(client),
            }
        return pack(
            {
                "seed": derive(parts.experiment.seed, "client", client),
                "shard": hashlib.sha256(self.shard(client)).hexdigest(),
                "attack": attack,
                "device": asdict(self._devices[client]) if self._devices else None,
            }
        )

    def shard(self, client: int) -> bytes:
        return self._shard(client)

    def limits(self, client: int) -> tuple[int, int]:
        samples = len(self._parts.shares[client])
        steps = (r.epochs * math.ceil(max(samples, 2) / r.batch_size) for r in self._recipes)
        return samples, max(1, *steps)

    def _pack_shard(self, client: int) -> bytes:
        return pack_shard(self._parts.data.train[self._parts.shares[client]])
