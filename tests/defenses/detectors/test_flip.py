import pytest
import torch

from fedsiege.core.errors import Cancelled, Diverged, InputError
from fedsiege.core.packing import pack, unpack
from fedsiege.core.recipe import Recipe
from fedsiege.core.task import ABSTAIN, Batch
from fedsiege.core.training import Hook, train
from fedsiege.defenses.local._inversion import invert, mask_size, stamp
from fedsiege.defenses.local.flip import Flip

QUICK = {"survey_steps": 8, "steps": 8}


def patched(inputs):
    inputs = inputs.clone()
    inputs[..., 3:5, 0] = 1
    return inputs


class Poison(Hook):
    def batch(self, loop, batch):
        inputs, targets = batch
        return Batch(
            torch.cat([inputs, patched(inputs[:8])]), torch.cat([targets, 0 * targets[:8]])
        )


@pytest.fixture(scope="module")
def backdoored(digits):
    work = digits.work(digits.data.train, Recipe(epochs=5, batch_size=64))
    train(work, [Poison()])
    return work.model


def others(digits):
    inputs, targets = digits.task.raw(digits.data.test)
    return inputs[targets != 0]


def success(digits, model):
    return (digits.task.predict(model.module, patched(others(digits))) == 0).float().mean()


def harden(digits, stage, hooks=(), **given):
    work = digits.work(**given)
    train(work, [stage.client_hook(work), *hooks])
    return work


def test_inversion_finds_the_planted_patch(digits, backdoored, normal):
    def smallest(model):
        return invert(model.module.eval(), others(digits)[:30], 0, normal(2, 8, 8).sigmoid(), 300)

    trigger = smallest(backdoored)

    answers = digits.task.predict(backdoored.module, stamp(trigger, others(digits)))
    assert (answers == 0).float().mean() > 0.7
    assert mask_size(trigger) < 2
    assert trigger[0, 3:5, 0].sum() > mask_size(trigger) / 2
    assert mask_size(smallest(digits.work().model)) > 2 * mask_size(trigger)


def test_inversion_can_fail(normal):
    def stubborn(inputs):
        return inputs.flatten(1)[:, :2] + torch.tensor([10, 0])

    assert invert(stubborn, torch.zeros(3, 1, 2, 2), 1, normal(2, 2, 2).sigmoid(), 20) is None


def test_hardening_weakens_a_backdoor_more_than_the_same_plain_steps(digits, backdoored):
    given = {"shard": digits.data.train[:100], "start": backdoored.vector.clone()}
    stage = Flip(survey_steps=300, epochs=1, lr=0.01)
    plain = digits.work(**given)
    train(plain, recipe=stage.client_hook(plain).revise(Recipe()))

    hardened = harden(digits, stage, **given)

    assert success(digits, hardened.model) < success(digits, plain.model) - 0.1


def test_stamped_samples_keep_their_labels(digits):
    seen = []

    class Watch(Hook):
        def batch(self, loop, batch):
            seen.append(batch)
            return batch

    shard = digits.data.train[digits.data.train.targets == 3][:20]
    harden(digits, Flip(survey_steps=40, epochs=1), [Watch()], shard=shard)

    ((inputs, targets),) = seen
    untouched = (inputs[:, None] == digits.task.raw(shard).inputs).flatten(2).all(dim=2)
    assert untouched.sum() == 2
    assert targets.tolist() == [3] * 20


def test_the_survey_carries_over_and_then_pairs_are_inverted(digits):
    stage = Flip(survey_steps=20, steps=20, epochs=5)
    first = harden(digits, stage)
    assert first.state["flip"]["surveyed"] == 5

    second = harden(digits, stage, state=unpack(pack(first.state)))
    table = second.state["flip"]
    assert table["priority"].max() == 1
    torch.testing.assert_close(table["priority"], table["sizes"] / table["sizes"].max())

    third = harden(digits, stage, state=dict(second.state))
    resumed = harden(digits, stage, state=unpack(pack(second.state)))
    assert third.delta().equal(resumed.delta())
    assert any(">" in key for key in third.state["flip"]["triggers"])
    assert not third.state["flip"]["priority"].equal(table["priority"])


def test_a_pairs_priority_is_averaged_with_its_growth(digits, monkeypatch):
    monkeypatch.setattr("fedsiege.defenses.local.flip._RANDOM_PAIRS", 0)
    shard = digits.data.train[digits.data.train.targets == 3][:4]
    sizes, priority = torch.full((10, 10), 20.0), torch.zeros(10, 10)
    priority[3, 8], priority[5, 1] = 0.5, 1  # the client holds no 5
    state = {"flip": {"surveyed": 10, "sizes": sizes, "priority": priority}}

    after = harden(digits, Flip(steps=30, epochs=1), shard=shard, state=state).state["flip"]

    assert list(after["triggers"]) == ["3>8"]
    growth = mask_size(after["triggers"]["3>8"]) / 20 - 1
    assert after["priority"][3, 8] == pytest.approx((0.5 + growth) / 2)


def test_a_round_takes_at_most_a_hundred_steps_more_than_classes(digits):
    assert harden(digits, Flip(survey_steps=1, steps=1, batch_size=2)).steps == 110


def test_clients_train_plainly_before_the_start(digits):
    plain = digits.work()
    train(plain)

    assert harden(digits, Flip(start=2, **QUICK), round=1).delta().equal(plain.delta())
    assert not harden(digits, Flip(start=2, **QUICK), round=2).delta().equal(plain.delta())


def test_a_closed_round_stops_an_inversion(digits):
    calls = []

    def interrupt():
        calls.append(None)
        if len(calls) == 5:
            raise Cancelled

    work = digits.work(interrupt=interrupt)
    with pytest.raises(Cancelled):
        train(work, [Flip().client_hook(work)])
    assert work.steps == 0


def test_a_higher_threshold_raises_neither_accuracy_nor_asr(server, digits, backdoored):
    accuracy, asr, abstained = [], [], []
    for threshold in (0, 0.4, 0.9, 0.999):
        engine = server("flip", digits.start, digits.setting(), threshold=threshold).engine
        predict = engine.predictor(backdoored.vector)
        accuracy.append(digits.task.evaluate(predict, digits.data.test)["accuracy"])
        asr.append(int((predict(patched(others(digits))) == 0).sum()))
        abstained.append(int((predict(others(digits)) == ABSTAIN).sum()))

    assert accuracy == sorted(accuracy, reverse=True)
    assert asr == sorted(asr, reverse=True)
    assert abstained[0] == 0 < abstained[-1]


def test_a_diverged_model_does_not_pass_for_abstaining(server, digits):
    predict = server("flip", digits.start, digits.setting()).engine.predictor(digits.start * 1e30)

    with pytest.raises(Diverged):
        predict(others(digits))


def test_it_needs_images(server, digits):
    class Table:
        info = digits.task.info.model_copy(update={"modality": "table"})

    with pytest.raises(InputError, match="flip needs images"):
        server("flip", digits.start, digits.setting(task=Table()))


def test_start_up_warns_of_the_cost(server, digits):
    def warnings(**options):
        setting = digits.setting(typical_samples=36, recipe=Recipe(epochs=2, batch_size=16))
        return server("flip", digits.start, setting, **options).engine.warnings

    assert "4,800 steps of trigger inversion, where plain training takes 6" in warnings()[0]
    assert not warnings(**QUICK)
