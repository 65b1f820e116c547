import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.stl.rules import audit, parse_rule

DATA = {"rain": torch.tensor([0.0, 5, 0, 0, 6]), "flow": torch.tensor([1.0, 2, 9, 3, -1])}


def audited(text):
    return audit(parse_rule(text), [DATA])


def test_each_step_of_an_outer_always_is_one_check():
    found = audited("always(flow >= 2)")
    assert (found.checks_passed, found.checks, found.margin) == (3, 5, -3)
    assert (found.traces_passed, found.traces, found.warnings) == (0, 1, [])


def test_steps_whose_response_lies_past_the_end_are_not_checked():
    found = audited("always(rain > 1 implies eventually[1,1](flow > 5))")
    assert (found.checks_passed, found.checks, found.warnings) == (4, 4, [])


@pytest.mark.parametrize(
    ("text", "idle"),
    [
        ("always(rain > 100 implies flow > 5)", "flow > 5"),
        ("always(rain > 1 implies flow > -5)", "rain > 1"),
        ("always(flow < 100 or rain > 100)", "rain > 100"),
    ],
)
def test_a_part_that_is_never_put_to_the_test_is_named(text, idle):
    (warning,) = audited(text).warnings
    assert "vacuous" in warning and f"whatever {idle} says" in warning


def test_a_rule_without_always_is_pointed_out():
    assert "first step only" in audited("flow >= 0").warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("always(flow > ?a)", "thresholds are numbers"),
        ("always(1 > 0)", "names no variable"),
        ("always(flwo > 0)", "Did you mean 'flow'"),
        ("always[0,5](flow > 0)", "ends at step 4"),
    ],
)
def test_a_rule_that_cannot_be_judged_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        audited(text)
