"""All the clients' models in one call give the forecasts of one model at a time."""

import pytest
import torch
from torch import nn

from fedsiege.core.model import Model
from fedsiege.core.seeds import seeded
from fedsiege.core.task import Shard, TaskInfo
from fedsiege.core.updates import Updates
from fedsiege.defenses.context import Context, DefenseSetting
from fedsiege.defenses.filters._forecasts import forecast
from fedsiege.defenses.filters._stacked import can_stack, stacked_outputs
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task

INFO = TaskInfo(
    dataset="noise",
    kind="forecasting",
    modality="series",
    input_shape=(6, 3),
    target_shape=(2, 2),
    target_features=(0, 2),
)
FORECASTERS = [
    {"name": "mlp", "hidden": [5], "residual": True},
    {"name": "rnn", "hidden": 4},
    {"name": "rnn", "hidden": 4, "layers": 2, "span": 5, "dropout": 0.5},
    {"name": "gru", "hidden": 4, "layers": 2},
    {"name": "lstm", "hidden": 4, "layers": 2, "residual": True},
]


def round_of(options, device="cpu", module=None):
    task = build_task(INFO, MODELS.build(options))
    with seeded(0):
        model = Model(module or task.build_model(), device)
        inputs, changes = torch.randn(7, 6, 3).to(device), torch.randn(4, model.layout.size)
    vectors, expected = model.vector + changes.to(device), []
    root = Shard(inputs, torch.zeros(7, 2, 2))
    setting = DefenseSetting(
        model.layout, 4, 4, device=model.device, task=task, model=model, root=root
    )
    context = Context(setting, model.vector.clone())
    for vector in vectors:
        model.load(vector)
        expected.append(task.outputs(model.module, inputs))
    return Updates(changes.to(device)), context, vectors, torch.stack(expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("options", FORECASTERS, ids=str)
def test_one_call_equals_the_loop(options, device):
    updates, context, vectors, expected = round_of(options, device)
    model, inputs = context.setting.model, context.setting.root.inputs
    together = stacked_outputs(model, vectors, inputs)

    assert can_stack(model.module)
    tolerance = 1e-5 if device == "cpu" else 1e-2  # cuDNN may round to TF32
    torch.testing.assert_close(together, expected, rtol=tolerance, atol=tolerance)
    assert torch.equal(forecast(updates, context), together)


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3, 2)

    def forward(self, windows):
        values = self.head(windows[:, -2:])
        return values if values.sum() > 0 else -values


def test_a_model_that_cannot_be_batched_runs_one_at_a_time():
    updates, context, _, expected = round_of("mlp", module=Branching())

    assert torch.equal(forecast(updates, context), expected)
