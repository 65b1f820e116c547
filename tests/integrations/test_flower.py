"""The strategy inside Flower's own round loop, with a real ClientApp."""

import os

import pytest
import torch

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
pytest.importorskip("flwr")

from flwr.app import (
    Array,
    ArrayRecord,
    Context,
    Error,
    Message,
    MetricRecord,
    RecordDict,
)
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg, FedMedian, MultiKrum
from flwr.supercore.task_identity import TaskIdentity

from fedsiege.core.updates import Verdict
from fedsiege.defenses.base import Defense
from fedsiege.integrations.flower import FlowerStrategy
from fedsiege.integrations.pipeline import Pipeline

NODES = [2**63 + node for node in range(7)]  # Flower's ids fill 64 bits
ATTACKER = NODES[2]


class Grid:
    """Hands each message to the app in this process, in place of Flower's transport."""

    def __init__(self, spoil=lambda content: content):
        self.app, self.spoil, self.invited = ClientApp(), spoil, []
        self.app.train()(self.train)
        TaskIdentity.run_id = TaskIdentity.task_id = TaskIdentity.node_id = 1

    def train(self, message, context):
        self.invited.append(context.node_id)
        random = torch.Generator().manual_seed(context.node_id % 100)
        weight = message.content["arrays"].to_torch_state_dict()["weight"]
        step = torch.randn(6, generator=random) * (100 if context.node_id == ATTACKER else 1)
        metrics = MetricRecord({"num-examples": 10, "loss": 2.0})
        content = RecordDict({"arrays": ArrayRecord({"weight": weight + step}), "metrics": metrics})
        return Message(
            self.spoil(content) if context.node_id == ATTACKER else content, reply_to=message
        )

    def get_node_ids(self):
        return NODES

    def send_and_receive(self, messages, timeout=None):
        return [
            self.app(sent, Context(1, sent.metadata.dst_node_id, {}, RecordDict(), {}))
            for sent in messages
        ]


def run(strategy, grid):
    result = strategy.start(grid, ArrayRecord({"weight": torch.ones(6)}), num_rounds=2)
    return result.arrays.to_torch_state_dict()["weight"], result.train_metrics_clientapp[2]


def defended(defense):
    return FlowerStrategy(Pipeline(defense), fraction_evaluate=0)


@pytest.mark.parametrize(
    ("defense", "theirs", "options"),
    [
        ("fedavg_weighted", FedAvg, {}),
        ("median", FedMedian, {}),
        ("multi_krum", MultiKrum, {"num_malicious_nodes": 2, "num_nodes_to_select": 3}),
    ],
)
def test_it_gives_the_same_model_as_flowers_own_strategy(defense, theirs, options):
    expected, _ = run(theirs(fraction_evaluate=0, **options), Grid())
    found, metrics = run(defended(defense), Grid())

    torch.testing.assert_close(found, expected)
    assert metrics["loss"] == pytest.approx(2)


def test_verdicts_name_the_nodes():
    strategy = defended({"name": "dnc", "f": 1})
    _, metrics = run(strategy, Grid())

    assert [n for n, v in strategy.verdicts[2].items() if v.outcome == "filtered"] == [ATTACKER]
    assert (metrics["fedsiege-accepted"], metrics["fedsiege-filtered"]) == (6, 1)


def with_arrays(**arrays):
    return lambda content: RecordDict(
        {"arrays": ArrayRecord(arrays), "metrics": content["metrics"]}
    )


@pytest.mark.parametrize(
    "spoil",
    [
        with_arrays(weight=torch.full((6,), torch.nan)),
        with_arrays(other=torch.ones(2)),
        with_arrays(weight=Array("float32", (6,), "numpy.ndarray", b"garbage")),
        lambda content: RecordDict({"arrays": content["arrays"]}),
        lambda content: RecordDict(),
        lambda content: Error(0, "out of memory"),
    ],
)
def test_a_malformed_reply_does_not_end_the_run(spoil):
    weight, metrics = run(defended("fedavg"), Grid(spoil))

    assert metrics["fedsiege-accepted"] == 6 and weight.abs().max() < 10


def test_a_banned_node_is_not_invited_again():
    class Doorman(Defense):
        def screen(self, updates, context):
            long = updates.norms > 50
            context.bans.update(updates.select(long).ids)
            return Verdict(~long)

    grid = Grid()
    run(defended(Doorman()), grid)

    assert grid.invited.count(ATTACKER) == 1 and grid.invited.count(NODES[0]) == 2
