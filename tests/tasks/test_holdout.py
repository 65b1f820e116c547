"""The validation split, and data for large populations."""

import publishers as made
import pytest
import torch
from publishers import METERS, noise, picture, write

from fedsiege.core.errors import InputError
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.prepare import load, load_pool, split


def both(dataset, path=None, seed=0, **task):
    task |= {"dataset": dataset, "path": path and str(path)}
    return [load(TaskConfig(**task, score_on=part), seed) for part in ("test", "validation")]


def rows(*shards):
    pairs = (pair for s in shards for pair in zip(s.inputs, s.targets, strict=True))
    return sorted((inputs.numpy().tobytes(), target.numpy().tobytes()) for inputs, target in pairs)


@pytest.mark.parametrize(
    ("dataset", "files"),
    [
        ("digits", None),
        ("synthetic_traffic", None),
        ({"name": "csv", "client": "site"}, made.flowers),
        ("sentiment140", made.sentiment140),
        ({"name": "reddit", "length": 2}, made.reddit),
    ],
)
def test_validation_is_cut_from_the_clients_samples_and_each_group_keeps_some(
    tmp_path, dataset, files
):
    usual, tuning = both(dataset, files and write(tmp_path, files()))

    assert rows(tuning.train, tuning.test) == rows(usual.train)
    assert rows(tuning.root) == rows(usual.root)
    assert len(tuning.test) == round(len(usual.train) / 5)
    if usual.train.groups is not None:
        assert tuning.train.groups.unique().equal(usual.train.groups.unique())


def test_the_seed_draws_the_validation_samples():
    first, again, other = (both("digits", seed=seed)[1].test for seed in (1, 1, 2))

    assert rows(first) == rows(again) != rows(other)


@pytest.mark.parametrize("stride", [1, 3, 4])
def test_a_series_is_scored_on_later_rows_than_any_that_a_client_holds(tmp_path, stride):
    options = METERS | {"horizon": 4, "stride": stride}
    usual, tuning = both(options, write(tmp_path, made.meters(200)))

    for site in (0, 1):  # the load rises with the hour
        train, scored, root = (
            s.targets[s.groups == site] for s in (tuning.train, tuning.test, tuning.root)
        )
        assert train.max() < scored.min() and scored.max() < root.min()
    assert len(usual.train) - len(tuning.train) - len(tuning.test) == 2 * (3 // stride)


def test_groups_of_one_sample_cannot_spare_any(tmp_path):
    train = "who,x,y\n" + "".join(f"p{n},{n % 3},{n % 2}\n" for n in range(9))
    write(tmp_path, {"train.csv": train, "test.csv": train})

    with pytest.raises(InputError, match="task.score_on: csv has too few"):
        both({"name": "csv", "client": "who", "targets": "y"}, tmp_path)


def test_a_pool_is_scored_on_its_own_training_images(tmp_path):
    write(tmp_path, {f"{n}.png": picture(noise(8, 8, seed=n)) for n in range(25)})
    info = both("digits")[0].info

    def pool(**how):
        return [i.numpy().tobytes() for i in load_pool(info, "images", str(tmp_path), 99, **how)]

    train, scored = (pool(split=part, score_on="validation") for part in ("train", "test"))

    assert (len(train), len(scored)) == (16, 4) and sorted(train + scored) == sorted(pool())


@pytest.mark.parametrize("partition", ["iid", "dirichlet"])
def test_a_hundred_thousand_clients_each_get_generated_digits(partition):
    dataset = {"name": "synthetic_digits", "samples": 120_100}
    config = TaskConfig(dataset=dataset, partition=partition)
    data = load(config, 0)

    shares = split(config, data, 100_000, 0)

    assert torch.cat(shares).sort().values.equal(torch.arange(120_000))


def test_too_many_clients_are_told_how_many_groups_there_are():
    config = TaskConfig(dataset="synthetic_traffic")

    with pytest.raises(InputError, match="Set clients.population=4 "):
        split(config, load(config, 0), 100_000, 0)


def test_generated_digits_are_of_their_class_and_the_test_does_not_depend_on_their_number():
    few, many = (both({"name": "synthetic_digits", "samples": n})[0] for n in (50, 500))
    real = both("digits")[0].test
    means = torch.stack([real.inputs[real.targets == n].float().mean(0) for n in range(10)])

    nearest = torch.cdist(few.test.inputs.flatten(1).float(), means.flatten(1)).argmin(dim=1)

    assert (nearest == few.test.targets).float().mean() > 0.85
    assert few.test.inputs.equal(many.test.inputs)
