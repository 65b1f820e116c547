import json

import pytest

from fedsiege.core.errors import InputError
from fedsiege.studies.data.rule_check import check_rule

# Newest first, with no row for 03:00 at the mill.
READINGS = """\
When,Site,Flow (m³/h),Remark
2025-01-01 05:00,mill,2,
2025-01-01 04:00,mill,9,pump 2 on
2025-01-01 02:00,mill,9,
2025-01-01 01:00,mill,1,
2025-01-01 00:00,mill,8,
2025-01-01 02:00,weir,7,
2025-01-01 01:00,weir,6,
2025-01-01 00:00,weir,,
"""
FLOW = '"Flow (m³/h)"'
FALLS = f"always({FLOW} > 5 implies eventually[1,1]({FLOW} < 5))"
SORTED = ("time=When", "client=Site")


@pytest.fixture
def readings(tmp_path):
    (tmp_path / "readings.csv").write_text(READINGS, "utf-8")
    return str(tmp_path / "readings.csv")


def check(rule, data, *words, dataset=None, steps=None):
    return check_rule(rule, data, words, dataset, steps)


def test_a_bound_is_checked_on_every_row_and_needs_no_options(readings):
    found = check(f"always({FLOW} <= 8)", readings)

    assert (found["checks_passed"], found["checks"], found["robustness"]) == (5, 7, -1)
    assert found["warnings"] == [] and not any("time=" in note for note in found["notes"])


def test_rows_are_sorted_by_site_and_time_and_no_check_spans_a_gap(readings):
    found = check(FALLS, readings, *SORTED)

    assert found["sites"] == {
        "mill": {"checks": 3, "checks_passed": 3},
        "weir": {"checks": 1, "checks_passed": 0},
    }
    assert (found["traces_passed"], found["traces"]) == (2, 3)


def test_a_rule_that_depends_on_order_says_when_the_order_is_the_files(readings):
    assert "time=COLUMN" in check(FALLS, readings)["notes"][-1]


def test_steps_cuts_whole_traces_and_counts_what_is_left(readings):
    found = check(f"eventually({FLOW} < 2)", readings, *SORTED, steps=2)

    assert (found["traces_passed"], found["traces"]) == (1, 2)
    assert "3 rows fall in no whole trace" in found["notes"][-1]


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        ("always(flow > 1e6 implies speed < 10)", "vacuous on this data"),
        ("always(flow > 500 or flow <= 500)", "would reject nothing"),
        ("always[0,3](flow >= 0)", "only at the first 4 steps"),
    ],
)
def test_a_rule_that_says_less_than_it_seems_is_warned_about(rule, warning):
    assert warning in check(rule, "synthetic_traffic", "days=10")["warnings"][0]


@pytest.mark.parametrize("rule", ["always(flow >= 0)", "always(eventually[0,30](flow > 100))"])
def test_a_true_rule_that_could_fail_is_not(rule):
    found = check(rule, "synthetic_traffic", "days=10")

    assert (found["share"], found["warnings"]) == (1, [])


def test_an_experiments_horizon_is_the_length_of_its_traces():
    dataset = "task.dataset={name: synthetic_traffic, sites: 1, days: 10, horizon: 24}"

    assert check("eventually(flow > 0)", "floral-pdcch", dataset)["traces"] == 10


def test_what_cannot_be_checked_is_refused(readings):
    for arguments, message in [
        (("always(Flow > 0)", readings), "no column 'Flow'"),
        (("always(flwo > 0)", "synthetic_traffic"), "Did you mean 'flow'"),
        ((f"always[0,9]({FLOW} > 0)", readings), "longest trace ends at step 6"),
        (("always(x > 0)", "digits"), "holds none"),
        (("always(x > 0)", "absent.csv"), "does not exist"),
        ((FALLS, readings, "tim=When"), "Did you mean 'time'"),
    ]:
        with pytest.raises(InputError, match=message):
            check(*arguments)


def test_the_command(site, readings):
    told = site.start("stl", "check", FALLS, readings, *SORTED).succeeds().output
    plain = site.start("stl", "check", "always(flow >= 0)", "synthetic_traffic", "--json")

    assert "It passes 3 of 4 checks (75%)." in told and "'weir': 0 of 1 checks (0%)" in told
    assert json.loads(plain.succeeds().output)["checks"] == 4 * 60 * 24
    assert "column 11" in site.start("stl", "check", "always(x >", readings).refuses()
