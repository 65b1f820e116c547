"""Attackers that adapt: by a copy of the defense, by honest ranges, or by the next model."""

from dataclasses import replace

import pytest
import torch

from fedsiege.attacks.config import AttackConfig
from fedsiege.attacks.shadowing import TrialRound
from fedsiege.attacks.strategies._blend import blend
from fedsiege.attacks.strategies.auto_adapt import Lagrangian, Ranges
from fedsiege.attacks.untargeted._informed import View
from fedsiege.attacks.untargeted.poisoned_fl import chance_limit, sizes
from fedsiege.attacks.untargeted.tailored import DIRECTIONS, GAMMAS, pushed
from fedsiege.core.errors import InputError
from fedsiege.core.updates import Verdict
from fedsiege.defenses.base import Defense
from fedsiege.defenses.registry import DEFENSES

QUICK = {"model": {"name": "mlp", "hidden": (8,)}, "recipe": {"epochs": 1}, "per_round": 6}


@pytest.fixture
def shorter_than(monkeypatch):
    """A plugin that keeps the updates under a norm."""

    class ShorterThan(Defense):
        name = "shorter_than"
        bound: float

        def screen(self, updates, context):
            return Verdict(updates.norms < self.bound)

    monkeypatch.setitem(DEFENSES._classes, "shorter_than", ShorterThan)
    return lambda bound: [{"name": "shorter_than", "bound": bound}]


def test_against_the_mean_the_tailored_search_takes_the_largest_push(parts):
    results = parts(strategy="tailored", defense=["fedavg"], **QUICK).play((0, 1))

    assert results[0].details["gamma"] == 256
    assert torch.equal(results[0].delta, results[1].delta)


@pytest.mark.parametrize("defense", [{"name": "multi_krum", "f": 1}, "trimmed_mean"])
def test_no_value_of_the_grid_does_more_damage_on_the_shadow(parts, defense):
    rig = parts(strategy="tailored", defense=[defense], **QUICK)
    sent, turn = rig.delta(), rig.turn()
    trial = TrialRound(turn, [0])
    view = View(torch.stack([turn.honest_update, *trial.honest]))

    def damage(row):
        return float((trial.judge([row]).aggregate - view.mean).norm())

    best = max(damage(pushed(view, way, gamma)) for way in DIRECTIONS for gamma in GAMMAS)
    assert damage(sent) >= best * (1 - 1e-6)


def test_a_push_is_measured_in_lengths_of_the_mean():
    view = View(torch.tensor([[3.0, -3.0], [3.0, -5.0]]))

    assert pushed(view, "mean", 2).tolist() == [-3, 4]
    assert pushed(view, "std", 2).tolist() == pytest.approx([3, -14])
    assert pushed(view, "sign", 2**0.5).tolist() == pytest.approx([-2, 1])


def test_a_blend_runs_from_the_honest_update_to_the_attack_bit_for_bit():
    honest, poisoned = torch.randn(2, 1000, generator=torch.Generator().manual_seed(0))

    assert torch.equal(blend(honest, poisoned, 0.0, 900), honest)
    assert torch.equal(blend(honest, poisoned, 1.0, 900), poisoned)
    assert blend(torch.tensor([1.0, 1]), torch.tensor([2.0, 0]), 3, 1).tolist() == [4, 0]


@pytest.mark.parametrize("margin", [0, 0.25])
def test_blending_stops_at_the_edge_of_a_plugins_filter(parts, shorter_than, margin):
    plain = parts(**QUICK)
    honest, poisoned = plain.honest(0), plain.delta()
    bound = float(honest.lerp(poisoned, 3.0).norm())
    strategy = {"name": "blending", "margin": margin}

    result = parts(strategy=strategy, defense=shorter_than(bound), **QUICK).play()[0]

    assert 3 - 2 / 2**7 <= result.details["blend"] / (1 - margin) <= 3
    assert torch.equal(result.delta, honest.lerp(poisoned, result.details["blend"]))


def test_colluders_share_a_gamma_and_keep_their_own_honest_updates(parts):
    rig = parts(strategy={"name": "blending", "most": 3}, defense=["fedavg"], **QUICK)
    plain = parts(**QUICK)

    for client, result in rig.play((0, 1)).items():
        assert torch.equal(result.delta, plain.honest(client).lerp(plain.delta(client), 3.0))


def test_if_nothing_is_kept_blending_sends_the_least(parts, shorter_than):
    result = parts(strategy="blending", defense=shorter_than(0), **QUICK).play()[0]

    assert (result.details["blend"], result.details["shadow_kept"]) == (1 / 16, 0)


def test_stand_ins_pass_the_shadows_own_challenge(parts):
    rig = parts(strategy="blending", defense=["challenge"], **QUICK).pretrain(2)
    turn = rig.turn()
    trial = TrialRound(turn, [0])

    assert trial.marked
    assert len(trial.judge(trial.own_updates(1)).kept) == 6


def test_seeing_the_honest_updates_is_an_oracle(parts):
    rig = parts(strategy={"name": "blending", "knowledge": "omniscient"}, **QUICK)

    assert rig.attack.oracles == ["omniscient attacker"]
    assert rig.play()[0].details["knowledge"] == "omniscient"
    assert parts(strategy="blending", **QUICK).attack.oracles == []


def test_every_call_of_the_shadow_is_on_the_clock(parts):
    rig, ticks = parts(strategy="tailored", defense=["median"], **QUICK), []

    result = rig.play(interrupt=lambda: ticks.append(1))[0]

    assert len(ticks) > rig.works[0].steps + result.details["shadow_calls"] > 3 * len(GAMMAS)


@pytest.mark.parametrize("stack", [["blending", "auto_adapt"], ["tailored", "blending"]])
def test_two_ways_to_adapt_do_not_stack(stack):
    with pytest.raises(ValueError, match="Keep one"):
        AttackConfig(strategy=stack)


def test_an_evasion_with_nothing_to_hide_is_refused(parts):
    with pytest.raises(InputError, match="has no trigger"):
        parts(trigger=None, strategy="feedback")


def test_a_constraint_is_in_units_of_its_range_and_a_narrow_range_has_a_floor():
    ranges = Ranges(torch.tensor([[3.0, 0], [5, 0]]), ["norm", "cosine"], [slice(0, 2)])

    above, below = ranges.excess(torch.tensor([0.0, 9])).tolist()

    assert above == pytest.approx([(9 - 5) / 2, (0 - 1) / 0.01])
    assert below == pytest.approx([(3 - 9) / 2, (1 - 0) / 0.01])


def test_auto_adapt_is_the_baseline_until_a_bound_is_crossed(parts):
    rig = parts(**QUICK)
    plain = rig.turn()
    wide = torch.stack([0 * plain.work.start, 1e6 * plain.work.start])
    hook = Lagrangian(Ranges(wide, ["norm"], [slice(None)]), plain.work.start, 1.0)

    assert torch.equal(replace(plain, hooks=[hook]).poisoned_update(), plain.poisoned_update())
    assert not hook.multipliers.any()


@pytest.mark.parametrize("training", [{}, {"lr": 5, "epochs": 1}])
def test_auto_adapt_sends_a_norm_within_the_honest_range(parts, training):
    rig = parts(strategy={"name": "auto_adapt", "metrics": ["norm"]}, training=training, **QUICK)
    (hook,) = rig.config.strategy[0].hooks(rig.turn())

    assert hook.ranges.low <= rig.delta().norm() <= hook.ranges.high
    assert parts(training=training, **QUICK).delta().norm() > hook.ranges.high


def test_feedback_follows_the_model_and_rests_to_learn_the_usual_cosine(parts):
    rig, gammas = parts(strategy={"name": "feedback", "honest_every": 3}, **QUICK), []

    # The fourth move is along the poison, but no more so than after the round that had none.
    for round, (along, across) in enumerate([(1, 0), (-1, 0), (1, 0), (1, 1), (0, 0)], start=1):
        result = rig.play(round=round)[0]
        gammas.append(result.details["blend"])
        assert torch.equal(result.delta, rig.honest(0, round)) == (round == 3)
        poison = rig.recall("feedback")["poison"]
        rig.step([(along * poison + across * poison.flip(0)) / 100])

    assert gammas == [1, 1.5, 0, 0.75, 0.375]


def test_poisoned_fl_keeps_its_signs_and_sends_c_times_the_models_mean_change(parts):
    rig = parts(strategy="poisoned_fl", **QUICK)
    assert not rig.delta().any()

    sent = []
    for round in (3, 5, 7):
        change = rig.honest(4, round)
        rig.step([change])
        results = rig.play((0, 1), round)
        sent.append(results[0].delta)
        assert torch.equal(results[0].delta, results[1].delta) and not rig.works[0].steps
        assert float(sent[-1].norm()) == pytest.approx(8 * float(change.norm()) / 2, rel=1e-4)

    assert all((delta * sent[0] >= 0).all() for delta in sent)


@pytest.mark.parametrize(("gets_in", "scales"), [(1, [1, 1, 1, 1]), (-1, [1, 0.7, 0.7, 0.7])])
def test_poisoned_fl_shrinks_while_it_is_filtered_but_not_under_a_half(parts, gets_in, scales):
    rig = parts(strategy={"name": "poisoned_fl", "scale": 1, "every": 1}, **QUICK)
    found = []
    for round in range(1, 5):
        found.append(rig.play(round=round)[0].details["scale"])
        rig.step([gets_in * rig.recall("poisoned_fl")["sent"].sign() / 100])

    assert found == scales


def test_poisoned_fls_arithmetic():
    assert chance_limit(139_960) == 70_415
    # (0.6, 0.8) less (0, -1) is (0.6, 1.8).
    found = sizes(torch.tensor([3.0, 4]), torch.tensor([0.0, -2]))
    assert found.tolist() == pytest.approx([0.1**0.5, 0.9**0.5])
