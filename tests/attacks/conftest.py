"""A federation in one process, with a coalition in memory."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import pytest
import torch

from fedsiege.attacks.attack import Attack, Scene, gather_assets
from fedsiege.attacks.config import AttackConfig
from fedsiege.attacks.turn import Turn
from fedsiege.core.model import Model
from fedsiege.core.packing import pack, unpack
from fedsiege.core.recipe import Recipe
from fedsiege.core.seeds import derive, generator, seeded
from fedsiege.core.task import Shard, TaskInfo
from fedsiege.core.training import train
from fedsiege.core.work import Work
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.prepare import Data, load
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task


class Board:
    """What one round's colluders share. One runs at a time, and yields only to wait."""

    def __init__(self, members, lasting, honest=None, absent=()):
        self.members, self.lasting, self.honest = tuple(members), lasting, honest
        self.posted, self.remembered, self.gone = {}, {}, set(absent)
        self.baton = threading.Condition()


class Line:
    def __init__(self, board, client):
        self.board, self.client, self.members = board, client, board.members

    def publish(self, topic, payload):
        self.board.posted[topic, self.client] = pack(payload)

    def wait(self, topic, sender):
        board = self.board
        with board.baton:
            board.baton.notify_all()
            assert board.baton.wait_for(
                lambda: (topic, sender) in board.posted or sender in board.gone, timeout=120
            )
        return unpack(board.posted[topic, sender]) if (topic, sender) in board.posted else None

    def recall(self, key):
        return unpack(self.board.lasting[key]) if key in self.board.lasting else None

    def remember(self, key, payload):
        self.board.remembered[key] = pack(payload)

    def honest_updates(self):
        return self.board.honest()


@cache
def digits():
    return load(TaskConfig(), 0)


def noise(shape, classes=10, count=240, **info):
    """Random images of any size, with labels in rotation."""
    pixels = torch.randint(256, (count, *shape), generator=generator(0, "noise"), dtype=torch.uint8)
    shard = Shard(pixels, torch.arange(count) % classes)
    given = {"dataset": "noise", "kind": "classification", "modality": "image"} | info
    return Data(TaskInfo(input_shape=shape, classes=classes, **given), shard, shard[:40], shard[:0])


class Bench:
    """Clients of `samples` each. The first `attackers` of them are hostile."""

    noise = staticmethod(noise)

    def __init__(
        self,
        *,
        data=None,
        model=None,
        samples=32,
        attackers=3,
        per_round=10,
        server_lr=1.0,
        recipe=None,
        backfed=None,
        device="cpu",
        **attack,
    ):
        self.data, self.samples, self.device = data or digits(), samples, device
        self.config = AttackConfig.model_validate(attack, context={"backfed": backfed})
        model = model or {"name": "cnn", "channels": (4, 8), "hidden": 16}
        self.task = build_task(self.data.info, MODELS.build(model))
        self.scene = Scene(
            info=self.data.info,
            population=40,
            per_round=per_round,
            server_lr=server_lr,
            recipe=Recipe(**recipe or {}),
            attackers=tuple(range(attackers)),
            seed=7,
        )
        assets = unpack(pack(gather_assets(self.config, self.scene, self.data.train, self.pool)))
        self.attack = Attack(self.config, self.scene, self.task, assets)
        self.setting, self.trigger = self.attack.setting, self.attack.trigger
        with seeded(0, "model"):
            self.model = Model(self.task.build_model(), device)
        self.lasting = {}

    def pool(self, name, path, count, *, split="train"):
        """Stripes, which no digit resembles."""
        shape = self.data.info.input_shape
        images = torch.rand(min(count, 40), *shape, generator=generator(0, split)) / 2
        images[..., ::2, :] += 0.5
        return images

    def work(self, client=0, round=1, **changes):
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

    def turn(self, client=0, round=1, **changes):
        """A lone attacker's turn, before any trigger or modifier has been set up."""
        work, line = (
            self.work(client, round, **changes),
            Line(Board([client], self.lasting), client),
        )
        return Turn(self.setting, work, line, self.attack.recipe, self.attack.ratio, work.shard)

    def honest(self, client, round=1):
        work = self.work(client, round)
        train(work)
        return work.delta()

    def play(self, members=(0,), round=1, *, absent=(), others=range(3, 7), **changes):
        """The attackers' results by id. `absent` members are invited and never answer."""

        def honest():
            return {client: self.honest(client, round) for client in others}

        board = self.board = Board(members, self.lasting, honest, absent)

        def act(client):
            with board.baton:
                try:
                    return self.attack.run(self.work(client, round, **changes), Line(board, client))
                finally:
                    board.gone.add(client)
                    board.baton.notify_all()

        present = [client for client in members if client not in absent]
        with ThreadPoolExecutor(len(present)) as pool:
            results = dict(zip(present, pool.map(act, present), strict=True))
        self.lasting.update(board.remembered)
        return results

    def delta(self, client=0, round=1):
        return self.play([client], round)[client].delta

    def step(self, deltas):
        self.model.vector += self.scene.server_lr * torch.stack(list(deltas)).mean(dim=0)

    def pretrain(self, epochs=4):
        work = self.work()
        train(work, shard=self.data.train.to(self.device), recipe=Recipe(epochs=epochs, lr=0.03))
        self.model.load(work.model.vector)
        return self

    def recall(self, key="trigger"):
        return unpack(self.lasting[key]) if key in self.lasting else None

    def stamp(self):
        return self.trigger.stamp(self.setting, self.recall() or self.trigger.initial(self.setting))

    def measure(self, predict=None):
        predict = predict or partial(self.task.predict, self.model.module)
        return self.attack.measure(predict, self.data.test, self.recall)


@pytest.fixture(scope="session")
def bench():
    return Bench
