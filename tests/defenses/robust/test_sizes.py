"""Bounds and noise as multiples of the round's median norm."""

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.registry import DEFENSES


@pytest.mark.parametrize(("bound", "mean"), [("1x", 1.75), ("1.5x", 2), (1.5, 1.375)])
def test_a_bound_is_absolute_or_times_the_median_norm(one_round, bound, mean):
    step = one_round("norm_clipping", [1, 2, 2, 100], bound=bound)

    assert step.vector.item() == pytest.approx(mean)


def test_noise_follows_the_norms_before_clipping(one_round):
    rows = torch.zeros(3, 40_000)
    rows[:, 0] = torch.tensor([1, 4, 1e9])

    step = one_round("weak_dp", rows, bound="0.5x", sigma="0.1x")

    assert step.vector[1:].std().item() == pytest.approx(0.4, rel=0.02)


@pytest.mark.parametrize("name", ["norm_clipping", "weak_dp", "centered_clipping"])
def test_the_defaults_do_the_same_at_any_scale(one_round, normal, name):
    rows = normal(10, 50)
    rows[0] *= 100

    small, large = (one_round(name, scale * rows).vector / scale for scale in (2.0**-14, 2.0**14))

    torch.testing.assert_close(small, large)
    assert small.norm() < rows.mean(dim=0).norm() / 10


@pytest.mark.parametrize("dataset", ["cifar10", "digits"])
def test_compat_keeps_the_absolute_values(dataset):
    def built(name):
        return DEFENSES.build(name, backfed=dataset)

    assert built("norm_clipping").bound == built("centered_clipping").tau == 1
    assert (built("weak_dp").bound, built("weak_dp").sigma) == (3, 0.025)
    assert (built("crfl").bound, built("crfl").sigma) == (3, 0.025)


@pytest.mark.parametrize("bound", [0, "0x", "-1x", "twice", True, 1e31])
def test_a_bound_that_is_no_length_is_refused(bound):
    with pytest.raises(InputError, match="bound"):
        DEFENSES.build({"name": "norm_clipping", "bound": bound})
