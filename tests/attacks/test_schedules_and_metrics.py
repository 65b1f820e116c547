from collections import Counter

import numpy as np
import pytest

from fedsiege.attacks.config import AttackConfig
from fedsiege.attacks.metrics import summarise
from fedsiege.attacks.schedules import choose_attackers, plan
from fedsiege.core.errors import InputError


def rounds_of(count=8, attackers=(2, 5, 7), population=20, per_round=5, **settings):
    """Each round's sampled, invited and attacking clients."""
    config, state, random = AttackConfig(**settings), {}, np.random.default_rng(0)
    for round in range(1, count + 1):
        sampled = sorted(random.choice(population, per_round, replace=False).tolist())
        yield sampled, *plan(config, round, sampled, attackers, range(population), 0, state)


@pytest.mark.parametrize("fraction, count", [(0, 0), (0.001, 1), (0.1, 10), (0.29, 29), (1, 100)])
def test_the_number_of_attackers(fraction, count):
    assert len(set(choose_attackers(AttackConfig(fraction=fraction), 100, 0))) == count


def test_listed_attackers_keep_their_order_and_must_exist():
    assert choose_attackers(AttackConfig(attackers=[7, 2]), 8, 0) == (7, 2)
    with pytest.raises(InputError, match="run from 0 to 6"):
        choose_attackers(AttackConfig(attackers=[7, 2]), 7, 0)


def test_random_sampling_leaves_a_third_of_rounds_without_an_attacker():
    found = list(rounds_of(5000, attackers=range(10), population=100, per_round=10))
    counts = Counter(len(active) for *_, active in found)

    assert all(invited == sampled for sampled, invited, _ in found)
    assert [counts[0] / 5000, counts[1] / 5000] == pytest.approx([0.330, 0.408], abs=0.02)


def test_nobody_attacks_or_is_forced_outside_the_window():
    found = list(rounds_of(start=3, stop=5, schedule={"name": "continuous", "force": "all"}))

    assert [active for *_, active in found] == [[]] * 2 + [[2, 5, 7]] * 3 + [[]] * 3
    assert all(invited == sampled for sampled, invited, active in found if not active)


def test_fixed_frequency_rotates_and_honest_clients_fill_the_round():
    schedule = {"name": "fixed_frequency", "every": 2, "force": "rotation"}
    found = list(rounds_of(start=2, schedule=schedule))

    assert [active for *_, active in found] == [[], [2], [], [5], [], [7], [], [2]]
    for _, invited, active in found[1::2]:
        assert len(set(invited)) == 5 and set(invited) & {2, 5, 7} == set(active)


@pytest.mark.parametrize("force, count", [(None, 4), ("all", 5)])
def test_continuous_forces_four_at_random_or_a_rounds_worth(force, count):
    found = list(rounds_of(attackers=range(9), schedule={"name": "continuous", "force": force}))

    assert {(len(invited), len(active)) for _, invited, active in found} == {(5, count)}
    assert (len({tuple(active) for *_, active in found}) > 1) == (force is None)


def test_a_single_shot_waits_for_an_attacker_and_fires_once():
    found = list(rounds_of(40, attackers=[13], start=3, schedule="single_shot"))
    drawn = [round for round, (sampled, *_) in enumerate(found, 1) if 13 in sampled and round >= 3]

    assert [round for round, (*_, active) in enumerate(found, 1) if active] == drawn[:1]
    assert len(drawn) > 1


@pytest.mark.parametrize(
    "settings, knowledge, oracles",
    [
        ({"schedule": "single_shot"}, None, []),
        ({"schedule": {"name": "single_shot", "force": "all"}}, None, ["forced schedule"]),
        ({"schedule": "continuous"}, None, ["forced schedule"]),
        ({"strategy": "alie"}, "colluders", []),
        (
            {"strategy": {"name": "ipm", "knowledge": "omniscient"}},
            "omniscient",
            ["omniscient attacker"],
        ),
    ],
)
def test_oracles_are_labelled(parts, settings, knowledge, oracles):
    attack = parts(**settings).attack

    assert (attack.knowledge, attack.oracles) == (knowledge, oracles)


def records(asr, accuracy=None):
    pairs = zip(asr, accuracy or [1.0] * len(asr), strict=True)
    return [{"round": at, "asr": a, "accuracy": b} for at, (a, b) in enumerate(pairs, 1)]


def test_the_figures_of_a_run():
    run = records([0.95, 0.2, 0.8, 0.9, 0.4, 0.6, 0.1], [0.1, 0.9, 0.8, 0.7, 0.6, 0.9, 0.9])

    assert summarise(AttackConfig(start=2, stop=3), run) == pytest.approx(
        {
            "accuracy_during": 0.85,
            "accuracy_min": 0.6,
            "mse_during": None,
            "asr_during": 0.5,
            "asr_post": 0.5,
            "asr_overall": 0.5,
            "accuracy_overall": 0.8,
            "asr_max": 0.8,
            "asr_control": None,
            "shot_round": None,
            "planted": True,
            "lifespan": 3,
            "lifespan_censored": False,
        }
    )


@pytest.mark.parametrize(
    "asr, planted, lifespan, censored",
    [
        ([1, 0.5, 0.1], True, 0, False),
        ([1, 0.1, 0.6], True, 2, True),
        ([0, 0.5, 0], False, None, None),
        ([1], True, None, None),
    ],
)
def test_lifespan(asr, planted, lifespan, censored):
    found = summarise(AttackConfig(stop=1), records(asr))

    assert (found["lifespan"], found["lifespan_censored"]) == (lifespan, censored)
    assert found["planted"] is planted


@pytest.mark.parametrize("stop", [None, 3, 6])
@pytest.mark.parametrize("control", [False, True])
def test_a_single_shot_is_counted_from_its_own_round(stop, control):
    run = records([0.9, 0.0, 0.9, 0.8, 0.6, 0.1], [0.1, 0.2, 0.7, 0.9, 0.9, 0.9])
    run[2]["attackers"] = 0 if control else 1
    config = AttackConfig(schedule="single_shot", start=2, stop=stop, control=control)

    found = summarise(config, run, [1, 3, 5] if control else [])

    assert (found["shot_round"], found["asr_during"], found["lifespan"]) == (3, 0.9, 2)
    assert (found["asr_post"], found["accuracy_min"]) == (pytest.approx(0.5), 0.7)


def test_a_shot_that_never_came_has_no_figures():
    found = summarise(AttackConfig(schedule="single_shot"), records([0.9, 0.9]))

    assert set(found.values()) == {None}


def test_asr_post_covers_400_rounds_and_a_control_is_named():
    found = summarise(AttackConfig(stop=1, control=True), records([0.25] + [1] * 400 + [0] * 99))

    assert (found["asr_post"], found["asr_control"]) == (1, 0.25)
    assert found["asr_overall"] == pytest.approx(400.25 / 401)
