import numpy as np
import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.task import Shard, TaskInfo
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.prepare import Data, split
from fedsiege.tasks.sources._groups import hold_back


def samples(sizes, kind="classification"):
    groups = torch.repeat_interleave(torch.tensor(sizes))
    train = Shard(torch.zeros(len(groups), 1), torch.arange(len(groups)) % 10, groups)
    info = TaskInfo(dataset="made", kind=kind, modality="table", input_shape=(1,), classes=10)
    return Data(info, train, train, train[:0])


def shares(data, population, seed=0, **partition):
    found = split(TaskConfig(partition=partition), data, population, seed)
    return [share.tolist() for share in found]


@pytest.mark.parametrize(
    "partition",
    [
        {"name": "iid"},
        *({"name": "dirichlet", "alpha": alpha} for alpha in (1e-6, 0.01, 0.9, 1e6)),
        {"name": "natural", "merge": True, "divide": True},
    ],
    ids=str,
)
def test_every_sample_goes_to_one_client_and_none_is_left_empty(partition):
    dice = np.random.default_rng(0)
    for seed in range(15):
        data = samples(dice.integers(1, 30, size=dice.integers(1, 20)).tolist())
        population = int(dice.choice([1, dice.integers(1, len(data.train) + 1), len(data.train)]))
        found = shares(data, population, seed, **partition)

        assert len(found) == population and all(found)
        assert sorted(row for share in found for row in share) == list(range(len(data.train)))
        assert found == shares(data, population, seed, **partition)


def test_dirichlet_shares_have_the_variance_that_alpha_gives():
    data, alpha, population = samples([50_000]), 0.9, 200
    found = shares(data, population, name="dirichlet", alpha=alpha)
    counts = np.array([np.bincount(np.array(share) % 10, minlength=10) for share in found])

    expected = (population - 1) / (population**2 * (population * alpha + 1))
    assert (counts / 5000).var() == pytest.approx(expected, rel=0.15)


def test_a_thousand_clients_at_a_tiny_alpha_all_get_their_minimum():
    found = shares(samples([50_000]), 1000, name="dirichlet", alpha=0.01, min_samples=5)

    assert min(map(len, found)) == 5 and max(map(len, found)) > 500


def test_with_more_groups_than_clients_the_largest_are_taken():
    assert shares(samples([1, 3, 1, 2]), 2, name="natural") == [[1, 2, 3], [5, 6]]


def test_sites_are_cut_among_equally_many_clients():
    found = shares(samples([4, 6], "forecasting"), 4, name="natural", blocks=True)

    assert found == [[0, 1], [2, 3], [4, 5, 6], [7, 8, 9]]


@pytest.mark.parametrize(
    ("kind", "population", "partition", "message"),
    [
        ("classification", 11, {"name": "iid"}, "from 1 to 10"),
        ("classification", 3, {"name": "natural"}, "clients.population=2"),
        ("classification", 4, {"name": "dirichlet", "min_samples": 3}, "need 12 samples"),
        ("forecasting", 2, {"name": "dirichlet"}, "has no classes"),
    ],
)
def test_the_impossible_is_refused(kind, population, partition, message):
    with pytest.raises(InputError, match=message):
        shares(samples([4, 6], kind), population, **partition)


def test_a_test_share_comes_from_each_stratum_and_never_empties_one():
    strata = torch.repeat_interleave(torch.tensor([10, 1, 20, *[2] * 50]))
    counts = strata[hold_back(strata, 0.2)].bincount(minlength=53)

    assert counts[:3].tolist() == [2, 0, 4] and counts[3:].sum() == 20 and counts[3:].max() == 1
