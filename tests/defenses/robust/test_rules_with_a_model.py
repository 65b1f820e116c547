"""FLTrust's root training, FLARE and CRFL."""

import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from fedsiege.core.errors import InputError
from fedsiege.core.recipe import Recipe
from fedsiege.defenses.aggregators.flare import discrepancies, votes
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.testing._trial import Harness


def harness_of(spec, **setting):
    harness = Harness(spec)
    harness.setting = replace(harness.setting, **setting)
    harness.pipeline = DefensePipeline(harness.stages, harness.setting)
    return harness


@pytest.mark.parametrize(("root_epochs", "steps"), [(None, 2 * 20), (1, 7)])
def test_the_root_takes_a_typical_clients_steps_unless_told_otherwise(root_epochs, steps):
    spec = {"name": "fltrust", "root_epochs": root_epochs}
    harness = harness_of(spec, recipe=Recipe(epochs=2, batch_size=16), typical_samples=310)

    assert len(harness.setting.root) == 100
    assert harness.play().notes["fltrust"]["root_steps"] == steps


def test_fltrust_keeps_a_step_down_the_loss_and_drops_its_opposite():
    harness = harness_of("fltrust")
    task, model = harness.setting.task, harness.setting.model
    batch = task.raw(harness.setting.root)
    model.zero_gradient()
    task.loss(model.module(task.normalise(batch.inputs)), batch.targets).backward()
    rows = torch.zeros(2, harness.layout.size)
    rows[:, : harness.layout.trainable] = torch.stack([-model.gradient, model.gradient])
    start, step = harness.vector, harness.play(rows)

    assert list(step.kept.values()) == [True, False]
    assert (step.vector - start).norm() == pytest.approx(step.notes["fltrust"]["root_norm"], 1e-4)


def test_a_discrepancy_by_hand():
    # Orthogonal unit features have the kernel 1 / e, and equal ones 1.
    east, north = [3.0, 0], [0, 0.5]
    found = discrepancies(torch.tensor([[east, east], [north, north], [east, north]]))

    assert found[0, 1] == pytest.approx(1 + 1 - 2 / math.e)
    assert found[0, 2] == pytest.approx(1 + 1 / math.e - 2 * (1 + 1 / math.e) / 2, abs=1e-12)


@pytest.mark.parametrize("count", [3, 6, 9])
def test_votes_add_up_and_a_distant_client_gets_none(count, normal):
    features = 1 + 0.1 * normal(count, 4, 6)
    features[1] *= -1
    received = votes(discrepancies(features))

    assert received.sum() == count * (count // 2) and received[1] == 0


def test_flare_weights_by_the_softmax_of_the_votes():
    harness = harness_of({"name": "flare", "bound": None})
    rows, start, width = harness.rows(), harness.vector, harness.layout.trainable
    step = harness.play(rows)
    received = torch.tensor([scores["flare.votes"] for scores in step.scores.values()])

    assert received[[3, 7]].max() < received.median()
    assert_close((step.vector - start)[:width], received.softmax(dim=0) @ rows[:, :width])


def test_flare_refuses_a_class_that_the_root_lacks():
    with pytest.raises(InputError, match="class 11 has 0"):
        harness_of({"name": "flare", "label": 11})


def test_crfl_clips_the_whole_model_to_a_growing_limit():
    harness = harness_of({"name": "crfl", "rho": 2.25, "slope": 0.1, "intercept": 2, "sigma": 0})
    norms = [float(harness.play().vector[: harness.layout.trainable].norm()) for _ in range(3)]

    assert norms == pytest.approx([2.1, 2.2, 2.25])


def test_crfls_default_limit_is_twice_the_first_model():
    harness = harness_of("crfl")
    first = float(harness.vector[: harness.layout.trainable].norm())

    assert [harness.play().notes["crfl"]["rho"] for _ in range(2)] == pytest.approx([2 * first] * 2)


def test_crfl_adds_noise_in_every_round_but_the_last():
    harness = harness_of({"name": "crfl", "sigma": 0.02}, rounds=2)
    nothing, start, width = (
        torch.zeros(3, harness.layout.size),
        harness.vector,
        harness.layout.trainable,
    )
    first = harness.play(nothing).vector

    assert (first - start)[:width].std() == pytest.approx(0.02, rel=0.1)
    assert torch.equal(first[width:], start[width:])
    assert torch.equal(harness.play(nothing).vector, first)


def test_crfls_vote_is_plain_without_noise_and_leaves_the_model_alone():
    def predictor(sigma):
        harness = harness_of({"name": "crfl", "eval_sigma": sigma, "copies": 3}, rounds=1)
        return harness, harness.pipeline.predictor(harness.play().vector)

    harness, faint = predictor(1e-12)
    task, model, vector = harness.setting.task, harness.setting.model, harness.vector.clone()
    inputs = task.raw(harness.setting.root).inputs
    model.load(vector)
    plain, loud = task.predict(model.module, inputs), predictor(1.0)[1]

    assert predictor(0)[1] is None
    assert torch.equal(faint(inputs), plain)
    assert torch.equal(harness.vector, vector) and torch.equal(model.vector, vector)
    assert not torch.equal(loud(inputs), plain)
    assert torch.equal(loud(inputs)[:9], loud(inputs[:9]))
