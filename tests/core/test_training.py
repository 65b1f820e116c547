from contextlib import nullcontext

import pytest
import torch

from fedsiege.core.errors import Cancelled
from fedsiege.core.recipe import Recipe
from fedsiege.core.training import Hook, train
from fedsiege.testing._colluders import Colluders


@pytest.fixture
def work():
    return Colluders(samples=32).work()


def test_the_loop_takes_the_steps_of_a_plain_torch_loop(work):
    recipe = Recipe(epochs=3, lr=0.1, milestones=(2,), clip_gradient=0.2)
    module, order = work.model.clone().module, work.generator("train", "batches")
    weights = list(module.parameters())
    velocities = [torch.zeros_like(weight) for weight in weights]
    for lr in (0.1, 0.1, 0.01):
        for inputs, targets in work.task.batches(work.shard, 16, order):
            slopes = torch.autograd.grad(work.task.loss(module(inputs), targets), weights)
            scale = min(1, 0.2 / torch.cat([slope.flatten() for slope in slopes]).norm())
            for weight, velocity, slope in zip(weights, velocities, slopes, strict=True):
                velocity.mul_(0.9).add_(scale * slope + 5e-4 * weight.data)
                weight.data -= lr * velocity

    assert train(work, recipe=recipe) == work.steps == 6
    torch.testing.assert_close(work.model.vector, torch.cat([w.data.flatten() for w in weights]))


def test_hooks_run_in_order_and_one_may_stop_the_loop(work):
    calls = []

    class Spy(Hook):
        def after_step(self, loop):
            loop.stop = True

    spy = Spy()
    for name in (
        "revise",
        "batch",
        "loss",
        "gradient",
        "after_step",
        "after_epoch",
        "end",
    ):
        own = getattr(spy, name)
        setattr(spy, name, lambda *given, name=name, own=own: calls.append(name) or own(*given))

    assert train(work, [spy]) == 1
    assert " ".join(calls) == "revise batch loss gradient after_step after_epoch end"


def test_parameters_outside_only_neither_move_nor_get_a_gradient(work):
    train(work, only=["head.bias"])

    for vector in (work.delta(), work.model.gradient):
        moved = [name for name, view in work.model.layout.views(vector).items() if view.any()]
        assert moved == ["head.bias"]


@pytest.mark.parametrize("allowed", [0, 3, 4])
def test_cancellation_is_noticed_before_each_batch(work, allowed):
    def interrupt():
        if work.steps == allowed:
            raise Cancelled

    work.interrupt, before = interrupt, torch.get_rng_state()
    with pytest.raises(Cancelled) if allowed < 4 else nullcontext():
        train(work)

    assert work.steps == allowed and torch.equal(torch.get_rng_state(), before)
