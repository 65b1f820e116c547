"""What a round's record says of the defense: whether it acted, and within its guarantee."""

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.updates import Updates, Verdict
from fedsiege.defenses.base import Aggregate, Defense

LOOSE = {"name": "norm_clipping", "bound": 1e6}


class OwnMean(Defense):
    def aggregate(self, updates, context):
        return Aggregate(updates.columns(slice(None)).double().mean(dim=0).float())


class Copier(Defense):
    def transform(self, updates, context):
        return Updates(updates.columns(slice(None)).clone(), updates.ids)


class OneColumn(Defense):
    def aggregate(self, updates, context):
        return Aggregate(updates.mean().index_fill_(0, torch.tensor(1), 0))


class InPlace(Defense):
    def after_step(self, vector, context):
        return vector.mul_(0.5)


class BansTheFirst(Defense):
    def screen(self, updates, context):
        context.bans.add(0)
        return Verdict(torch.ones(len(updates), dtype=torch.bool))


class Misspelt(Defense):
    def agregate(self, updates, context):
        return Aggregate(None)


@pytest.mark.parametrize(
    ("defense", "count", "acted"),
    [
        ("fedavg", 10, None),
        (["fednova", "fedavg_weighted"], 10, None),
        ("bucketing", 10, False),
        ("bucketing", 7, False),
        (LOOSE, 10, False),
        ([LOOSE, "bucketing"], 7, False),
        ([LOOSE, "fedavg_weighted"], 10, False),
        ("trimmed_mean", 4, False),
        ("fldetector", 10, False),
        ("median", 2, False),
        (OwnMean(), 10, False),
        (Copier(), 10, False),
        ("trimmed_mean", 5, True),
        ({"name": "norm_clipping", "bound": 0.1}, 10, True),
        ({"name": "weak_dp", "bound": 1e6}, 10, True),
        (["bucketing", "median"], 10, True),
        ("nnm", 10, True),
        ("krum", 10, True),
        ("local_dp", 10, True),
        (OneColumn(), 10, True),
        (InPlace(), 10, True),
    ],
    ids=str,
)
def test_a_defense_acted_if_it_changed_the_step(rounds, normal, defense, count, acted):
    step = rounds(defense, 1000).play(normal(count, 1000), num_examples=range(1, count + 1))

    assert step.record()["acted"] is acted


@pytest.mark.parametrize(("name", "count", "held"), [("krum", 7, True), ("krum", 6, False)])
def test_the_record_says_whether_the_guarantee_held(rounds, normal, name, count, held):
    assert rounds(name, 3).play(normal(count, 3)).record()["guaranteed"] is held


def test_a_step_is_skipped_only_by_the_defense(rounds):
    assert rounds("foolsgold", 3).play(torch.ones(4, 3)).record()["skipped"]
    assert not rounds("foolsgold", 3).play(torch.ones(0, 3)).record()["skipped"]


def test_a_ban_is_recorded_in_its_own_round(rounds, normal):
    run = rounds(BansTheFirst(), 3)

    assert [run.play(normal(4, 3)).record()["banned"] for _ in range(2)] == [[0], []]


def test_a_defense_with_no_hook_is_refused(rounds):
    with pytest.raises(InputError, match="overrides none"):
        rounds(Misspelt(), 3)
