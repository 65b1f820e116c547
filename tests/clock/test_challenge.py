"""The test of whether an update answers this round's model."""

import pytest
import torch

from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.lab.bench import assemble
from fedsiege.lab.config import load_experiment


@pytest.fixture
def rig():
    bench = assemble(
        load_experiment("race", ["defense={name: challenge, noise: 0.6}", "device=cpu"])
    )
    model = bench.model
    train(Work(bench.task, model, model.vector, bench.data.train, bench.experiment.training))
    return bench


def update(bench, start, client):
    shard = bench.data.train[bench.shares[client]]
    work = Work(bench.task, bench.model.clone(), start, shard, bench.experiment.training)
    work.reset()
    train(work)
    return work.delta()


def test_updates_of_the_last_broadcast_are_dropped_and_the_noise_is_taken_out(rig):
    clean, engine = rig.model.vector.clone(), rig.engine
    old, _ = engine.broadcast(1, clean)
    untouched = engine.step(Updates(torch.zeros(1, len(clean)))).vector
    new, _ = engine.broadcast(2, untouched)
    rows = torch.stack([update(rig, start, c) for c, start in enumerate((new, old, new, old))])
    step = engine.step(Updates(rows))

    assert list(step.kept.values()) == [True, False, True, False]
    torch.testing.assert_close(step.vector, clean + rows[::2].mean(dim=0))
