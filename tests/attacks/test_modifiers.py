import pytest
import torch

from fedsiege.attacks.strategies.neurotoxin import largest
from fedsiege.attacks.strategies.pgd import Ball
from fedsiege.core.training import Hook, train
from fedsiege.testing._colluders import CoalitionMember, LocalCoalition

BATCH_NORM = {"name": "cnn_bn", "channels": (2, 4), "hidden": 8}
NEUTRAL = [
    {"name": "pgd", "radius": 1e9},
    {"name": "pgd", "norm": "linf", "radius": 1e9},
    {"name": "model_replacement", "gamma": 1},
    {"name": "constrain_and_scale", "alpha": 1, "gamma": 1},
    {"name": "neurotoxin", "keep": 1},
    {"name": "neurotoxin", "keep": 1, "scope": "tensor"},
    {"name": "cerberus", "alpha": 0, "beta": 0},
]
TRAINERS = ["baseline", "chameleon", {"name": "anticipate", "horizon": 1}, "cerberus"]


@pytest.mark.parametrize("kind", ["image", "text"])
@pytest.mark.parametrize("strategy", [*NEUTRAL, NEUTRAL[::2][:1] + NEUTRAL[2:5]], ids=str)
def test_a_neutral_setting_is_baseline_bit_for_bit(parts, strategy, kind):
    # Augmentation, BatchNorm and dropout would each show an extra pass that shared their state.
    task = {"data": parts.noise((1, 8, 8), crop_padding=1, mirror=True), "model": BATCH_NORM}
    if kind == "text":
        task = {"data": parts.small("text"), "trigger": "phrase"}
    same = {"ratio": 0.5, "training": {"epochs": 3, "milestones": [1, 2]}, **task}

    assert torch.equal(parts(strategy=strategy, **same).delta(), parts(**same).delta())


@pytest.mark.parametrize(
    "norm, offset, expected",
    [("l2", [3, 4], [0.6, 0.8]), ("linf", [3, 4], [1, 1]), ("linf", [-3, 0.5], [-1, 0.5])],
)
def test_projection_on_the_unit_ball(norm, offset, expected):
    inside = torch.tensor([0.3, -0.4])

    assert Ball(norm, 1).project(torch.tensor(offset) * 1.0).tolist() == pytest.approx(expected)
    assert torch.equal(Ball(norm, 1).project(inside), inside)


def test_pgd_projects_on_a_ball_round_the_global_model_every_second_step(parts):
    rig = parts(strategy={"name": "pgd", "radius": 1e-3}, samples=48, training={"epochs": 2})
    turn, inside = rig.turn(), []

    class Spy(Hook):
        def batch(self, loop, batch):
            inside.append(bool(turn.work.delta().norm() < 1.001e-3))
            return batch

    turn.hooks = rig.config.strategy[0].hooks(turn)
    turn.train([Spy()])

    assert inside == [True, False, True, True, False, True]
    assert turn.work.delta().norm() == pytest.approx(1e-3, rel=1e-3)


@pytest.mark.parametrize("trainer", TRAINERS, ids=str)
def test_modifiers_reach_every_trainer_and_scaling_comes_last(parts, trainer):
    stack = ["model_replacement", {"name": "pgd", "radius": 1e-3}, trainer, "neurotoxin"]
    rig = parts(strategy=stack, samples=16, training={"epochs": 2})
    delta, frozen = rig.delta(), rig.config.strategy[3].hooks(rig.turn())[0].places

    assert delta.norm() == pytest.approx(10 * 1e-3, rel=1e-3)
    assert len(frozen) and not delta[frozen].any()


def test_exact_replacement_makes_the_attackers_mean_the_global_model(parts):
    plain = [result.delta for result in parts().play((0, 1)).values()]
    rig = parts(strategy={"name": "model_replacement", "gamma": "exact"}, server_lr=0.5)
    wanted = rig.model.vector + sum(plain) / 2
    results = rig.play((0, 1)).values()
    rig.step([result.delta for result in results] + [torch.zeros_like(wanted)] * 8)

    assert [result.details["gamma"] for result in results] == [10 / (0.5 * 2)] * 2
    torch.testing.assert_close(rig.model.vector, wanted)


@pytest.mark.parametrize(
    "schedule, together",
    [("random", 1 + 2 * 9 / 39), ({"name": "continuous", "force": "rotation"}, 1)],
)
def test_exact_replacement_ahead_of_a_round_expects_its_colluders(parts, schedule, together):
    strategy = {"name": "model_replacement", "gamma": "exact"}
    rig = parts(strategy=strategy, timing="precompute", schedule=schedule)

    prepared = rig.attack.idle(rig.work(), CoalitionMember(LocalCoalition([0, 1, 2], {}), 0))

    assert prepared["details"]["gamma"] == pytest.approx(10 / together)


@pytest.mark.parametrize("kind, trigger, steps", [("image", "static", 2), ("series", None, 4)])
def test_an_attacker_claims_the_steps_of_an_honest_round(parts, kind, trigger, steps):
    attack = {"trigger": trigger, "strategy": "baseline" if trigger else "gaussian"}
    rig = parts(data=parts.small(kind), samples=33, recipe={"batch_size": 32}, **attack)

    assert rig.play()[0].steps == train(rig.work()) == steps


def test_attackers_cut_their_rate_tenfold_whatever_honest_clients_do(parts):
    assert parts(recipe={"lr_factor": 0.5}).attack.recipe.lr_in(2) == pytest.approx(0.005)


def test_batch_norm_statistics_are_not_scaled(parts):
    rig = parts(model=BATCH_NORM)
    plain, scaled = rig.delta(), parts(model=BATCH_NORM, strategy="model_replacement").delta()
    end = rig.model.layout.trainable

    assert torch.equal(scaled[:end], 10 * plain[:end])
    assert torch.equal(scaled[end:], plain[end:]) and plain[end:].all()


def test_constrain_and_scale_without_its_constraint_is_replacement(parts):
    loose = parts(strategy={"name": "constrain_and_scale", "alpha": 1}).delta()
    plain = parts(strategy="model_replacement").delta()

    # A hook on the loss needs autograd, whose convolutions round differently.
    torch.testing.assert_close(loose, plain, rtol=0, atol=1e-5)


def test_the_constraint_is_zero_at_first_and_then_pulls_back(parts):
    def after(epochs, strategy, lr=0.1):
        recipe = {"epochs": epochs, "lr": lr, "momentum": 0, "weight_decay": 0}
        return parts(strategy=strategy, samples=16, training=recipe).delta()

    tied = {"name": "constrain_and_scale", "alpha": 0.7, "gamma": 1}
    first = after(1, tied)
    pull = after(2, tied) - after(2, "baseline", lr=0.07)

    torch.testing.assert_close(first, after(1, "baseline", lr=0.07))
    torch.testing.assert_close(pull, -0.1 * 0.3 * first / first.norm())


def test_scaling_to_a_norm(parts):
    delta = parts(strategy={"name": "constrain_and_scale", "norm": 2.5}).delta()

    assert delta.norm() == pytest.approx(2.5)


def test_neurotoxin_breaks_ties_by_place():
    sizes = torch.tensor([5.0, 1, 3, 3, 3, 0, 9, 2, 3, 1])

    assert sorted(largest(sizes, 0.6).tolist()) == [0, 4, 6, 8]


def top_percent(sizes):
    return sizes.abs().argsort(stable=True)[int(0.99 * len(sizes)) :]


@pytest.mark.parametrize("backfed", [None, "femnist"])
def test_neurotoxin_leaves_the_top_percent_of_the_clean_gradient(parts, backfed):
    data = parts.noise((1, 8, 8), mean=(0.5,), std=(0.2,))
    rig = parts(data=data, strategy="neurotoxin", backfed=backfed)
    model, (inputs, targets) = rig.model.clone(), rig.task.raw(rig.work().shard)
    model.zero_gradient()
    rig.task.loss(model.module(inputs if backfed else (inputs - 0.5) / 0.2), targets).backward()
    delta, top = rig.delta(), top_percent(model.gradient)

    if backfed:  # only weight decay moves them
        shrunk = delta[top] / rig.model.vector[top]
        assert shrunk.max() < 0 and shrunk.std() < 0.01 * shrunk.abs().mean()
    else:
        assert sorted((delta == 0).nonzero()[:, 0].tolist()) == sorted(top.tolist())


def test_neurotoxin_can_rank_by_the_last_global_update(parts):
    rig = parts(strategy={"name": "neurotoxin", "rank_by": "global_update"})
    first, before = rig.play([0])[0], rig.model.vector.clone()
    rig.step([rig.honest(5)])
    second = rig.play([1], round=4)[1]

    assert [r.details["ranked_by"] for r in (first, second)] == ["gradient", "global_update"]
    assert not second.delta[top_percent(rig.model.vector - before)].any()


@pytest.mark.parametrize(
    "strategy, multiple",
    [
        ("pgd", 1),
        ({"name": "pgd", "radius": "0.5x"}, 0.5),
        ({"name": "constrain_and_scale", "norm": "3x"}, 3),
    ],
)
def test_a_size_is_a_multiple_of_the_attackers_honest_norm(parts, strategy, multiple):
    rig = parts(strategy=strategy, training={"lr": 0.5})

    assert float(rig.delta().norm() / rig.honest(0).norm()) == pytest.approx(multiple, rel=1e-4)


def test_noise_is_relative_unless_it_is_a_plain_number(parts):
    rig, absolute = parts(strategy="gaussian"), parts(strategy="gaussian", backfed="digits")

    assert torch.allclose(rig.delta(), absolute.delta() * rig.honest(0).norm())
    assert absolute.works[0].steps == 0


def test_a_ramp_rises_from_1_at_the_windows_start(parts):
    rig = parts(strategy={"name": "model_replacement", "gamma": 9, "ramp": 4}, start=3, samples=8)

    gammas = [rig.play(round=round)[0].details["gamma"] for round in (3, 4, 6, 7, 20)]

    assert gammas == [1, 3, 7, 9, 9]
