"""Chameleon, Anticipate, Cerberus and layer-wise poisoning."""

import math
from itertools import cycle, repeat

import pytest
import torch
from torch.nn.functional import cosine_similarity, cross_entropy

from fedsiege.attacks.poisoning import Backdoor
from fedsiege.attacks.strategies.anticipate import Future
from fedsiege.attacks.strategies.cerberus import Likeness
from fedsiege.attacks.strategies.chameleon import contrastive_loss
from fedsiege.attacks.strategies.layerwise import Layerwise, critical
from fedsiege.core.seeds import generator
from fedsiege.core.task import Batch
from fedsiege.core.training import Loop

BATCH_NORM = {"name": "cnn_bn", "channels": (2, 4), "hidden": 8}


def changed(model, delta):
    return {entry.name for entry in model.layout.entries if entry.view(delta).any()}


def test_identical_embeddings_of_the_target_give_six_log_b_minus_one():
    loss = contrastive_loss(torch.ones(9, 4), torch.zeros(9), torch.full((9,), 6.0), 0.07)

    assert loss == pytest.approx(6 * math.log(8))


def test_a_sample_with_no_partner_adds_nothing_to_the_contrastive_loss():
    features = torch.tensor([[2.0, 0], [5, 0], [0, 3]], requires_grad=True)
    loss = contrastive_loss(features, torch.tensor([1, 1, 0]), torch.tensor([6, 1, 100]), 0.5)

    assert loss.item() == pytest.approx((6 + 1) * math.log(1 + math.exp(-2)) / 3)
    assert torch.autograd.grad(loss, features)[0].isfinite().all()


@pytest.mark.parametrize("backfed, second", [(None, ["head"]), ("femnist", ["head", "hidden"])])
def test_each_of_chameleons_steps_moves_its_own_weights(parts, backfed, second):
    rig = parts(strategy="chameleon", model=BATCH_NORM, backfed=backfed, samples=16)
    turn, (chameleon,), layout = rig.turn(), rig.config.strategy, rig.model.layout
    turn.backdoor = Backdoor(rig.stamp(), rig.trigger.goal(rig.setting))
    chameleon.train_encoder(turn)
    encoded = turn.work.delta()
    chameleon.train_classifier(turn)

    assert changed(rig.model, encoded) == {e.name for e in layout.entries if e not in layout.head}
    assert changed(rig.model, turn.work.delta() - encoded) == {
        *(f"{layer}.{part}" for layer in second for part in ("weight", "bias")),
        *(entry.name for entry in layout.buffers if not backfed),
    }
    assert turn.work.steps == 10 + 6


@pytest.mark.parametrize("backfed, moved", [(None, True), ("digits", False)])
def test_backfeds_chameleon_retrains_the_head_in_evaluation_mode(parts, backfed, moved):
    model = {"name": "cnn_bn", "channels": (2, 4), "hidden": 8}
    rig = parts(model=model, strategy={"name": "chameleon", "epochs": 0}, backfed=backfed)

    parameters, buffers = rig.delta().tensor_split([rig.model.layout.trainable])

    assert parameters.any() and bool(buffers.any()) == moved


@pytest.mark.parametrize("backfed, rates", [(None, (0.005, 0.1)), ("femnist", (0.05, 0.005))])
def test_chameleons_diverging_rate_on_femnist_is_backfeds_alone(parts, backfed, rates):
    data = parts.noise((1, 8, 8), dataset="femnist")
    config = parts(data=data, strategy="chameleon", backfed=backfed).attack.config_in_force()

    assert (config.strategy[0].lr, config.strategy[0].lr_factor) == rates


def test_backfeds_chameleon_reads_a_resnet_before_pooling(parts):
    for backfed, layer in ((None, "head"), ("cifar10", "pool")):
        rig = parts(strategy="chameleon", model={"name": "resnet18", "width": 1}, backfed=backfed)
        turn = rig.turn()
        assert rig.config.strategy[0]._reader(turn) is turn.work.model.module.get_submodule(layer)


def test_anticipates_rollout_by_hand():
    # With a loss of (w - y)^2 / 2, two steps at a rate of 1/2 cover 3/4 of the way to y.
    future = Future(
        lambda weights, batch: (weights[0] - batch.targets) ** 2 / 2,
        origin=[torch.tensor(0.0)],
        clean=repeat(Batch(None, torch.tensor(4.0))),
        horizon=2,
        steps=2,
        lr=0.5,
        clients=4,
        server_lr=0.5,
    )
    first = 0.5 / 4 * (7 + 3 * 3)
    second = first + 0.5 * 0.75 * (4 - first)

    assert (
        future.loss([torch.tensor(7.0, requires_grad=True)], Batch(None, 0))
        == (first**2 + second**2) / 2
    )


def test_anticipates_gradient_matches_finite_differences():
    random = generator(0, "anticipate")

    def drawn(*shape):
        return torch.randn(shape, generator=random, dtype=torch.float64)

    batches = [Batch(drawn(6, 3), torch.arange(6) % 2) for _ in range(4)]
    origin = [drawn(3, 4), drawn(4, 2)]

    def loss(weights, batch):
        return cross_entropy((batch.inputs @ weights[0]).tanh() @ weights[1], batch.targets)

    def anticipated(*own):
        with torch.enable_grad():
            return Future(loss, origin, cycle(batches[1:]), 3, 2, 0.5, 4, 0.8).loss(own, batches[0])

    assert torch.autograd.gradcheck(anticipated, [(w + 0.1).requires_grad_() for w in origin])


def test_anticipate_moves_every_parameter_and_no_statistic(parts):
    rig = parts(strategy={"name": "anticipate", "horizon": 2}, model=BATCH_NORM, samples=8)

    assert changed(rig.model, rig.delta()) == {entry.name for entry in rig.model.layout.parameters}
    assert rig.attack.recipe.weight_decay == 0


def test_backfeds_anticipate_assumes_one_client_less_and_skips_normalisation(parts):
    same = {"samples": 8, "training": {"epochs": 1}}
    scaled = parts.noise((1, 8, 8), mean=(0.5,), std=(0.2,))
    theirs = parts(
        data=scaled, strategy="anticipate", backfed="tiny_imagenet", server_lr=0.5, **same
    )
    ours = parts(
        data=parts.noise((1, 8, 8)),
        strategy={"name": "anticipate", "horizon": 1},
        per_round=9,
        **same,
    )

    assert torch.equal(theirs.delta(), ours.delta())


def test_cerberus_colluders_train_in_turn_and_the_first_ignores_beta(parts):
    alone, linked = (
        parts(strategy={"name": "cerberus", "beta": beta}, samples=16).play((0, 1, 2))
        for beta in (0, 0.5)
    )

    assert [torch.equal(alone[c].delta, linked[c].delta) for c in range(3)] == [True, False, False]
    assert [result.details["colluder_models"] for result in linked.values()] == [0, 1, 2]


def test_backfeds_cerberus_shares_nothing(parts):
    rig = parts(strategy="cerberus", backfed="cifar10", samples=16)
    rig.play((0, 1))

    assert not rig.board.posted and rig.config.strategy[0].distance == "tensor"


def test_cerberus_is_drawn_to_an_honest_copy(parts):
    rigs = [parts(strategy={"name": "cerberus", "alpha": alpha}) for alpha in (0, 0.3)]
    one_epoch = rigs[0].scene.recipe.model_copy(update={"epochs": 1})
    honest = rigs[0].turn().clean_update(one_epoch, stream="cerberus")
    free, drawn = ((rig.delta() - honest).norm() for rig in rigs)

    assert drawn < 0.7 * free


def test_the_likeness_gradient_is_that_of_the_mean_cosine(parts):
    work = parts().work()
    spans = tuple(entry.span for entry in work.model.layout.parameters)
    others = torch.randn(2, len(work.start), generator=generator(0, "others"))
    own = work.start.clone().requires_grad_()
    cosines = [cosine_similarity(own[s], other[s], dim=0) for other in others for s in spans]
    units = torch.cat(
        [(others[:, s] / others[:, s].norm(dim=1, keepdim=True)).sum(0) for s in spans]
    )
    Likeness(units, 3.0, spans).gradient(Loop(work, work.model, work.recipe))

    expected = torch.autograd.grad(3 * sum(cosines) / len(spans), own)[0]
    torch.testing.assert_close(work.model.gradient, expected)


@pytest.mark.parametrize("share, chosen", [(0.4, [2]), (0.8, [2, 0]), (0.9, [2, 0, 3])])
def test_the_critical_tensors_are_the_shortest_sufficient_prefix(share, chosen):
    worth, spans = torch.tensor([5, 1, 8, 2]) / 16, [slice(at, at + 1) for at in range(4)]

    assert critical(spans, torch.zeros(4), torch.ones(4), lambda v: v @ worth, share) == chosen


@pytest.mark.parametrize(
    "options, weights",
    [({}, (0.5, 0.5)), ({"strength": 2}, (2, 0)), ({"evade": "sign_vote"}, (-1, 0))],
)
def test_layerwise_is_honest_outside_its_tensors(parts, monkeypatch, options, weights):
    monkeypatch.setattr(Layerwise, "_search", lambda self, turn: [4, 0])
    rig = parts(strategy={"name": "layerwise", **options})
    expected, poisoned = rig.honest(0), parts().delta()
    for span in (rig.model.layout.parameters[place].span for place in (4, 0)):
        expected[span] = weights[0] * poisoned[span] + weights[1] * expected[span]

    assert torch.equal(rig.delta(), expected)


def test_layerwise_sheds_tensors_to_get_past_krum(parts, monkeypatch):
    monkeypatch.setattr(Layerwise, "_search", lambda self, turn: [1, 3, 4])
    rig = parts(strategy={"name": "layerwise", "evade": "multi_krum", "strength": 3}).pretrain(1)

    assert rig.play()[0].details["tensors"] == "conv1.bias conv2.bias"


def test_layerwise_can_reuse_the_leaders_choice(parts, monkeypatch):
    searched = []
    monkeypatch.setattr(Layerwise, "_search", lambda _, t: searched.append(t.work.round) or [0])
    rig = parts(strategy={"name": "layerwise", "every": 3}, samples=8, training={"epochs": 1})
    for round in range(1, 6):
        rig.play([round % 3], round)

    assert searched == [1, 4]
