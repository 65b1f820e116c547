"""One adapter of rank 1 on a weight of 1 x 1, so that a row is (dA, dB) and the weight is 2 B A."""

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.factors import product_gram
from fedsiege.core.layout import Entry, Factors, Layout
from fedsiege.core.updates import Updates
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES

A, B = Entry("a", (1, 1), 0), Entry("b", (1, 1), 1)
LAYOUT, START = Layout((A, B), factors=(Factors(A, B, 2.0),)), torch.tensor([1.0, 1.0])


def step(defense, *models):
    setting = DefenseSetting(LAYOUT, len(models), len(models))
    pipeline = DefensePipeline([DEFENSES.build(defense)], setting)
    pipeline.broadcast(1, START)
    return pipeline.step(Updates(torch.tensor(models) - START))


def test_inner_products_are_those_of_the_weights_however_they_are_factored():
    rows = Updates(torch.tensor([[2.0, 3.0], [0.5, 12.0], [1.0, 0.0]]) - START)

    changes = torch.tensor([2 * (6 - 1), 2 * (6 - 1), 2 * (0 - 1)]).double()
    assert torch.equal(product_gram(LAYOUT, START, rows), changes.outer(changes))


def test_the_averaging_error_is_recorded_and_is_zero_if_a_agrees():
    # The mean product is (3 + 15) / 2 = 9, and the product of the means is 2 x 4 = 8.
    record = step("fedavg", [1.0, 3.0], [3.0, 5.0]).record()

    assert record["averaging_error"] == pytest.approx((9 - 8) / (9 - 1))
    assert step("fedavg", [2.0, 3.0], [2.0, 5.0]).averaging_error == 0
    assert step("fedavg", [2.0, 3.0]).averaging_error == 0


@pytest.mark.parametrize(("space", "rejected"), [("factors", 0), ("product", 4)])
def test_a_hostile_product_of_ordinary_factors_shows_only_in_that_space(space, rejected):
    models = [1.0, 9.0], [4.0, 2.25], [4.5, 2.0], [3.0, 3.0], [4.5, 4.0]  # 9, 9, 9, 9 and 18

    kept = step({"name": "multi_krum", "f": 1, "m": 4, "space": space}, *models).kept

    assert [client for client in kept if not kept[client]] == [rejected]


@pytest.mark.parametrize("name", ["multi_krum", "ad_multi_krum", "flame"])
def test_an_honest_product_of_huge_factors_cannot_take_over_the_mean(name):
    models = [2.0**-19, 2.0**20], *[[1.0, 2.0]] * 4

    moved = step({"name": name, "space": "product"}, *models).vector - START

    assert 0.9 < moved.norm() < 1.01


def test_a_rule_that_reads_single_values_refuses_products():
    with pytest.raises(InputError, match="median needs the updates' own values"):
        DEFENSES.build({"name": "median", "space": "product"})
