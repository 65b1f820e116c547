"""The detectors against values from published implementations."""

import pytest
import torch

from fedsiege.core.updates import Updates
from fedsiege.defenses import aggregate
from fedsiege.defenses.filters._lbfgs import hessian_products
from fedsiege.defenses.filters._scores import cosine_distances
from fedsiege.defenses.filters.deepsight import energies
from fedsiege.defenses.filters.feddlad import outlier_factors


def assert_close(actual, expected):
    expected = torch.tensor(expected, dtype=torch.float64)
    torch.testing.assert_close(actual.double(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("rule", ["flame", "alignins", "multi_metrics", "feddlad"])
def test_verdicts_and_aggregates(rule, cases, judge):
    for given, options, expected in cases(rule):
        rows, start = given["updates"], given["global_model"]
        result = judge(rule, rows, start, **options)

        if rule == "feddlad":
            reference = [row for row, chosen in enumerate(result.scores("reference")) if chosen]
            assert reference == expected["reference"]
            assert result.kept == sorted(expected["reference"] + expected["pardoned"])
        else:
            assert result.kept == expected["selected"]
        if "aggregate" in expected:
            combined = aggregate(rule, rows, global_model=start, **options)
            assert_close(combined, expected["aggregate"])


def test_connectivity_outlier_factors(cases):
    for given, options, expected in cases("cof"):
        updates = Updates(torch.tensor(given["updates"]))
        points = cosine_distances(updates.model_gram(torch.tensor(given["global_model"])))

        assert_close(outlier_factors(points, options["neighbours"]), expected["scores"])


def test_hessian_products(cases):
    for _, options, expected in cases("lbfgs_hvp"):
        s, y, v = (torch.tensor(options[key]) for key in "syv")
        spans = [slice(0, 7), slice(7, None)]

        blocks = hessian_products(list(s), list(y), lambda span, v=v: v[None, span], spans)

        assert_close(torch.cat(list(blocks), dim=1)[0], expected["product"])


def test_deepsight_energies(cases):
    for given, options, expected in cases("deepsight_energy"):
        rows, classes = torch.tensor(given["updates"]), options["classes"]

        neups, exceedings = energies(
            rows[:, :-classes].view(len(rows), classes, -1), rows[:, -classes:]
        )

        assert_close(neups, expected["neup"])
        assert exceedings.tolist() == expected["exceedings"]
