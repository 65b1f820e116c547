"""Labels, mixing, the attacker's recipe and data, and what counts as a success."""

import math
from dataclasses import replace

import pytest
import torch
from pydantic import ValidationError

from fedsiege.attacks import attack
from fedsiege.attacks.goals import ClassGoal
from fedsiege.attacks.poisoning import Backdoor, multi_task
from fedsiege.core.errors import InputError
from fedsiege.core.shares import share_of
from fedsiege.core.task import Batch, Shard
from fedsiege.core.training import Hook

LABELS = torch.tensor([0, 1, 2, 3, 1, 2])


def numbered(parts, count, **info):
    """Black images whose first pixel is their number."""
    data = parts.noise((1, 8, 8), count=count, **info)
    inputs = torch.zeros(count, 1, 8, 8, dtype=torch.uint8)
    inputs[:, 0, 0, 0] = torch.arange(count)
    shard = Shard(inputs, data.train.targets)
    return replace(data, train=shard, test=shard)


def seen_in_training(rig):
    """Each step's epoch, learning rate, sample numbers, triggered flags and labels."""
    steps, turn = [], rig.turn()

    class Spy(Hook):
        def batch(self, loop, batch):
            ids = (batch.inputs[:, 0, 0, 0] * 255).round().long()
            steps.append((loop.epoch, loop.lr, ids, batch.inputs[:, 0, 7, 7] == 1, batch.targets))
            return batch

    turn.backdoor = Backdoor(rig.stamp(), rig.trigger.goal(rig.setting))
    turn.train([Spy()])
    return steps


@pytest.mark.parametrize(
    "goal, labels, counted",
    [
        (ClassGoal(4, 2), [2, 2, 2, 2, 2, 2], [1, 1, 0, 1, 1, 0]),
        (ClassGoal(4, None), [1, 2, 3, 0, 2, 3], [1, 1, 1, 1, 1, 1]),
        (ClassGoal(4, 3, source=1), [0, 3, 2, 3, 3, 2], [0, 1, 0, 0, 1, 0]),
    ],
)
def test_label_modes(goal, labels, counted):
    inputs, targets = Backdoor(lambda x: x + 1, goal).poison(Batch(torch.zeros(6), LABELS))

    assert targets.tolist() == labels and goal.counts(LABELS).tolist() == counted
    assert inputs.tolist() == (counted if goal.source else [1] * 6)


def test_random_labels_are_one_pair_for_the_whole_run(parts):
    rig = parts(labels="random")
    goals = {
        seed: {
            rig.trigger.goal(
                replace(rig.setting, scene=rig.scene.model_copy(update={"seed": seed}))
            )
            for _ in range(2)
        }
        for seed in range(20)
    }

    assert all(len(found) == 1 for found in goals.values())
    assert all(goal.source != goal.target for (goal,) in goals.values())
    assert len(set().union(*goals.values())) > 10


def test_an_excerpt_without_the_published_target_uses_class_zero(parts):
    rig = parts(data=parts.noise((1, 8, 8), classes=2, dataset="tiny_imagenet"))

    assert rig.trigger.goal(rig.setting).target == 0


def test_online_poisons_20_of_64_and_3_of_10(parts):
    rig = parts(data=numbered(parts, 74), samples=74, recipe={"batch_size": 64}, target=4)
    steps = seen_in_training(rig)

    for (*_, ids, triggered, labels), (size, count) in zip(
        steps, [(64, 20), (10, 3)] * 6, strict=True
    ):
        assert triggered.tolist() == [True] * count + [False] * (size - count)
        assert torch.equal(labels, torch.where(triggered, 4, ids % 10))
    assert share_of(0.29, 100) == 29


def test_offline_keeps_the_same_samples_poisoned(parts):
    rig = parts(data=numbered(parts, 64), samples=64, mixing="offline", target=4)
    by_epoch = [set() for _ in range(6)]

    for epoch, _, ids, triggered, labels in seen_in_training(rig):
        by_epoch[epoch] |= set(ids[triggered].tolist())
        assert torch.equal(labels, torch.where(triggered, 4, ids % 10))
    assert len(by_epoch[0]) == 20 and all(found == by_epoch[0] for found in by_epoch)


def test_multi_task_weighs_a_poisoned_copy_against_the_batch():
    backdoor = Backdoor(lambda x: x + 10, ClassGoal(4, 0))
    objective = multi_task(lambda loop, batch: batch.inputs.mean(), backdoor, 0.25)

    assert objective(None, Batch(torch.ones(6), LABELS)) == 0.25 * 11 + 0.75 * 1


def test_the_attackers_rate_is_cut_after_epochs_two_and_four(parts):
    rates = [step[1] for step in seen_in_training(parts(samples=16))]

    assert rates == pytest.approx([0.05, 0.05, 0.005, 0.005, 0.0005, 0.0005])


def test_the_config_outranks_a_methods_own_settings(parts):
    assert parts(strategy="pgd").attack.ratio == 0.625
    assert parts(strategy="pgd", ratio=0.5).attack.ratio == 0.5
    assert parts(strategy="cerberus", training={"milestones": [3]}).attack.recipe.milestones == (3,)


def test_shared_data_is_one_sample_for_every_attacker(parts):
    rig = parts(attack_data="shared", shared_batches=5, training={"epochs": 1})
    rig.play((0, 1))

    assert len(rig.setting.assets["shared"]["inputs"]) == 5 * 16
    assert [work.steps for work in rig.works.values()] == [5, 5]  # their own shards make two


@pytest.mark.parametrize("mixing", ["online", "offline", "multi_task"])
@pytest.mark.parametrize("stored", [torch.uint8, torch.float32])
def test_stored_data_is_never_changed(parts, mixing, stored):
    data = parts.noise((1, 8, 8))
    inputs = data.train.inputs.to(stored) if stored == torch.uint8 else data.train.inputs / 255
    data = replace(data, train=replace(data.train, inputs=inputs))
    before = inputs.clone(), data.train.targets.clone()

    assert parts(data=data, mixing=mixing, samples=16).delta().any()
    assert torch.equal(inputs, before[0]) and torch.equal(data.train.targets, before[1])


@pytest.mark.parametrize("trigger", ["static", "cerp"])
@pytest.mark.parametrize(
    "strategy",
    ["baseline", "neurotoxin", "chameleon", "cerberus", "three_d_fed"]
    + [{"name": "anticipate", "horizon": 1}, {"name": "layerwise", "max_epochs": 1}],
    ids=str,
)
def test_the_trigger_is_stamped_before_normalisation(parts, trigger, strategy):
    data = numbered(parts, 8, mean=(0.5,), std=(0.1,))
    rig = parts(
        data=data, trigger=trigger, strategy=strategy, schedule="continuous", training={"epochs": 1}
    )
    fed = []
    rig.model.module.register_forward_pre_hook(lambda _, x: fed.append(x[0][:, 0, 7].detach()))
    rig.play()
    rig.measure()
    bottom_rows = torch.cat(fed)

    # Black is -5 and white 5. Stamped afterwards, white would be 1; not normalised, black 0.
    assert (bottom_rows[:, 0] == -5).all()
    assert set(bottom_rows[:, 7].round().tolist()) == {-5, 5}


@pytest.mark.parametrize("labels", ["all2one", "one2one", "random"])
def test_asr_is_1_for_a_constant_model_and_0_for_a_perfect_one(parts, labels):
    rig = parts(data=numbered(parts, 100), labels=labels)
    target = rig.trigger.goal(rig.setting).target

    # Counting the target class's own samples would give the perfect model 0.1.
    assert rig.measure(lambda x: (x[:, 0, 0, 0] * 255).round().long() % 10)["asr"] == 0
    assert rig.measure(lambda x: torch.full((len(x),), target))["asr"] == 1


def test_the_probability_of_the_attackers_label_goes_with_the_same_asr(parts):
    rig = parts(model={"name": "mlp", "hidden": (4,)}, target=3)
    rig.model.vector.zero_()
    rig.model.vector[rig.model.layout.head[1].span][3] = math.log(3)

    found = rig.attack.measure(None, rig.data.test, rig.recall, rig.model.module)

    assert found == pytest.approx({"asr": 1, "asr_probability": 3 / (3 + 9)})


@pytest.mark.parametrize("limit, stampings", [(attack.KEPT_BYTES, 1), (1000, 2)])
def test_a_fixed_trigger_is_stamped_once_if_that_fits(parts, monkeypatch, limit, stampings):
    rig, made = parts(), []
    stamp = type(rig.trigger).stamp
    monkeypatch.setattr(attack, "KEPT_BYTES", limit)
    monkeypatch.setattr(type(rig.trigger), "stamp", lambda *given: made.append(1) or stamp(*given))

    def spoiling(inputs):
        said = (inputs[:, 0, -1, -1] != 1).long()
        inputs.zero_()
        return said

    assert [rig.measure(spoiling)["asr"] for _ in range(2)] == [1, 1]
    assert len(made) == stampings


def test_asr_is_undefined_with_no_sample_to_count(parts):
    data = numbered(parts, 100)
    rig = parts(data=replace(data, test=data.test[::10]))

    assert rig.measure() == {"asr": None}
    assert rig.attack.examples(rig.data.test, rig.recall, 8) is None


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"strategy": ["chameleon", "anticipate"]}, "cannot be stacked"),
        ({"strategy": ["pgd", "pgd"]}, "listed twice"),
        ({"strategy": ["alie", "neurotoxin"]}, "does not train its update"),
        ({"strategy": {"name": "pgd", "norm": "linf", "radius": None}}, "no radius is published"),
        ({"strategy": "chameleon", "labels": "all2all"}, "no single target"),
        ({"strategy": "three_d_fed"}, "consecutive rounds"),
        ({"strategy": ["cerberus", "label_flip"]}, "has no trigger"),
        ({"trigger": None}, "has no trigger"),
        ({"target": 10}, "from 0 to 9"),
        ({"labels": "one2one", "source": 3, "target": 3}, "no label would change"),
        ({"ratio": 0.01}, "nothing would be poisoned"),
        ({"start": 5, "stop": 4}, "no round is attacked"),
        ({"training": {"epoch": 3}}, "Did you mean 'epochs'"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_round(parts, settings, message):
    with pytest.raises((InputError, ValidationError), match=message):
        parts(**settings)
