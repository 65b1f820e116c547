"""The client mod inside Flower's own round loop."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
pytest.importorskip("flwr")

from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.client import NumPyClient
from flwr.clientapp import ClientApp
from flwr.common import FitIns, ndarrays_to_parameters, parameters_to_ndarrays
from flwr.compat.common.recorddict_compat import fitins_to_recorddict, recorddict_to_fitres
from flwr.serverapp.strategy import FedAvg
from flwr.supercore.task_identity import TaskIdentity

from fedsiege import FlowerAttacker, InputError

NODES = [2**63 + node for node in range(4)]
SCALED = {"name": "model_replacement", "gamma": 5}


@pytest.fixture(autouse=True)
def identity():
    TaskIdentity.run_id = TaskIdentity.task_id = TaskIdentity.node_id = 1


class Grid:
    """Every client adds 1 to each tensor, and the first one attacks."""

    def __init__(self, strategy, **options):
        mod = FlowerAttacker(strategy, attacks=lambda node: node.node_id == NODES[0], **options)
        self.app, self.sent = ClientApp(mods=[mod]), []
        self.app.train()(self.train)
        self.contexts = {node: Context(1, node, {}, RecordDict(), {}) for node in NODES}

    def train(self, message, context):
        state = message.content["arrays"].to_torch_state_dict()
        arrays = ArrayRecord({name: value + 1 for name, value in state.items()})
        metrics = MetricRecord({"num-examples": 10})
        return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)

    def get_node_ids(self):
        return NODES

    def send_and_receive(self, messages, timeout=None):
        replies = [self.app(m, self.contexts[m.metadata.dst_node_id]) for m in messages]
        hostile = (r for r in replies if r.metadata.src_node_id == NODES[0])
        self.sent += [reply.content["arrays"].to_torch_state_dict() for reply in hostile]
        return replies

    def run(self, rounds, size=3):
        start = ArrayRecord({"weight": torch.zeros(size), "norm.running_var": torch.ones(1)})
        result = FedAvg(fraction_evaluate=0).start(self, start, num_rounds=rounds)
        return result.arrays.to_torch_state_dict()


@pytest.mark.parametrize(
    ("strategy", "window", "weight"),
    [
        ("sign_flip", {}, 3 * (3 - 1) / 4),
        (SCALED, {}, 3 * (3 + 5) / 4),
        ([SCALED, "sign_flip"], {}, 3 * (3 - 5) / 4),
        ("sign_flip", {"start": 2, "stop": 2}, 1 + (3 - 1) / 4 + 1),
    ],
)
def test_it_moves_the_weights_and_leaves_statistics_honest(strategy, window, weight):
    model = Grid(strategy, **window).run(3)

    assert model["weight"].tolist() == [weight] * 3 and model["norm.running_var"] == 4


def test_noise_follows_the_seed_and_the_replys_own_norm():
    grids = [Grid({"name": "gaussian", "sigma": "0.5x"}, seed=seed) for seed in (0, 0, 1)]
    first, again, other = (grid.run(1, size=10_000)["weight"] for grid in grids)

    assert torch.allclose(first, again, atol=1e-4) and not torch.allclose(first, other, atol=1)
    assert grids[0].sent[0]["weight"].std() == pytest.approx(0.5 * 100, rel=0.05)


def test_a_node_remembers_between_rounds():
    grid = Grid({"name": "poisoned_fl", "scale": 2})
    grid.run(2)

    first, second = (sent["weight"] for sent in grid.sent)
    assert not first.any()
    assert (second - 0.75).norm() == pytest.approx(2 * 0.75 * 3**0.5)


def test_a_numpy_clients_numbered_arrays_are_named_by_the_model():
    class Client(NumPyClient):
        def fit(self, parameters, config):
            return [np.asarray(array + 1) for array in parameters], 10, {}

    module = torch.nn.BatchNorm1d(1)
    app = ClientApp(
        lambda context: Client().to_client(), mods=[FlowerAttacker("sign_flip", model=module)]
    )
    sent = FitIns(ndarrays_to_parameters([v.numpy() for v in module.state_dict().values()]), {})
    message = Message(fitins_to_recorddict(sent, True), NODES[0], "train")

    reply = app(message, Context(1, NODES[0], {}, RecordDict(), {}))

    arrays = parameters_to_ndarrays(recorddict_to_fitres(reply.content, False).parameters)
    assert [array.item() for array in arrays] == [1 - 1, 0 - 1, 0 + 1, 1 + 1, 0 + 1]


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("alie", "choose among gaussian, model_replacement, poisoned_fl, sign_flip"),
        ("constrain_and_scale", "training loop"),
        ({"name": "model_replacement", "gamma": "exact"}, "round's size"),
        ("signflip", "sign_flip"),
    ],
)
def test_a_strategy_that_needs_more_is_refused_at_once(strategy, message):
    with pytest.raises(InputError, match=message):
        FlowerAttacker(strategy)


def test_the_example_pairs_it_with_a_defense(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/flower_app.py"), run_name="__main__")

    plain, defended = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert plain < 0.5 and defended > 0.8
