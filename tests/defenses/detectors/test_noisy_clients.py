"""The two client-side defenses that add noise."""

import pytest
import torch

from fedsiege.core.recipe import Recipe
from fedsiege.core.training import train
from fedsiege.defenses.local.fl_wbc import FlWbc
from fedsiege.defenses.local.local_dp import LocalDp

BARE = Recipe(epochs=1, lr=0.1, batch_size=16, momentum=0, weight_decay=0)


def linear(slopes):
    """An objective whose gradient is `slopes(step)` in every coordinate."""
    return lambda loop, _: slopes(loop.step) * sum(p.sum() for p in loop.model.module.parameters())


def update(task, stage=None, recipe=BARE, samples=48, seed=0, **how):
    work = task.work(task.data.train[:samples], recipe, seed=seed)
    train(work, [stage.client_hook(work)] if stage else [], **how)
    return work.delta()


def test_clipped_steps_bound_the_update(digits):
    delta = update(digits, LocalDp(sigma=0), objective=linear(lambda _: 1000))

    assert delta.norm() == pytest.approx(5 * 3 * 0.1, rel=1e-4)


def test_a_short_gradient_is_not_stretched(digits):
    assert update(digits, LocalDp(bound=1e6, sigma=0)).equal(update(digits))


def test_noise_is_added_after_clipping_and_anew_in_every_step(digits):
    delta = update(digits, LocalDp(bound=1e-6), objective=linear(lambda _: 0))

    assert delta.std() == pytest.approx(0.1 * 0.01 * 3**0.5, rel=0.05)


def test_wbc_without_noise_is_plain_training(digits):
    assert update(digits, FlWbc(scale=0), Recipe()).equal(update(digits, None, Recipe()))


def test_a_constant_gradient_perturbs_every_weight_and_nothing_else(digits_bn):
    how = {"samples": 32, "objective": linear(lambda _: 0)}

    delta = update(digits_bn, FlWbc(), **how)

    views = digits_bn.setting().layout.views(delta)
    weights = torch.cat([view.flatten() for name, view in views.items() if "weight" in name])
    assert weights.all()
    assert weights.count_nonzero() == delta.count_nonzero()
    # Laplace noise of scale s has a mean size of s, and a deviation of s times the root of 2.
    assert weights.abs().mean() == pytest.approx(0.1 * 0.4, rel=0.05)
    assert weights.std() == pytest.approx(0.1 * 0.4 * 2**0.5, rel=0.05)


def test_only_draws_larger_than_the_gradients_change_are_added(digits):
    how = {"samples": 32, "objective": linear(lambda step: 0.4 * step)}

    noise = (update(digits, FlWbc(), **how) - update(digits, **how)) / 0.1

    assert noise[noise != 0].abs().min() == pytest.approx(0.4, abs=0.01)
    assert (noise != 0).float().mean() == pytest.approx(1 / torch.e, abs=0.03)


def test_an_epochs_first_step_is_never_perturbed(digits, server):
    assert update(digits, FlWbc(), Recipe(), 16).equal(update(digits, None, Recipe(), 16))
    engine = server("fl_wbc", digits.start, digits.setting(typical_samples=16)).engine
    assert "Lower training.batch_size" in engine.warnings[0]


@pytest.mark.parametrize("stage", [LocalDp(), FlWbc()], ids=lambda stage: stage.name)
def test_the_noise_follows_the_clients_seed(digits, stage):
    still = linear(lambda _: 0)
    first, again, other = (update(digits, stage, seed=s, objective=still) for s in (1, 1, 2))

    assert first.equal(again)
    assert not first.equal(other)
