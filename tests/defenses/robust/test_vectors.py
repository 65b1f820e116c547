"""Values that other libraries produced. The detectors' inner steps are in detectors/."""

import json

import pytest
import torch

from fedsiege.core.layout import Entry, Layout
from fedsiege.core.updates import Updates
from fedsiege.defenses import aggregate
from fedsiege.defenses.context import Context, DefenseSetting
from fedsiege.defenses.registry import DEFENSES

RULES = """alignins bucketing bulyan centered_clipping dnc fedavg fedavg_weighted feddlad flame
fltrust foolsgold geometric_median krum median multi_krum multi_metrics nnm norm_clipping rlr
trimmed_mean""".split()  # noqa: SIM905
INNER_STEPS = {"cof", "deepsight_energy", "lbfgs_hvp"}
ARGUMENTS = ("global_model", "num_examples", "root_update", "previous_aggregate")


@pytest.fixture(scope="module")
def vectors(shared):
    return json.loads((shared / "vectors" / "aggregation.json").read_text())


def test_no_rule_in_the_file_is_left_out(vectors):
    assert {case["rule"] for case in vectors["cases"]} == {*RULES, *INNER_STEPS}


@pytest.mark.parametrize("rule", RULES)
def test_every_case(vectors, rule):
    for case in (case for case in vectors["cases"] if case["rule"] == rule):
        given, options = vectors["inputs"][case["input"]], case["params"]
        for key in case["expected"].keys() - {"reference", "pardoned"}:
            found, expected = result(key, rule, given, options), case["expected"][key]
            if key == "selected":
                assert found == expected, case
            else:
                torch.testing.assert_close(
                    found.double(),
                    torch.tensor(expected, dtype=torch.float64),
                    **vectors["tolerance"],
                    msg=lambda text, case=case: f"{case['input']}, {case['params']}: {text}",
                )


def result(key, rule, given, options):
    if key == "aggregate":
        return aggregate(rule, given["updates"], **{k: given[k] for k in ARGUMENTS}, **options)
    stage, updates = (
        DEFENSES.build({"name": rule, **options}),
        Updates(torch.tensor(given["updates"])),
    )
    setting = DefenseSetting(Layout((Entry("weight", (1, given["D"]), 0),)), given["K"], given["K"])
    context = Context(setting, torch.tensor(given["global_model"]))
    if key == "selected":
        return stage.screen(updates, context).keep.nonzero()[:, 0].tolist()
    if key == "rows":
        return stage.transform(updates, context).columns(slice(None))
    return getattr(stage.aggregate(updates, context), key)
