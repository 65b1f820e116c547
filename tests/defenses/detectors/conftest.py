import json
from dataclasses import replace

import pytest
import torch

from fedsiege.core.layout import Entry, Layout
from fedsiege.core.model import Model
from fedsiege.core.packing import pack, unpack
from fedsiege.core.recipe import Recipe
from fedsiege.core.seeds import seeded
from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES
from fedsiege.tasks import prepare
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.task import build_task


class Server:
    """One defense in an engine, and the model that it moves."""

    def __init__(self, name, start, setting=None, /, **options):
        self.vector = torch.as_tensor(start, dtype=torch.float32)
        layout = Layout((Entry("weight", (1, len(self.vector)), 0),))
        self.setting = setting or DefenseSetting(layout, invited=20, population=40)
        self.stage = DEFENSES.build({"name": name, **options})
        self.engine = DefensePipeline([self.stage], self.setting)
        self.round = 0
        self.sent = None

    def broadcast(self):
        self.round += 1
        self.sent, _ = self.engine.broadcast(self.round, self.vector)
        return self.sent

    def step(self, rows, ids=None, true_attackers=None):
        """Close a round, opening it first if need be. Sets `move`, `kept` and `flagged`."""
        start = self.broadcast() if self.sent is None else self.sent
        rows, width = torch.as_tensor(rows, dtype=torch.float32), self.setting.layout.trainable
        updates = Updates(rows[:, :width], ids, buffers=rows[:, width:], device=self.setting.device)
        self.last = self.engine.step(updates, true_attackers)
        self.vector, self.move, self.sent = self.last.vector, self.last.vector - start, None
        self.kept = [client for client, kept in self.last.kept.items() if kept]
        self.flagged = [client for client, kept in self.last.kept.items() if not kept]
        return self

    def scores(self, detail=None):
        key = f"{self.stage.name}.{detail}" if detail else self.stage.name
        return [scores.get(key) for scores in self.last.scores.values()]

    @property
    def notes(self):
        return self.last.notes[self.stage.name]

    def restart(self):
        """Carry on in a new engine, from the bytes of a checkpoint."""
        saved = pack(self.engine.state())
        self.engine = DefensePipeline([self.stage], self.setting)
        self.engine.restore(unpack(saved))


class Digits:
    """A very small network on the digits, trained for a moment."""

    def __init__(self, model):
        config = TaskConfig(model={"name": model, "channels": (4, 8), "hidden": 32})
        self.data = prepare.load(config, 0)
        self.task = build_task(self.data.info, config.model)
        self.start = self.model().vector
        work = self.work(self.data.train, Recipe(epochs=3, batch_size=64))
        train(work)
        self.start = work.model.vector.clone()

    def model(self, device="cpu"):
        with seeded(0):
            return Model(self.task.build_model(), device)

    def setting(self, **changes):
        model = self.model(changes.get("device", "cpu"))
        return replace(DefenseSetting(model.layout, 20, 40, task=self.task, model=model), **changes)

    def work(self, shard=None, recipe=None, start=None, **more):
        shard = self.data.train[:48] if shard is None else shard
        start = self.start if start is None else start
        work = Work(self.task, self.model(), start, shard, recipe or Recipe(), **more)
        work.reset()
        return work


@pytest.fixture(scope="session")
def server():
    return Server


@pytest.fixture(scope="session")
def judge():
    """One round of a defense that needs only the rows, from a model of zeros unless given."""

    def one_round(name, rows, start=None, **options):
        rows = torch.as_tensor(rows, dtype=torch.float32)
        start = torch.zeros(rows.shape[1]) if start is None else start
        return Server(name, start, **options).step(rows)

    return one_round


@pytest.fixture
def normal():
    random = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=random)


@pytest.fixture(scope="session")
def digits():
    return Digits("cnn")


@pytest.fixture(scope="session")
def digits_bn():
    return Digits("cnn_bn")


@pytest.fixture(scope="session")
def cases(shared):
    """The reference cases of a rule, each as its input, options and expected values."""
    vectors = json.loads((shared / "vectors" / "aggregation.json").read_text())

    def of(rule):
        found = [case for case in vectors["cases"] if case["rule"] == rule]
        assert found
        return [(vectors["inputs"][c["input"]], c["params"], c["expected"]) for c in found]

    return of
