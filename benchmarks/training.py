"""A client's training against a plain PyTorch loop, and the time that a hard partition takes.

    python benchmarks/training.py [--repeats N]

The plain loop has its tensors normalised beforehand, keeps them channels-first and does not
augment. Both loops run on one thread, turn about, and the ratio is the median over those pairs of
the plain loop's CPU time to ours.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import torch

from fedsiege.core import process
from fedsiege.core.model import Model
from fedsiege.core.recipe import Recipe
from fedsiege.core.task import Shard, TaskInfo
from fedsiege.core.training import train
from fedsiege.core.work import Work
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.prepare import Data, split
from fedsiege.tasks.task import build_task


def images(shape: tuple[int, ...], classes: int, count: int, pad: int) -> tuple[TaskInfo, Shard]:
    info = TaskInfo(
        dataset="noise",
        kind="classification",
        modality="image",
        input_shape=shape,
        classes=classes,
        mean=(0.5,) * shape[0],
        std=(0.25,) * shape[0],
        crop_padding=pad,
        mirror=pad > 0,
    )
    pixels = torch.randint(256, (count, *shape), dtype=torch.uint8)
    return info, Shard(pixels, torch.randint(classes, (count,)))


def series(count: int) -> tuple[TaskInfo, Shard]:
    info = TaskInfo(
        dataset="noise",
        kind="forecasting",
        modality="series",
        input_shape=(10, 11),
        target_shape=(1, 5),
    )
    return info, Shard(torch.rand(count, 10, 11), torch.rand(count, 1, 5))


def cpu_seconds(job: Callable[[], object]) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def compare(name: str, info: TaskInfo, shard: Shard, recipe: Recipe, repeats: int) -> None:
    task = build_task(info, TaskConfig(model=name).model)
    plain = task.build_model()
    model = Model(copy.deepcopy(plain))
    if hasattr(plain, "order"):
        plain.order = torch.nn.Identity()
    work = Work(task, model, model.vector.clone(), shard, recipe)
    inputs, start = task.normalise(task.raw(shard).inputs), copy.deepcopy(plain.state_dict())

    def ours() -> None:
        work.reset()
        train(work)

    def theirs() -> None:
        plain.load_state_dict(start)
        options = {"lr": recipe.lr, "weight_decay": recipe.weight_decay}
        if recipe.optimizer == "sgd":
            optimizer = torch.optim.SGD(plain.parameters(), momentum=recipe.momentum, **options)
        else:
            optimizer = torch.optim.Adam(plain.parameters(), **options)
        for _ in range(recipe.epochs):
            for rows in torch.randperm(len(inputs)).split(recipe.batch_size):
                optimizer.zero_grad()
                task.loss(plain(inputs[rows]), shard.targets[rows]).backward()
                optimizer.step()

    pairs = [(cpu_seconds(ours), cpu_seconds(theirs)) for _ in range(repeats + 1)][1:]
    ratios = [other / mine for mine, other in pairs]
    mine, other = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
    print(
        f"{name:12} {mine:7.1f} ms, plain {other:7.1f} ms, ratio {statistics.median(ratios):.2f} "
        f"({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    process.tune()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    adam = Recipe(optimizer="adam", lr=0.001, epochs=3, batch_size=128, weight_decay=0)
    for name in ("rnn", "gru", "lstm"):
        compare(name, *series(720), adam, repeats)
    compare("resnet18", *images((3, 32, 32), 10, 64, 4), Recipe(epochs=1, batch_size=64), repeats)
    compare("vgg11", *images((3, 64, 64), 200, 16, 8), Recipe(epochs=1, batch_size=16), repeats)

    info, shard = images((1, 1, 1), 10, 50_000, 0)
    config = TaskConfig(partition={"name": "dirichlet", "alpha": 0.01})
    seconds = cpu_seconds(lambda: split(config, Data(info, shard, shard, shard), 1000, 0))
    print(f"dirichlet, alpha 0.01, 50,000 samples among 1,000 clients: {seconds:.3f} s")


if __name__ == "__main__":
    main()
