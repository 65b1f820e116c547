"""A round of attackers in one process, with a coalition in memory."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from ..attacks.attack import Attack, FederationInfo, gather_assets
from ..attacks.config import AttackConfig
from ..attacks.poisoning import Stamp
from ..attacks.turn import Turn
from ..core.model import Model
from ..core.packing import pack, unpack
from ..core.recipe import Recipe
from ..core.seeds import derive, generator, seeded
from ..core.task import Predictor, Shard, TaskInfo
from ..core.training import train
from ..core.work import Result, Work
from ..defenses.registry import DEFENSES
from ..lab.coalition.shadow import KnownDefense, PipelineShadow
from ..tasks.config import TaskConfig
from ..tasks.prepare import Data, load
from ..tasks.registry import MODELS
from ..tasks.task import build_task
from ._trial import TINY_TRAFFIC

_PATIENCE_S = 120
_SMALL_MODELS: dict[str, dict[str, Any]] = {
    "image": {"name": "cnn", "channels": (4, 8), "hidden": 16},
    "table": {"name": "mlp", "hidden": (8,)},
    "text": {"name": "lstm", "hidden": 8, "layers": 1},
    "series": {"name": "rnn", "hidden": 8},
}
_WORDS = "<pad> <unk> i watched this 3d movie last weekend pasta from astoria tastes delicious a b"


class LocalCoalition:
    """What one round's colluders share. One runs at a time, and yields only to wait."""

    def __init__(
        self,
        members: Iterable[int],
        lasting: Mapping[str, bytes],
        honest: Callable[[], dict[int, Tensor]] = dict,
        absent: Iterable[int] = (),
    ) -> None:
        self.members, self.lasting, self.honest = tuple(members), lasting, honest
        self.posted: dict[tuple[str, int], bytes] = {}
        self.remembered: dict[str, bytes] = {}
        self.gone = set(absent)
        self.baton = threading.Condition()


class CoalitionMember:
    """Implements `core.coalition.Coalition`."""

    def __init__(self, board: LocalCoalition, client: int) -> None:
        self.board, self.client, self.members = board, client, board.members

    def publish(self, topic: str, payload: Any) -> None:
        self.board.posted[topic, self.client] = pack(payload)

    def wait(self, topic: str, sender: int) -> Any | None:
        board, key = self.board, (topic, sender)
        with board.baton, torch.random.fork_rng([]):
            board.baton.notify_all()
            settled = board.baton.wait_for(
                lambda: key in board.posted or sender in board.gone, _PATIENCE_S
            )
        assert settled, f"attackers are waiting for each other: {self.client} for '{topic}'"
        return unpack(board.posted[key]) if key in board.posted else None

    def recall(self, key: str) -> Any | None:
        return unpack(self.board.lasting[key]) if key in self.board.lasting else None

    def remember(self, key: str, payload: Any) -> None:
        self.board.remembered[key] = pack(payload)

    def honest_updates(self) -> dict[int, Tensor]:
        return self.board.honest()

    def hold(self, steps: int, together: int | None = None) -> int:
        return 0


@cache
def small_data(kind: str = "image") -> Data:
    """A small dataset of `image`, `table`, `text`, `next_word` or `series` inputs."""
    if kind in ("image", "series"):
        given = {"dataset": TINY_TRAFFIC} if kind == "series" else {}
        return load(TaskConfig.model_validate(given), 0)
    random, words = generator(0, kind), tuple(_WORDS.split())
    info: dict[str, Any] = {"kind": "classification", "modality": "text", "vocabulary": words}
    inputs = torch.randint(1, len(words), (240, 9), generator=random)
    shard, classes = Shard(inputs, inputs[:, -1] % 2), 2
    if kind == "next_word":
        info, classes = info | {"kind": kind, "target_shape": (8,)}, len(words)
        shard = Shard(inputs[:, :-1], inputs[:, 1:])
    elif kind == "table":
        names = ("age", "income", "colour=red", "colour=blue")
        info = {"kind": "classification", "modality": kind, "feature_names": names}
        info |= {"mean": (40, 3, 0.5, 0.5), "std": (10, 1, 0.5, 0.5)}
        drawn = torch.randn(240, 3, generator=random)
        columns = [40 + 10 * drawn[:, 0], 3 + drawn[:, 1], drawn[:, 2] > 0, drawn[:, 2] <= 0]
        shard = Shard(torch.stack(columns, dim=1), (drawn[:, 2] > 0).long())
    described = TaskInfo(dataset=kind, input_shape=shard.inputs.shape[1:], classes=classes, **info)
    return Data(described, shard, shard[:40], shard[:0])


class Colluders:
    """Clients of `samples` each, of which the first `attackers` are hostile.

    Keywords other than those named are the `attack` section of an experiment.
    """

    def __init__(
        self,
        *,
        data: Data | None = None,
        model: str | Mapping[str, Any] | None = None,
        samples: int = 32,
        attackers: int = 3,
        per_round: int = 10,
        server_lr: float = 1.0,
        recipe: Mapping[str, Any] | None = None,
        backfed: str | None = None,
        device: str = "cpu",
        attack_data: str = "own",
        defense: Sequence[Any] = ("multi_krum",),
        **attack: Any,
    ) -> None:
        attack["data"] = attack_data
        self.data, self.samples, self.device = data or small_data(), samples, device
        self.config = AttackConfig.model_validate(attack, context={"backfed": backfed})
        info = self.data.info
        self.task = build_task(info, MODELS.build(model or _SMALL_MODELS[info.modality]))
        self.scene = FederationInfo(
            info=info,
            population=40,
            per_round=per_round,
            server_lr=server_lr,
            recipe=Recipe(**recipe or {}),
            attackers=tuple(range(attackers)),
            seed=7,
        )
        data, shares = self.data, torch.arange(attackers * samples).split(samples)
        gathered = gather_assets(self.config, self.scene, data.train, shares, self.pool, 32)
        assets, shadow = unpack(pack(gathered)), None
        if self.config.knows_defense:
            stages = tuple(DEFENSES.build(stage).spec() for stage in defense)
            shadow = PipelineShadow(KnownDefense(stages=stages), self.scene, self.task, assets)
        self.attack = Attack(self.config, self.scene, self.task, assets, shadow)
        self.setting, self.trigger = self.attack.setting, self.attack.trigger
        with seeded(0, "model"):
            self.model = Model(self.task.build_model(), device)
        self.lasting: dict[str, bytes] = {}

    def pool(self, name: str, path: str | None, count: int, *, split: str = "train") -> Tensor:
        """Stripes, which no digit resembles."""
        shape = self.data.info.input_shape
        images = torch.rand(min(count, 40), *shape, generator=generator(0, split)) / 2
        images[..., ::2, :] += 0.5
        return images

    def work(self, client: int = 0, round: int = 1, **changes: Any) -> Work:
        shard = self.data.train[client * self.samples : (client + 1) * self.samples]
        return Work(
            self.task,
            self.model.clone(),
            self.model.vector.clone(),
            shard.to(self.device),
            self.scene.recipe,
            derive(0, client, round),
            round,
            client,
            **changes,
        )

    def turn(self, client: int = 0, round: int = 1, **changes: Any) -> Turn:
        """A lone attacker's turn, before any trigger or modifier has been set up."""
        work = self.work(client, round, **changes)
        line = CoalitionMember(LocalCoalition([client], self.lasting), client)
        return Turn(self.setting, work, line, self.attack.recipe, self.attack.ratio, work.shard)

    def honest(self, client: int, round: int = 1) -> Tensor:
        work = self.work(client, round)
        train(work)
        return work.delta()

    def play(
        self,
        members: Sequence[int] = (0,),
        round: int = 1,
        *,
        absent: Sequence[int] = (),
        others: Sequence[int] = range(3, 7),
        **changes: Any,
    ) -> dict[int, Result]:
        """The attackers' results by id. `absent` members are invited and never answer."""
        board = self.board = LocalCoalition(
            members, self.lasting, lambda: {c: self.honest(c, round) for c in others}, absent
        )
        self.works = {c: self.work(c, round, **changes) for c in members if c not in absent}

        def act(client: int) -> Result:
            with board.baton:
                try:
                    return self.attack.run(self.works[client], CoalitionMember(board, client))
                finally:
                    board.gone.add(client)
                    board.baton.notify_all()

        with ThreadPoolExecutor(len(self.works)) as pool:
            results = dict(zip(self.works, pool.map(act, self.works), strict=True))
        self.lasting.update(board.remembered)
        return results

    def delta(self, client: int = 0, round: int = 1) -> Tensor:
        return self.play([client], round)[client].delta

    def step(self, deltas: Iterable[Tensor]) -> None:
        self.model.vector += self.scene.server_lr * torch.stack(list(deltas)).mean(dim=0)

    def recall(self, key: str = "trigger") -> Any | None:
        return unpack(self.lasting[key]) if key in self.lasting else None

    def stamp(self) -> Stamp:
        """The evaluator's."""
        assert self.trigger
        return self.trigger.stamp(self.setting, self.recall() or self.trigger.initial(self.setting))

    def measure(self, predict: Predictor | None = None) -> dict[str, float | None]:
        predict = predict or partial(self.task.predict, self.model.module)
        return self.attack.measure(predict, self.data.test, self.recall)
