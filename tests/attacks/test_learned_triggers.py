from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from fedsiege.attacks.registry import TRIGGERS
from fedsiege.attacks.triggers import a3fl
from fedsiege.attacks.triggers._first_layer import images_only
from fedsiege.attacks.triggers._generators import Autoencoder, UNet
from fedsiege.attacks.triggers._learned import Search
from fedsiege.core.errors import Cancelled
from fedsiege.core.packing import pack
from fedsiege.core.task import Shard
from fedsiege.core.watch import Watch

SHORT = [
    {"name": "a3fl", "passes": 2},
    {"name": "cerp", "step": 50, "size": 6},
    {"name": "iba", "passes": 1},
]
each = pytest.mark.parametrize("trigger", SHORT, ids=lambda spec: spec["name"])
ONE_BATCH = {"samples": 16, "training": {"epochs": 1}}


def searched(rig, state=None, round=1):
    return rig.trigger.search(rig.turn(round=round), state or rig.trigger.initial(rig.setting))


@each
def test_leader_followers_and_evaluator_stamp_alike(parts, trigger, monkeypatch):
    rig, stamps = parts(trigger=trigger, **ONE_BATCH), []
    images = rig.task.raw(rig.data.test[:8]).inputs
    first, original = rig.stamp()(images), type(rig.trigger).training_stamp

    def noting(self, turn, state):
        stamps.append(original(self, turn, state))
        return stamps[-1]

    monkeypatch.setattr(type(rig.trigger), "training_stamp", noting)
    rig.play((0, 1, 2), round=1)
    results = rig.play((0, 1, 2), round=9)

    assert [r.details["trigger"] for r in results.values()] == ["searched", "received", "received"]
    assert all(torch.equal(stamp(images), rig.stamp()(images)) for stamp in stamps[3:])
    assert len(stamps) == 6 and not torch.equal(rig.stamp()(images), first)


@each
def test_a_follower_without_its_leader_keeps_the_last_trigger(parts, trigger):
    rig = parts(trigger=trigger, **ONE_BATCH)
    rig.play([0])
    before = dict(rig.lasting)

    assert rig.play([0, 1], 2, absent=[0])[1].details["trigger"] == "stale"
    assert rig.lasting == before


@each
def test_a_control_learns_the_trigger_and_sends_honest_updates(parts, trigger):
    attacked, control = (parts(trigger=trigger, control=on, **ONE_BATCH) for on in (False, True))
    attacked.play((0, 1))

    for client, result in control.play((0, 1)).items():
        assert torch.equal(result.delta, control.honest(client))
    assert control.lasting == attacked.lasting != {}


@pytest.mark.parametrize("allowed", [0, 1, 5, 20])
@pytest.mark.parametrize("trigger", ["a3fl", {"name": "iba", "stop_asr": None}], ids=str)
def test_a_search_stops_within_a_batch_of_being_cancelled(parts, trigger, allowed):
    rig, batches, asked = parts(trigger=trigger, samples=8, recipe={"batch_size": 4}), [], []
    rig.task.normalise = lambda inputs: batches.append(1) or inputs

    def interrupt():
        asked.append(1)
        if len(asked) > allowed:
            batches.clear()
            raise Cancelled

    with pytest.raises(Cancelled):
        rig.play(interrupt=interrupt)
    assert not batches and len(asked) == allowed + 1 and not rig.board.remembered


@pytest.mark.parametrize("trigger", ["a3fl", {"name": "iba", "stop_asr": None}], ids=str)
def test_a_search_ends_when_its_share_of_a_budget_is_spent(parts, trigger):
    rig = parts(trigger=trigger, **ONE_BATCH)

    assert rig.play(watch=Watch(recorded={"0.5": 1}))[0].details["search_passes"] == 1


@pytest.mark.parametrize("name", ["a3fl", "cerp"])
@pytest.mark.parametrize("side, first, last", [(32, 23, 27), (28, 20, 23), (64, 50, 59)])
def test_the_learned_square(parts, name, side, first, last):
    rig = parts(data=parts.noise((3, side, side), count=40), trigger=name)
    expected = torch.zeros(1, 3, side, side)
    expected[..., first : last + 1, first : last + 1] = 0.5 if name == "a3fl" else 1

    assert torch.equal(rig.stamp()(torch.zeros(1, 3, side, side)), expected)


@pytest.mark.parametrize("name", ["a3fl", "cerp"])
def test_the_square_is_searched_without_the_target_class(parts, name, monkeypatch):
    seen, loss = [], Search.loss
    monkeypatch.setattr(Search, "loss", lambda s, x, y: seen.extend(y.tolist()) or loss(s, x, y))
    rig = parts(trigger={"name": name} | ({"passes": 1} if name == "a3fl" else {}), target=3)
    searched(rig)

    labels = rig.work().shard.targets.tolist()
    assert 3 in labels and sorted(seen) == sorted(label for label in labels if label != 3)


@pytest.mark.parametrize("passes, every, copies", [(4, 1, 3), (5, 2, 2), (3, 3, 0)])
def test_a3fl_unlearns_on_schedule(parts, passes, every, copies):
    trigger = {"name": "a3fl", "passes": passes, "unlearn_every": every}
    rig = parts(trigger=trigger, **ONE_BATCH)
    turn = rig.turn()
    rig.trigger.search(turn, rig.trigger.initial(rig.setting))

    assert turn.work.steps == 5 * copies  # five epochs of one batch each


@pytest.mark.parametrize("kernel, padding", [(5, 0), ((3, 2), (1, 2))])
def test_the_quick_gradient_of_a_grey_image_is_autograds(kernel, padding):
    module = nn.Sequential(nn.Conv2d(1, 4, kernel, padding=padding), nn.ReLU(inplace=True))
    images = torch.rand(16, 1, 28, 24, requires_grad=True)
    with images_only(module, images):
        outputs = module(images)

    (quick,) = torch.autograd.grad(outputs.square().sum(), images)
    assert module[0].forward.__func__ is nn.Conv2d.forward
    assert "_Convolution" in outputs.grad_fn.next_functions[0][0].name()
    torch.testing.assert_close(quick, torch.autograd.grad(module(images).square().sum(), images)[0])


def test_a3fl_stamps_after_augmenting_and_otherwise_once_to_the_same_effect(parts):
    def found(**info):
        data = parts.noise((1, 8, 8))
        even = Shard(data.train.inputs + data.train.inputs.flip(-1), data.train.targets)
        data = replace(data, train=even, info=data.info.model_copy(update=info))
        rig = parts(data=data, trigger="a3fl", **ONE_BATCH)
        copy = rig.model.clone()
        rig.trigger._unlearn(rig.turn(), copy, rig.stamp(), 1)
        return copy.vector - rig.model.vector

    torch.testing.assert_close(found(mirror=True), found())


def test_a3fl_moves_each_pixel_one_step_against_the_gradient(parts):
    rig = parts(trigger={"name": "a3fl", "passes": 1}, **ONE_BATCH)
    moved = searched(rig)["pattern"] - 0.5

    torch.testing.assert_close(moved, -0.01 * slope(rig, 0.5).sign())
    assert moved.count_nonzero() == 4


def test_a3fl_weighs_in_the_unlearned_copy(parts):
    found = [
        searched(parts(trigger={"name": "a3fl", "passes": 8, "weight": w, "unlearn_lr": 0.5}))
        for w in (0, 100)
    ]

    assert not torch.equal(found[0]["pattern"], found[1]["pattern"])


def test_a3fl_likeness_is_the_mean_cosine_of_the_convolutions(parts):
    model = parts().model
    other = model.clone()
    other.tensors["conv1.weight"].data.neg_()
    other.tensors["conv2.weight"].data.mul_(3)

    assert a3fl.likeness(other, model.parameters) == pytest.approx((-1 + 1) / 2, abs=1e-6)


def test_backfeds_a3fl_stops_early_and_never_unlearns(parts):
    rig = parts(trigger="a3fl", backfed="cifar10", **ONE_BATCH)
    rig.model.tensors["head.bias"].data[0] = 100
    easy, hard = rig.turn(), parts(trigger="a3fl", backfed="cifar10", **ONE_BATCH).turn()
    for turn in (easy, hard):
        rig.trigger.search(turn, rig.trigger.initial(rig.setting))

    assert (easy.details["search_passes"], hard.details["search_passes"]) == (1, 100)
    assert hard.work.steps == 0


def slope(rig, colour):
    """The gradient of the loss on class 0 with respect to the corner of the first shard."""
    inputs, targets = rig.task.raw(rig.work().shard)
    pattern = torch.full((1, 8, 8), colour, requires_grad=True)
    triggered = inputs[targets != 0].clone()
    triggered[..., 6:, 6:] = pattern[..., 6:, 6:]
    loss = cross_entropy(rig.model.module(triggered), torch.zeros(len(triggered), dtype=int))
    return torch.autograd.grad(loss, pattern)[0]


def test_cerps_step_is_proportional_to_the_gradient(parts):
    rig = parts(trigger={"name": "cerp", "step": 20}, **ONE_BATCH)
    found = searched(rig, {"pattern": torch.full((1, 8, 8), 0.5)})["pattern"]

    torch.testing.assert_close(found, 0.5 - 20 * slope(rig, 0.5))
    assert (found - 0.5).abs().max() > 1e-3


@pytest.mark.parametrize("name", ["a3fl", "cerp"])
@pytest.mark.parametrize("colour", [0.0, 1.0])
def test_a_pixel_at_the_end_of_the_range_can_come_back(parts, name, colour):
    trigger = {"name": name, "size": 6} | ({"passes": 1} if name == "a3fl" else {})
    found = searched(parts(trigger=trigger), {"pattern": torch.full((1, 8, 8), colour)})

    assert (found["pattern"] != colour).any()


def test_cerps_radius_holds_across_rounds(parts):
    rig, state = parts(trigger={"name": "cerp", "step": 500, "radius": 0.1, "size": 6}), None

    for round in range(1, 5):
        state = searched(rig, state, round)
        assert 0.03 < (state["pattern"] - 1).norm() <= 0.1 + 1e-6


def test_ibas_generators_have_the_published_sizes():
    sizes = [sum(p.numel() for p in net.parameters()) for net in (UNet(3), Autoencoder(1))]

    assert sizes == [7_788_681, 288_963]


def test_ibas_colour_generator_takes_any_size_and_weighs_31_mb(parts):
    rig = parts(data=parts.noise((3, 6, 11)), trigger={"name": "iba", "passes": 1}, samples=2)
    state = searched(rig)

    assert round(len(pack(state)) / 1e6) == 31
    assert rig.trigger.stamp(rig.setting, state)(torch.rand(1, 3, 6, 11)).shape == (1, 3, 6, 11)


def test_ibas_bound_shrinks_to_its_floor():
    bound = TRIGGERS.build("iba").bound

    assert bound(0) == 0.3 and bound(100) == pytest.approx(0.110, abs=5e-4)
    assert bound(178) > bound(179) == bound(1000) == 0.05


@pytest.mark.parametrize("backfed, used", [(None, 0.3 * 0.99**100), ("femnist", 0.3)])
def test_ibas_bound_is_shared_unless_backfed_is_asked_for(parts, backfed, used):
    data = parts.noise((1, 8, 8), count=40)
    rig = parts(data=data, trigger={"name": "iba", "passes": 1}, backfed=backfed, **ONE_BATCH)
    rig.play([0], round=21)
    leader, follower = (result.details for result in rig.play([0, 1], round=121).values())
    clean = rig.task.raw(rig.data.test[:16]).inputs
    together, apart = rig.stamp()(clean), rig.stamp()(clean[:2])

    assert leader["epsilon"] == pytest.approx(0.3 * 0.99**100)
    assert follower["epsilon"] == rig.measure()["epsilon"] == pytest.approx(used)
    assert 0 < (together - clean).abs().max() <= used + 1e-6
    assert torch.allclose(together[:2], apart, atol=1e-6) == (backfed is None)
