"""The CPU time of a round on either engine, beside a hand-written loop and pfl-research.

    python benchmarks/plain_loop.py quickstart --systems simulated plain
    python benchmarks/plain_loop.py backfed-femnist KEY=VALUE ... --systems processes plain

Each system is a child on one thread. It is charged what it and its descendants use between the
lines of round 1 and of the last round but one, so neither its start nor its end counts. The loop
and pfl train the clients that the first system invited, on the same samples, and evaluate as
often. They write no record and no checkpoint.
"""

import argparse
import copy
import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from itertools import groupby

import psutil
import torch
from torch import Tensor, nn
from torch.nn import functional

from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.records.stored import StoredRun
from fedsiege.lab.run.parts import build_parts

ENGINES = ("simulated", "processes")
LAYERS = {
    "cnn": lambda: (
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 3, padding=1), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(512, 64), nn.ReLU(), nn.Linear(64, 10)),
    ),
    "femnist_cnn": lambda: (
        *(nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 62)),
    ),
}


class Workload:
    """An experiment's samples, normalised and stamped beforehand, and a run's invitations."""

    def __init__(self, words: list[str], run: str) -> None:
        self.experiment = load_experiment(words[0], words[1:])
        parts = build_parts(self.experiment)
        task, attack, self.shares = parts.task, parts.attack, parts.shares
        train, test = task.raw(parts.data.train), task.raw(parts.data.test)
        self.inputs, self.targets = task.normalise(train.inputs), train.targets
        self.tests = [(task.normalise(test.inputs), test.targets)]
        if trigger := attack.trigger:
            setting, self.attack_recipe, self.ratio = attack.setting, attack.recipe, attack.ratio
            stamp, goal = trigger.stamp(setting, trigger.initial(setting)), trigger.goal(setting)
            self.poison = task.normalise(stamp(train.inputs)), goal.relabel(train.targets)
            inputs, targets = (values[goal.counts(test.targets)] for values in test)
            self.tests.append((task.normalise(stamp(inputs)), goal.relabel(targets)))
        by_round = groupby(StoredRun(run).rows("updates"), lambda row: row["round"])
        self.rounds = [[(r["client"], r["malicious"]) for r in rows] for _, rows in by_round]
        self.model = nn.Sequential(*LAYERS[self.experiment.task.model.name]())

    @torch.no_grad()
    def evaluate(self, round: int) -> None:
        scores = [
            (torch.cat([self.model(x).argmax(dim=1) for x in inputs.split(512)]) == targets)
            for inputs, targets in self.tests
        ]
        print(f"round {round}", *(f"{hits.float().mean():.3f}" for hits in scores), flush=True)


def plain(work: Workload) -> None:
    model = work.model
    weights = copy.deepcopy(model.state_dict())
    for round, invited in enumerate(work.rounds, start=1):
        total = {name: torch.zeros_like(value) for name, value in weights.items()}
        for client, attacks in invited:
            model.load_state_dict(weights)
            recipe = work.attack_recipe if attacks else work.experiment.training
            optimizer = torch.optim.SGD(
                model.parameters(), recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay
            )
            share = work.shares[client]
            for epoch in range(recipe.epochs):
                optimizer.param_groups[0]["lr"] = recipe.lr_in(epoch)
                for rows in share[torch.randperm(len(share))].split(recipe.batch_size):
                    if len(rows) == 1:
                        continue
                    inputs, targets = work.inputs[rows], work.targets[rows]
                    if attacks and (count := int(work.ratio * len(rows))):
                        inputs[:count], targets[:count] = (v[rows[:count]] for v in work.poison)
                    optimizer.zero_grad()
                    functional.cross_entropy(model(inputs), targets).backward()
                    optimizer.step()
            for name, value in model.state_dict().items():
                total[name] += value
        for name, value in weights.items():
            value.lerp_(total[name] / len(invited), work.experiment.server.lr)
        model.load_state_dict(weights)
        work.evaluate(round)


def pfl(work: Workload) -> None:
    """Its FedAvg has no attacker, so give attack.fraction=0. It scores no client after round 1."""
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.callback.base import TrainingProcessCallback
    from pfl.data import FederatedDataset
    from pfl.data.dataset import Dataset
    from pfl.hyperparam import NNTrainHyperParams
    from pfl.metrics import Metrics, Weighted
    from pfl.model.pytorch import PyTorchModel

    class Evaluation(TrainingProcessCallback):
        def after_central_iteration(self, metrics, model, *, central_iteration):
            work.evaluate(central_iteration + 1)
            return False, Metrics()

    def shard(client: int) -> Dataset:
        share = work.shares[client]
        rows = share[torch.randperm(len(share))][: len(share) - (len(share) % size == 1)]
        return Dataset((work.inputs[rows], work.targets[rows]), user_id=str(client))

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(module(inputs), targets.long())

    module, recipe, rounds = work.model, work.experiment.training, len(work.rounds)
    if any(attacks for invited in work.rounds for _, attacks in invited):
        sys.exit("pfl needs attack.fraction=0")
    module.loss, module.metrics = loss, lambda inputs, targets: {"rows": Weighted(len(inputs), 1)}
    size, order = recipe.batch_size, (client for invited in work.rounds for client, _ in invited)
    local = partial(torch.optim.SGD, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    central = torch.optim.SGD(module.parameters(), work.experiment.server.lr)
    clients = FederatedDataset(shard, partial(next, order))
    FederatedAveraging().run(
        NNAlgorithmParams(rounds, rounds, len(work.rounds[0]), None),
        SimulatedBackend(clients, clients),
        PyTorchModel(module, local, central),
        NNTrainHyperParams(size, recipe.epochs, recipe.lr),
        callbacks=[Evaluation()],
        send_metrics_to_platform=False,
    )


def round_seconds(command: list[str], rounds: int) -> float:
    marks, last = [], ""
    with psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        for line in child.stdout:
            if re.match(rf"round (1|{rounds - 1})[ /]", line):
                family = [child, *child.children(recursive=True)]
                marks.append(sum(sum(process.cpu_times()[:2]) for process in family))
            last = line if line.startswith("round ") or len(marks) < 2 else last
    if child.returncode:
        sys.exit(f"{' '.join(command)} failed: {last}")
    print("   ", last.strip(), flush=True)
    return (marks[1] - marks[0]) / (rounds - 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+")
    parser.add_argument(
        "--systems", nargs="+", default=[*ENGINES, "plain"], help="An engine first."
    )
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--follow", help=argparse.SUPPRESS)
    given = parser.parse_args()
    words, systems = given.words, given.systems
    if given.follow:
        torch.manual_seed(0)
        return {"plain": plain, "pfl": pfl}[systems[0]](Workload(words, given.follow))
    os.environ["OMP_NUM_THREADS"] = "1"
    rounds, seconds = load_experiment(words[0], words[1:]).rounds, {name: [] for name in systems}
    for _ in range(given.turns):
        with tempfile.TemporaryDirectory() as out:
            for name in systems:
                command = [__file__, *words, f"--systems={name}", f"--follow={out}/{systems[0]}"]
                if name in ENGINES:
                    changes = f"engine={name}", "report=false", f"--out={out}/{name}"
                    command = ["-P", "-m", "fedsiege", "run", *words, *changes]
                seconds[name].append(round_seconds([sys.executable, *command], rounds))
    for name, own in seconds.items():
        ratios = [other / one for one, other in zip(own, seconds[systems[-1]], strict=True)]
        print(
            f"{name}: {1000 * statistics.median(own):.0f} ms a round, "
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) "
            f"times the speed of {systems[-1]}"
        )


if __name__ == "__main__":
    main()
