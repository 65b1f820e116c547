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
from fedsiege.testing._trial import Trial


def trial_of(spec, **setting):
    trial = Trial(spec)
    trial.setting = replace(trial.setting, **setting)
    trial.engine = DefensePipeline([trial.stage], trial.setting)
    return trial


@pytest.mark.parametrize(("root_epochs", "steps"), [(None, 2 * 20), (1, 7)])
def test_the_root_takes_a_typical_clients_steps_unless_told_otherwise(root_epochs, steps):
    spec = {"name": "fltrust", "root_epochs": root_epochs}
    trial = trial_of(spec, recipe=Recipe(epochs=2, batch_size=16), typical_samples=310)

    assert len(trial.setting.root) == 100
    assert trial.play().notes["fltrust"]["root_steps"] == steps


def test_fltrust_keeps_a_step_down_the_loss_and_drops_its_opposite():
    trial = trial_of("fltrust")
    task, model = trial.setting.task, trial.setting.model
    batch = task.raw(trial.setting.root)
    model.zero_gradient()
    task.loss(model.module(task.normalise(batch.inputs)), batch.targets).backward()
    rows = torch.zeros(2, trial.layout.size)
    rows[:, : trial.layout.trainable] = torch.stack([-model.gradient, model.gradient])
    start, step = trial.vector, trial.play(rows)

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
    trial = trial_of("flare")
    rows, start, width = trial.rows(), trial.vector, trial.layout.trainable
    step = trial.play(rows)
    received = torch.tensor([scores["flare.votes"] for scores in step.scores.values()])

    assert received[[3, 7]].max() < received.median()
    assert_close((step.vector - start)[:width], received.softmax(dim=0) @ rows[:, :width])


def test_flare_refuses_a_class_that_the_root_lacks():
    with pytest.raises(InputError, match="class 11 has 0"):
        trial_of({"name": "flare", "label": 11})


def test_crfl_clips_the_whole_model_to_a_growing_limit():
    trial = trial_of({"name": "crfl", "rho": 2.25, "slope": 0.1, "intercept": 2, "sigma": 0})
    norms = [float(trial.play().vector[: trial.layout.trainable].norm()) for _ in range(3)]

    assert norms == pytest.approx([2.1, 2.2, 2.25])


def test_crfls_default_limit_is_twice_the_first_model():
    trial = trial_of("crfl")
    first = float(trial.vector[: trial.layout.trainable].norm())

    assert [trial.play().notes["crfl"]["rho"] for _ in range(2)] == pytest.approx([2 * first] * 2)


def test_crfl_adds_noise_in_every_round_but_the_last():
    trial = trial_of({"name": "crfl", "sigma": 0.02}, rounds=2)
    nothing, start, width = torch.zeros(3, trial.layout.size), trial.vector, trial.layout.trainable
    first = trial.play(nothing).vector

    assert (first - start)[:width].std() == pytest.approx(0.02, rel=0.1)
    assert torch.equal(first[width:], start[width:])
    assert torch.equal(trial.play(nothing).vector, first)


def test_crfls_vote_is_plain_without_noise_and_leaves_the_model_alone():
    def predictor(sigma):
        trial = trial_of({"name": "crfl", "eval_sigma": sigma, "copies": 3}, rounds=1)
        return trial, trial.engine.predictor(trial.play().vector)

    trial, faint = predictor(1e-12)
    task, model, vector = trial.setting.task, trial.setting.model, trial.vector.clone()
    inputs = task.raw(trial.setting.root).inputs
    model.load(vector)
    plain, loud = task.predict(model.module, inputs), predictor(1.0)[1]

    assert predictor(0)[1] is None
    assert torch.equal(faint(inputs), plain)
    assert torch.equal(trial.vector, vector) and torch.equal(model.vector, vector)
    assert not torch.equal(loud(inputs), plain)
    assert torch.equal(loud(inputs)[:9], loud(inputs[:9]))
