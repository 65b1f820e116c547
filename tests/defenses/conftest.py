import pytest
import torch

from fedsiege.core.layout import Entry, Layout
from fedsiege.core.updates import Updates
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES


class Rounds:
    """A pipeline over a model of zeros that is one matrix, and then `variances` buffers."""

    def __init__(self, defense, width, variances=0, buffers="auto", **setting):
        statistics = (Entry("running_var", (variances,), width),) if variances else ()
        self.layout = Layout((Entry("weight", (1, width), 0),), statistics)
        stages = [DEFENSES.build(s) for s in (defense if isinstance(defense, list) else [defense])]
        setting = DefenseSetting(self.layout, **{"invited": 10, "population": 20} | setting)
        self.engine, self.vector = (
            DefensePipeline(stages, setting, buffers),
            torch.zeros(self.layout.size),
        )
        self.round = 0

    def play(self, rows, ids=None, **claims):
        rows = torch.as_tensor(rows, dtype=torch.float32).reshape(-1, self.layout.size)
        rows, buffers = rows.tensor_split([self.layout.trainable], dim=1)
        self.round += 1
        self.engine.broadcast(self.round, self.vector)
        step = self.engine.step(Updates(rows, ids, buffers=buffers, **claims))
        self.vector = step.vector
        return step


@pytest.fixture(scope="session")
def rounds():
    return Rounds


@pytest.fixture(scope="session")
def one_round():
    def play(name, rows, **options):
        rows = torch.as_tensor(rows, dtype=torch.float32)
        rows = rows.reshape(len(rows), -1)
        return Rounds({"name": name, **options}, rows.shape[1], invited=len(rows)).play(rows)

    return play


@pytest.fixture
def normal():
    random = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=random)
