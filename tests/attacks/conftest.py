"""A federation in one process, with a coalition in memory."""

import pytest
import torch

from fedsiege.core.recipe import Recipe
from fedsiege.core.seeds import generator
from fedsiege.core.task import Shard, TaskInfo
from fedsiege.core.training import train
from fedsiege.tasks.prepare import Data
from fedsiege.testing._colluders import Colluders, small_data


def noise(shape, classes=10, count=240, **info):
    """Random images of any size, with labels in rotation."""
    pixels = torch.randint(256, (count, *shape), generator=generator(0, "noise"), dtype=torch.uint8)
    shard = Shard(pixels, torch.arange(count) % classes)
    given = {"dataset": "noise", "kind": "classification", "modality": "image"} | info
    return Data(TaskInfo(input_shape=shape, classes=classes, **given), shard, shard[:40], shard[:0])


class RunParts(Colluders):
    noise = staticmethod(noise)
    small = staticmethod(small_data)

    def pretrain(self, epochs=4):
        work = self.work()
        train(work, shard=self.data.train.to(self.device), recipe=Recipe(epochs=epochs, lr=0.03))
        self.model.load(work.model.vector)
        return self


@pytest.fixture(scope="session")
def parts():
    return RunParts
