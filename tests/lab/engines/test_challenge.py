"""The test of whether an update answers this round's model."""

import pytest
import torch

from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.parts import build_parts


@pytest.fixture
def rig():
    parts = build_parts(
        load_experiment("race", ["defense={name: challenge, noise: 0.6}", "device=cpu"])
    )
    model = parts.model
    train(Work(parts.task, model, model.vector, parts.data.train, parts.experiment.training))
    return parts


def update(parts, start, client):
    shard = parts.data.train[parts.shares[client]]
    work = Work(parts.task, parts.model.clone(), start, shard, parts.experiment.training)
    work.reset()
    train(work)
    return work.delta()


def test_updates_of_the_last_broadcast_are_dropped_and_the_noise_is_taken_out(rig):
    clean, engine = rig.model.vector.clone(), rig.pipeline
    old, _ = engine.broadcast(1, clean)
    untouched = engine.step(Updates(torch.zeros(1, len(clean)))).vector
    new, _ = engine.broadcast(2, untouched)
    rows = torch.stack([update(rig, start, c) for c, start in enumerate((new, old, new, old))])
    step = engine.step(Updates(rows))

    assert list(step.kept.values()) == [True, False, True, False]
    torch.testing.assert_close(step.vector, clean + rows[::2].mean(dim=0))
