"""A Flower app under attack, with and without a defense: `python examples/flower_app.py`.

It needs the extra `flower`. The apps are ordinary ones, and `flwr run` takes them as they are.
Run as a script, Flower's round loop hands its messages to the client app in this process.
"""

import os

os.environ.setdefault("FLWR_TELEMETRY_ENABLED", "0")

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from sklearn.datasets import load_digits

from fedsiege import FlowerAttacker, FlowerStrategy, Pipeline

NODES = 10
IMAGES, LABELS = map(torch.tensor, load_digits(return_X_y=True))
IMAGES, TEST = IMAGES.float() / 16, slice(1500, None)

attacker = FlowerAttacker(
    ["sign_flip", {"name": "model_replacement", "gamma": 5}],
    attacks=lambda context: context.node_config["partition-id"] < 2,
)
client = ClientApp(mods=[attacker])
server = ServerApp()


@client.train()
def train(message, context):
    model = torch.nn.Linear(64, 10)
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    own = torch.arange(context.node_config["partition-id"], TEST.start, NODES)
    for rows in own.split(16):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(IMAGES[rows]), LABELS[rows]).backward()
        optimizer.step()
    arrays, metrics = ArrayRecord(model.state_dict()), MetricRecord({"num-examples": len(own)})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


@server.main()
def main(grid, context):
    for defense in ("fedavg", "multi_krum"):
        torch.manual_seed(0)
        model = torch.nn.Linear(64, 10)
        strategy = FlowerStrategy(Pipeline(defense, model=model), fraction_evaluate=0)
        result = strategy.start(grid, ArrayRecord(model.state_dict()), num_rounds=10)
        model.load_state_dict(result.arrays.to_torch_state_dict())
        accuracy = (model(IMAGES[TEST]).argmax(dim=1) == LABELS[TEST]).float().mean()
        print(f"{defense}: accuracy {accuracy:.2f}")


class LocalGrid:
    def __init__(self):
        self.nodes = {
            node: Context(1, node, {"partition-id": node - 1}, RecordDict(), {})
            for node in range(1, NODES + 1)
        }

    def get_node_ids(self):
        return list(self.nodes)

    def send_and_receive(self, messages, timeout=None):
        return [client(sent, self.nodes[sent.metadata.dst_node_id]) for sent in messages]


if __name__ == "__main__":
    from flwr.supercore.task_identity import TaskIdentity

    TaskIdentity.run_id = TaskIdentity.task_id = TaskIdentity.node_id = 1
    main(LocalGrid(), None)
