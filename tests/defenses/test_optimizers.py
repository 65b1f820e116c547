"""Each client's loss is curvature x |v - centre|^2 / 2, so that optima are known exactly."""

import pytest
import torch
from torch import nn

from fedsiege.core.errors import InputError
from fedsiege.core.model import Model
from fedsiege.core.packing import pack, unpack
from fedsiege.core.recipe import Recipe
from fedsiege.core.task import Batch, Shard
from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.optimizers._steps import travel
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES

CURVATURES = torch.tensor([1.0, 2.0, 4.0, 1.0, 3.0])
CENTRES = torch.tensor([[1.0, 0.0], [-1.0, 2.0], [3.0, 1.0], [0.0, -4.0], [2.0, 2.0]])
OPTIMUM = CURVATURES @ CENTRES / CURVATURES.sum()
PLAIN = {"epochs": 1, "lr": 0.05, "momentum": 0, "weight_decay": 0}


class Bowls:
    def batches(self, shard, size, generator):
        yield from map(Batch, shard.inputs, shard.targets)

    def start_epoch(self, module):
        pass


def bowl(loop, batch):
    return batch.inputs * (loop.model.module.weight[0] - batch.targets).square().sum() / 2


class Federation:
    def __init__(self, *stages, steps=(8,) * 5, server_lr=1.0, **recipe):
        self.model, self.steps = Model(nn.Linear(2, 1, bias=False)), steps
        self.recipe = Recipe(**PLAIN | recipe)
        setting = DefenseSetting(self.model.layout, 5, 5, server_lr=server_lr, recipe=self.recipe)
        self.engine = DefensePipeline([DEFENSES.build(stage) for stage in stages], setting)
        self.vector, self.carried = torch.zeros(2), {}

    def round(self, late=()):
        """Only bytes are carried from round to round, as if every process were new."""
        self.engine.restore(unpack(pack(self.engine.state())))
        start, extras = self.engine.broadcast(1, self.vector)
        works, rows = {}, []
        for client in sorted(set(range(5)) - set(late)):
            count = self.steps[client]
            shard = Shard(CURVATURES[client].expand(count), CENTRES[client].expand(count, 2))
            state = unpack(self.carried.get(client, pack({})))
            work = Work(Bowls(), self.model, start, shard, self.recipe, extras=extras, state=state)
            work.reset()
            hooks = [stage.client_hook(work) for stage in self.engine.client_stages]
            train(work, hooks, objective=bowl)
            works[client] = work
            rows.append(work.delta())
        steps = [work.steps for work in works.values()]
        step = self.engine.step(Updates(torch.stack(rows), list(works), steps=steps))
        self.carried |= {i: pack(work.state) for i, work in works.items() if step.kept[i]}
        self.vector = step.vector
        return step

    def run(self, rounds):
        for _ in range(rounds):
            self.round()
        return self.vector

    def claim(self, rows, steps, sizes=None):
        self.engine.broadcast(1, self.vector)
        return self.engine.step(Updates(torch.tensor(rows), steps=steps, num_examples=sizes))


def test_fedprox_stops_a_client_between_its_optimum_and_the_global_model():
    federation = Federation({"name": "fedprox", "mu": 3}, steps=(100,) * 5)

    assert federation.round(late=(1, 2, 3, 4)).vector.tolist() == pytest.approx([1 / 4, 0])


@pytest.mark.parametrize("stage", ["scaffold", "fednova", {"name": "fedprox", "mu": 0}])
def test_a_first_round_of_equal_steps_is_fedavg(stage):
    assert torch.equal(Federation(stage).run(1), Federation("fedavg").run(1))


@pytest.mark.parametrize(
    ("stage", "recipe"),
    [
        ("scaffold", {}),
        ("scaffold", {"momentum": 0.5}),
        ({"name": "feddyn", "alpha": 2}, {}),
    ],
)
def test_it_reaches_the_joint_optimum_that_fedavg_misses(stage, recipe):
    assert (Federation("fedavg", **recipe).run(30) - OPTIMUM).norm() > 0.2
    assert (Federation(stage, **recipe).run(30) - OPTIMUM).norm() < 0.002


@pytest.mark.parametrize(("name", "key"), [("scaffold", "c"), ("feddyn", "h")])
@pytest.mark.parametrize(
    "recipe", [{}, {"momentum": 0.9, "epochs": 2, "milestones": [1]}, {"optimizer": "adam"}]
)
def test_the_server_holds_the_clients_mean_though_some_are_late_or_filtered(name, key, recipe):
    filter_two = {"name": "multi_krum", "f": 1, "m": 2}
    federation = Federation(filter_two, name, steps=(2, 3, 4, 5, 6), **recipe)
    for late in [(), (0,), (1, 4), (2,), (3,), ()]:
        assert sum(federation.round(late).kept.values()) == 2

        mean = sum(unpack(state)[name] for state in federation.carried.values()) / 5
        assert mean.norm() > 1e-3
        torch.testing.assert_close(federation.engine.state()[name]["memory"][key], mean)


@pytest.mark.parametrize("momentum", [0, 0.1, 0.9])
def test_travel_is_the_distance_covered_under_a_constant_gradient(momentum):
    recipe = Recipe(**PLAIN | {"momentum": momentum, "epochs": 3, "milestones": [2]})
    model = Model(nn.Linear(1, 1, bias=False))
    for count in (1, 4):
        shard = Shard(torch.ones(count), torch.ones(count))
        work = Work(Bowls(), model, model.vector.clone(), shard, recipe)
        steps = train(work, objective=lambda loop, batch: loop.model.module.weight.sum())

        assert -work.delta().item() == pytest.approx(travel(recipe, steps), rel=1e-4)


def test_fednova_by_hand():
    rows, steps, sizes = [[1.0, 0], [0, 2], [6, 6]], [1, 2, 6], [2, 1, 1]
    equal = Federation("fednova").claim(rows, steps)
    weighted = Federation({"name": "fednova", "weighted": True}, "fedavg_weighted")

    assert equal.vector.tolist() == pytest.approx([3 * 2 / 3, 3 * 2 / 3])
    assert weighted.claim(rows, steps, sizes).vector.tolist() == pytest.approx([1.875, 1.25])


def test_under_fednova_a_busy_client_is_no_outlier_to_a_filter():
    rows, steps = [[1.0, 0], [1.1, 0], [0.9, 0], [10, 0], [-1, 0]], [1, 1, 1, 10, 1]
    step = Federation({"name": "multi_krum", "f": 1, "m": 4}, "fednova").claim(rows, steps)

    assert list(step.kept.values()) == [True, True, True, True, False]


@pytest.mark.parametrize("name", ["scaffold", "fednova"])
def test_a_step_count_that_cannot_be_true_is_rejected(name):
    federation = Federation({"name": name, "max_steps": 10})
    step = federation.claim([[1.0, 1]] * 4, [0, 2.5, 11, 10])

    assert list(step.kept.values()) == [False, False, False, True]
    assert federation.claim([[1.0, 1]], [0]).vector.tolist() == [0, 0]


def test_feddyn_refuses_another_server_rate():
    with pytest.raises(InputError, match="Set server.lr=1"):
        Federation("feddyn", server_lr=0.5)
