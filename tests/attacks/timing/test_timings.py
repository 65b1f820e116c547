"""Timings, against a clock that ticks once for each training step."""

import pytest
import torch

from fedsiege.attacks.registry import TIMINGS
from fedsiege.attacks.timing._aim import earliest_safe, latest_safe
from fedsiege.core.errors import InputError
from fedsiege.core.packing import pack, unpack
from fedsiege.core.watch import Attempt, Watch

ATTACKS = [
    {},
    {"strategy": ["neurotoxin", "pgd"]},
    {"strategy": "chameleon"},
    {"trigger": {"name": "a3fl", "passes": 3, "unlearn_epochs": 1}},
    {"strategy": "sign_flip"},
]


def timed(rig, *history, **knows):
    """Work whose clock shows its steps plus its sleep."""
    work, slept = rig.work(), []
    work.watch = Watch(lambda: work.steps + sum(slept), slept.append, history, **knows)
    return work


def answer(rig, work):
    return rig.attack.run(work, rig.turn().coalition)


@pytest.mark.parametrize("timing", [n for n in TIMINGS.names() if not TIMINGS.get(n).needs_buffer])
def test_knowing_nothing_every_timing_is_the_published_attack(parts, timing):
    rig = parts(timing=timing)

    assert torch.equal(answer(rig, timed(rig)).delta, parts().delta())


def test_the_aim_drops_after_a_late_answer_and_creeps_up_after_a_good_one():
    assert latest_safe([Attempt("on_time", 9)], 0.5, 1.5) is None
    assert latest_safe([Attempt("late", 8)], 0.5, 1.5) == 4
    assert latest_safe([Attempt("late", 8, aim_s=4)], 0.5, 1.5) == 2
    assert latest_safe([Attempt("late", 8), Attempt("on_time", 3, aim_s=4)], 0.5, 1.5) == 6
    assert earliest_safe([Attempt("early", 2), Attempt("early", 1), Attempt("late", 9)], 0.5) == 4


def test_budgeted_takes_the_steps_that_fit(parts):
    rig = parts(timing={"name": "budgeted", "margin": 0.55})
    work = timed(rig, Attempt("late", 10))
    answer(rig, work)

    assert work.steps == 5 and work.watch.aim_s == 5.5


def test_budgeted_waits_out_a_floor(parts):
    rig = parts(timing={"name": "budgeted", "margin": 0.5})
    work = timed(rig, Attempt("early", 12))
    answer(rig, work)

    assert (work.steps, work.watch.elapsed()) == (12, 24)


@pytest.mark.parametrize("attack", ATTACKS, ids=str)
def test_a_budget_cuts_any_attack_short_and_its_cuts_repeat_it(parts, attack):
    rig = parts(timing="budgeted", **attack)
    whole, cut = timed(rig), timed(rig, Attempt("late", 3))
    answer(rig, whole)
    sent = answer(rig, cut).delta
    repeated = answer(rig, timed(rig, recorded=cut.watch.cuts)).delta

    assert cut.steps < whole.steps and sent.any() and sent.isfinite().all()
    assert torch.equal(repeated, sent)


@pytest.mark.parametrize("attack", ATTACKS, ids=str)
def test_precompute_sends_its_attack_on_the_old_model_with_no_work(parts, attack):
    rig = parts(timing="precompute", **attack)
    prepared = unpack(pack(rig.attack.idle(timed(rig), rig.turn().coalition)))
    rig.model.vector += 1
    work = timed(rig, prepared=prepared)

    assert torch.equal(answer(rig, work).delta, parts(**attack).delta())
    assert work.watch.elapsed() == 0


@pytest.mark.parametrize(
    ("history", "sent_at"),
    [
        ([], 4),
        ([Attempt("late", 3, aim_s=4)], 2.7),
        ([Attempt("on_time", 4, aim_s=4)], 4),
        ([Attempt("early", 4.5, aim_s=4)], 5),
    ],
)
def test_blend_in_answers_when_an_honest_client_would(parts, history, sent_at):
    rig = parts(timing="blend_in")
    work = timed(rig, *history, prepared=rig.attack.idle(timed(rig), rig.turn().coalition))

    assert torch.equal(answer(rig, work).delta, parts().delta())
    assert work.steps == 0 and work.watch.elapsed() == pytest.approx(sent_at)


def test_a_top_up_adds_one_stretched_step(parts):
    rig = parts(timing={"name": "precompute", "top_up": 2})
    work = timed(rig, prepared=rig.attack.idle(timed(rig), rig.turn().coalition))
    added = answer(rig, work).delta - work.watch.prepared["delta"]

    assert work.steps == 1
    assert float(added.norm() / work.watch.prepared["delta"].norm()) == pytest.approx(2, rel=1e-4)


def test_an_omniscient_attacker_cannot_precompute(parts):
    with pytest.raises(InputError, match="works before the round"):
        parts(timing="precompute", strategy={"name": "alie", "knowledge": "omniscient"})
