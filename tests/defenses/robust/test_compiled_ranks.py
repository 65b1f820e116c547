"""The compiled network, which large matrices get, on small ones."""

import math

import numpy as np
import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses import aggregate
from fedsiege.defenses.aggregators import _order


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setattr(_order, "COMPILED_VALUES", 0)
    monkeypatch.setattr(_order, "ranks", None)


@pytest.mark.parametrize("count", [*range(1, 18), 32, 33, 100, 256])
def test_it_matches_a_plain_sort(count, normal):
    rows = normal(count, 601)
    rows[:, :150] = rows[:, :150].round()
    ordered, cut = np.sort(rows.numpy(), axis=0), int(0.3 * count + 1e-9)

    assert np.array_equal(aggregate("median", rows), np.median(ordered, axis=0))
    assert np.array_equal(aggregate("median", rows, even="lower"), ordered[(count - 1) // 2])
    trimmed = ordered[cut : count - cut].mean(axis=0, dtype=np.float64)
    assert np.allclose(aggregate("trimmed_mean", rows, beta=0.3), trimmed, atol=1e-6)


@pytest.mark.parametrize(
    "view",
    [
        lambda rows: rows[:, 7:-9],
        lambda rows: rows[::2, ::3],
        lambda rows: rows.T.contiguous().T,
        lambda rows: rows[:1].expand(5, -1),
        lambda rows: rows[:, :1],
        lambda rows: rows.repeat(1, 3000),
    ],
)
def test_the_layout_in_memory_changes_nothing(view, normal):
    rows = view(normal(9, 300))

    assert np.array_equal(aggregate("median", rows), np.median(rows.numpy(), axis=0))


def test_values_near_the_limit_do_not_overflow():
    rows = torch.full((4, 3), 3e38)

    assert torch.equal(aggregate("median", rows), rows[0])


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("place", [(0, 0), (4, 299)])
def test_a_value_that_is_not_finite_is_refused(bad, place, normal):
    rows = normal(5, 300)
    rows[place] = bad

    with pytest.raises(InputError, match="NaN or infinity"):
        aggregate("median", rows)
