import re

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.packing import pack, unpack
from fedsiege.defenses.base import Defense
from fedsiege.defenses.privacy._accountant import ORDERS, epsilon_of, noise_for, opacus
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.defense_parts import _not_private

ENFORCED = {"name": "secure_sum", "bound": "enforced"}


class Choosy(Defense):
    min_updates = 3

    def after_step(self, vector, context):
        return vector / 2


@pytest.fixture
def private(rounds):
    def build(width=1, before=(), setting=(), **options):
        stages = [*before, {"name": "dp_fedavg", **options}]
        return rounds(stages, width, **{"population": 100, "not_private": None, **dict(setting)})

    return build


@pytest.mark.parametrize(
    ("population", "invited", "noise", "count", "delta", "expected"),
    [  # dp-accounting 0.7.0, by its Renyi accountant
        (10, 10, 1, 1, 1e-5, 4.729),
        (10, 10, 5, 100, 1e-5, 10.726),
        (100, 10, 1, 100, 1e-5, 7.904),
        (100, 10, 2, 200, 1e-5, 3.680),
        (3596, 30, 1, 1000, 1e-5, 1.776),
        (1_000_000, 1000, 1, 10_000, 1e-6, 0.980),
    ],
)
def test_epsilon_agrees_with_another_library(population, invited, noise, count, delta, expected):
    found = epsilon_of([(noise, invited / population, count)], delta)

    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("noise", "rate", "count"), [(0.3, 0.01, 5), (1, 1e-3, 1), (40, 1, 3)])
def test_the_search_finds_the_best_of_all_orders(noise, rate, count):
    divergences = opacus().compute_rdp(q=rate, noise_multiplier=noise, steps=count, orders=ORDERS)
    least, _ = opacus().get_privacy_spent(orders=ORDERS, rdp=divergences, delta=1e-5)

    assert epsilon_of([(noise, rate, count)], 1e-5) == pytest.approx(least)


@pytest.mark.parametrize(("target", "rate"), [(0.01, 1), (1, 0.01), (1000, 0.01)])
def test_the_noise_for_a_target_spends_just_under_it(target, rate):
    spent = epsilon_of([(noise_for(target, 1e-5, rate, 30), rate, 30)], 1e-5)

    assert 0.998 * target < spent <= target


def test_the_divisor_is_the_expected_count_and_each_row_adds_at_most_the_bound(private):
    def step(rows):
        return private(bound=2, noise_multiplier=0).play(rows).vector.item()

    assert step([1, 0.5]) == pytest.approx(0.15)
    assert step([1, 0.5, 1e30]) == pytest.approx(0.15 + 0.2)
    assert step([1] * 15) == pytest.approx(1.5)


@pytest.mark.parametrize("before", [[], [ENFORCED]])
@pytest.mark.parametrize("count", [0, 1, 13])
def test_the_noise_is_the_same_whoever_came(private, count, before):
    step = private(40_000, before, bound=2, noise_multiplier=3).play(torch.zeros(count, 40_000))

    assert step.vector.std().item() == pytest.approx(3 * 2 / 10, rel=0.02)
    assert step.privacy["epsilon"] > 0 and not step.fallback and not step.skipped


def test_epsilon_grows_through_empty_rounds_and_a_checkpoint(private):
    first, second = private(), private()
    early = [first.play([1] * (round % 2)).privacy["epsilon"] for round in range(50)]
    second.engine.restore(unpack(pack(first.engine.state())))
    second.round = 50
    last = [second.play([]).privacy for _ in range(50)][-1]

    assert early == sorted(set(early))
    assert (last["epsilon"], last["delta"]) == (pytest.approx(7.904, abs=0.01), 1e-5)


def test_a_target_is_spent_in_the_last_round_and_never_passed(private):
    server = private(epsilon=3.68, setting={"rounds": 200})
    last = [server.play([]) for _ in range(200)][-1]

    assert 3.67 < last.privacy["epsilon"] <= 3.68
    assert last.notes["dp_fedavg"]["noise_multiplier"] == pytest.approx(2, abs=0.01)
    with pytest.raises(InputError, match="spent after round 200"):
        server.play([])


@pytest.mark.parametrize(
    ("before", "options", "reason"),
    [
        (["multi_krum"], {}, "multi_krum also reads"),
        (["bucketing"], {}, "bucketing also reads"),
        (["norm_clipping"], {}, "bound=1.5x"),
        ([Choosy()], {}, "needs 3 updates"),
        (["secure_sum"], {}, "does not enforce"),
        ([], {"noise_multiplier": 0}, "too little"),
        ([{"name": "norm_clipping", "bound": 1}, "fedprox", ENFORCED], {}, None),
    ],
)
def test_no_epsilon_is_given_where_none_holds(private, before, options, reason):
    record = private(1, before, **options).play([1] * 10).privacy

    assert (record["epsilon"] is None) == bool(reason)
    assert reason in record["reason"] if reason else record["reason"] is None


def test_a_round_that_misses_its_quorum_keeps_the_reason(private):
    server = private(setting={"not_private": "a quorum"})
    server.engine.broadcast(1, torch.zeros(1))
    failed, server.round = server.engine.abandon(), 1

    assert failed.privacy["reason"] == server.play([1]).privacy["reason"] == "a quorum"


def test_rounds_without_the_stage_void_all_later_figures(private):
    server = private()
    server.round = 20

    assert all("before 21 ran without" in server.play([]).privacy["reason"] for _ in "12")


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("admission.deadline=2s", None),
        ("admission.deadline=2x", "calibrated"),
        ("admission.keep_fastest=0.5", "keep_fastest"),
        ("admission.lottery=0.5", "lottery"),
        ("attack.schedule=continuous", "forces attackers"),
        ("attack.strategy={name: alie, knowledge: omniscient}", "omniscient"),
        ("attack.strategy={name: alie, knowledge: colluders}", None),
        ("admission.deadline=2s clients.processes=20", "shared processes"),
        ("admission.deadline=2s clients.processes=20 engine=simulated", None),
        (f"init={__file__}", "init"),
    ],
)
def test_an_experiment_can_void_epsilon(setting, reason):
    words = re.split(r" (?=[\w.]+=)", setting)

    found = _not_private(load_experiment("quickstart", ["defense=dp_fedavg", *words]))

    assert reason in found if reason else found is None


def test_an_adaptive_bound_settles_at_the_median_norm(private):
    server = private(bound=0.1, adaptive=True, noise_multiplier=0)
    bounds = [server.play(range(1, 11)).notes["dp_fedavg"]["bound"] for _ in range(90)]

    assert bounds[1] == pytest.approx(0.1 * 2.718282**0.1)
    assert 5 <= bounds[-1] < 6


def test_the_adaptive_count_is_paid_for_by_noise_on_the_sum(private):
    step = private(adaptive=True, setting={"invited": 100}).play([])

    assert step.notes["dp_fedavg"]["sigma"] == pytest.approx(1.00504 / 100, rel=1e-5)


def test_running_statistics_are_refused(private):
    with pytest.raises(InputError, match="GroupNorm"):
        private(setting={"variances": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bound": "1.5x"}, "not private"),
        ({"epsilon": 1, "noise_multiplier": 1}, "only one"),
        ({"rounds": 5}, "without epsilon"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        DEFENSES.build({"name": "dp_fedavg", **options})
