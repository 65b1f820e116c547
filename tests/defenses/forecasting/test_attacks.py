"""The attacks on forecasters, each against the property that it is built to have."""

import pytest
import torch

from fedsiege.attacks.untargeted._forecasters import Recurrent
from fedsiege.attacks.untargeted.flip import Flip
from fedsiege.attacks.untargeted.mirror import negate_state
from fedsiege.core.errors import InputError
from fedsiege.core.model import Model
from fedsiege.core.seeds import seeded
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.parts import build_parts

TRAFFIC = {"task.dataset": {"name": "synthetic_traffic", "days": 10}, "clients.population": 16}


def flipped(targets, **options):
    return Flip(**options).flipped(torch.tensor(targets)).tolist()


def test_flip_sends_the_most_extreme_half_to_the_far_end():
    assert flipped([[0], [0.25], [0.625], [1]]) == [[1], [0.25], [0.625], [0]]


def test_flip_by_the_nearest_bound_picks_mid_range_and_a_tie_goes_up():
    assert flipped([[0], [0.5], [0.625], [1]], rank="nearest") == [[0], [1], [0], [1]]


def test_flip_ranks_by_share_of_each_range_and_leaves_a_constant_output():
    targets = [[0, 100, 7], [1, 40, 7], [0.5, 0, 7], [0.75, 50, 7]]

    assert flipped(targets, share=0.25) == [[1, 0, 7], *targets[1:]]


@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_a_mirrored_model_forecasts_the_same_and_averages_to_a_constant(name):
    model = {"name": name, "hidden": 5, "layers": 2}
    parts = build_parts(load_experiment("floral-pdcch", TRAFFIC | {"task.model": model}))
    with seeded(0):
        model = Model(parts.task.build_model())
    honest, mirrored = model.vector.clone(), model.vector.clone()
    negate_state(Recurrent.of(model, mirrored))

    def forecasts(vector):
        model.load(vector)
        return parts.task.outputs(model.module, parts.data.root.inputs)

    torch.testing.assert_close(forecasts(mirrored), forecasts(honest))
    assert forecasts(honest).std(dim=0).min() > 0
    assert not forecasts((honest + mirrored) / 2).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (TRAFFIC | {"attack.strategy": "mirror", "task.model": "mlp"}, "rnn or gru or lstm"),
        (TRAFFIC | {"attack.strategy": "trapdoor", "task.model": "gru"}, "task.model to rnn"),
        (
            {"attack.strategy": "flip", "task": {"dataset": "digits", "model": "mlp"}}
            | {"task.partition": "iid", "defense": "fedavg"},
            "not a forecasting task",
        ),
    ],
)
def test_an_attack_that_does_not_fit_the_task_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build_parts(load_experiment("floral-pdcch", changes))
