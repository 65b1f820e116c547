"""The attackers' copy of the defense, built from its spec. Implements `core.shadow`."""

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ...attacks.setting import FederationInfo
from ...core.model import Model
from ...core.options import Options
from ...core.packing import State
from ...core.seeds import derive, seeded
from ...core.shadow import Judgement
from ...core.task import Shard, Task
from ...core.updates import Updates
from ...core.work import Work
from ...defenses.base import Defense
from ...defenses.context import DefenseSetting
from ...defenses.pipeline import Buffers, DefensePipeline
from ...defenses.registry import DEFENSES
from ...tasks.prepare import load_pool


class KnownDefense(Options):
    """All that attackers are told of the server. None of it reveals a seed or a sample."""

    stages: tuple[dict[str, Any], ...]
    buffers: Buffers = "auto"
    rounds: int | None = None


class PipelineShadow:
    """Its root data and its idea of a typical shard come from the attackers' own, in `assets`."""

    def __init__(
        self, known: KnownDefense, scene: FederationInfo, task: Task, assets: State
    ) -> None:
        self.stages: Sequence[Defense] = [DEFENSES.build(spec) for spec in known.stages]
        self._known, self._scene, self._task, self._assets = known, scene, task, assets
        self._unused: DefensePipeline | None = None

    def open(self, work: Work, state: State) -> "PipelineRound":
        work.interrupt()
        self._unused = self._unused or self.pipeline(work.model)
        pipeline = _fork(self._unused)
        # An attacker that is invited has not been banned, whatever the shadow once made of it.
        pipeline.restore({label: {"memory": state[label], "banned": []} for label in state})
        return PipelineRound(pipeline, work)

    def pipeline(self, model: Model) -> DefensePipeline:
        """Raises `InputError` if the attackers' data does not suffice for the defense."""
        scene = self._scene
        sizes = sorted(len(shard["inputs"]) for shard in self._assets["shards"].values())
        setting = DefenseSetting(
            layout=model.layout,
            invited=scene.per_round,
            population=scene.population,
            rounds=self._known.rounds,
            server_lr=scene.server_lr,
            seed=derive(scene.seed, "shadow"),
            device=model.device,
            recipe=scene.recipe,
            typical_samples=sizes[len(sizes) // 2],
            task=self._task,
            model=model.clone() if any(stage.needs for stage in self.stages) else None,
            root=Shard(**self._assets["root"]).to(model.device),
            load_pool=partial(load_pool, scene.info),
        )
        with seeded(setting.seed, device=model.device):
            return DefensePipeline(self.stages, setting, self._known.buffers)


class PipelineRound:
    """Every client is taken to claim a typical shard, and the steps that go with it."""

    def __init__(self, pipeline: DefensePipeline, work: Work) -> None:
        self._pipeline, self._work = pipeline, work
        with seeded(pipeline.setting.seed, work.round, device=work.start.device):
            self.start, _ = pipeline.broadcast(work.round, work.start)

    def judge(self, updates: Mapping[int, Tensor], hostile: Collection[int]) -> Judgement:
        work, setting = self._work, self._pipeline.setting
        work.interrupt()
        ids = [client for client in sorted(updates) if updates[client].isfinite().all()]
        rows = self.start.new_empty(len(ids), len(self.start))
        for row, client in zip(rows, ids, strict=True):
            row.copy_(updates[client])
        width, samples = setting.layout.trainable, setting.typical_samples or 1
        received = Updates(
            rows[:, :width],
            ids,
            buffers=rows[:, width:],
            num_examples=[samples] * len(ids),
            steps=[max(1, work.task.steps(samples, work.recipe))] * len(ids),
        )
        pipeline = _fork(self._pipeline)
        with seeded(setting.seed, work.round, "step", device=rows.device):
            step = pipeline.step(received, sum(client in hostile for client in ids))
        memories = {label: saved["memory"] for label, saved in pipeline.state().items()}
        return Judgement(
            frozenset(client for client in ids if step.kept[client] and not step.discarded),
            (step.vector[:width] - self.start[:width]) / setting.server_lr,
            {label: memory for label, memory in memories.items() if memory},
        )


def _fork(pipeline: DefensePipeline) -> DefensePipeline:
    """A copy with memory of its own, even in the middle of a round."""
    shared = (pipeline.setting, *pipeline.stages.values())
    return copy.deepcopy(pipeline, {id(part): part for part in shared})
