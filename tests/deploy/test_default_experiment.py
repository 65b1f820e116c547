"""What `docker compose up --scale client=N` runs, at any N."""

import pytest
import torch

from fedsiege.lab.config.loading import differences, load_experiment
from fedsiege.tasks import prepare


def shares(preset, population, *overrides):
    task = load_experiment(preset, overrides).task
    return prepare.split(task, prepare.load(task, 0), population, 0)


def test_it_is_quickstart_until_the_digits_run_short():
    changed = differences(load_experiment("quickstart").tree(), load_experiment("compose").tree())

    assert changed.keys() == {"task.dataset.per_client", "clients.population"}
    assert all(map(torch.equal, shares("compose", 41), shares("quickstart", 41)))


@pytest.mark.parametrize(("population", "copies"), [(42, 2), (100, 3), (2000, 49)])
def test_more_clients_each_hold_as_many_digits(population, copies):
    held = shares("compose", population)

    assert len(held) == population and sum(map(len, held)) >= 32 * population
    assert torch.cat(held).bincount().unique().tolist() == [copies]
    assert all(len(share.unique()) == len(share) for share in held)


def test_another_dataset_is_never_repeated():
    dataset = load_experiment("compose", ["task.dataset=mnist"]).task.dataset

    assert "per_client" not in dataset.model_dump()


@pytest.mark.slow
def test_a_hundred_clients_learn_and_the_backdoor_takes(site):
    summary = site.run("compose", "clients.population=100", "clients.processes=1").summary

    assert summary["accuracy"] > 0.9 and summary["asr"] > 0.5
