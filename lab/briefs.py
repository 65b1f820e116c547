"""What clients are told. No brief holds the run's seed, its admission rule or its defenses."""

import hashlib
import math
from dataclasses import asdict
from functools import lru_cache

from ..core import plugins
from ..core.packing import pack
from ..core.seeds import derive
from .bench import Bench
from .coalition.service import CoalitionService
from .shards import pack_shard


class Briefs:
    def __init__(self, bench: Bench, coalition: CoalitionService) -> None:
        self._bench, self._coalition = bench, coalition
        self._shard = lru_cache(8)(self._pack_shard)
        experiment = bench.experiment
        profile = None if experiment.replay else experiment.clients.profile
        self._devices = profile and profile.assign(
            experiment.population, bench.attackers, experiment.seed
        )
        self._recipes = [experiment.training]
        for stage in bench.engine.client_stages:
            self._recipes.append(stage.client_recipe(self._recipes[-1]))
        self._setup = pack(
            {
                "info": bench.task.info.model_dump(mode="json"),
                "model": experiment.task.model.spec(),
                "constants": bench.model.constants(),
                "recipe": experiment.training.model_dump(mode="json"),
                "stages": [stage.spec() for stage in bench.engine.client_stages],
                "devices": experiment.clients.device,
                "plugins": plugins.hashes(
                    experiment.task.model, experiment.task.objective, bench.engine.client_stages
                ),
            }
        )

    def setup(self) -> bytes:
        return self._setup

    def brief(self, client: int) -> bytes:
        bench, attack = self._bench, None
        if client in bench.attackers:
            attack = {
                "config": bench.experiment.attack.model_dump(mode="json"),
                "scene": bench.attack.setting.scene.model_dump(mode="json", exclude={"info"}),
                "assets": bench.attack.setting.assets,
                "credential": self._coalition.credential(client),
                "plugins": plugins.hashes(bench.experiment.attack),
            }
        return pack(
            {
                "seed": derive(bench.experiment.seed, "client", client),
                "shard": hashlib.sha256(self.shard(client)).hexdigest(),
                "attack": attack,
                "device": asdict(self._devices[client]) if self._devices else None,
            }
        )

    def shard(self, client: int) -> bytes:
        return self._shard(client)

    def limits(self, client: int) -> tuple[int, int]:
        samples = len(self._bench.shares[client])
        steps = (r.epochs * math.ceil(max(samples, 2) / r.batch_size) for r in self._recipes)
        return samples, max(1, *steps)

    def _pack_shard(self, client: int) -> bytes:
        return pack_shard(self._bench.data.train[self._bench.shares[client]])
