"""A round's defense time on a CIFAR-10 ResNet-18, beside Table 15 of the BackFed paper.

    python benchmarks/defenses/resnet.py [--device cuda] [DEFENSE ...]

The model has 2.8M parameters, and ten made-up updates start in the host's memory, as a server
receives them. The paper's figures come from other hardware. DeepSight and Indicator run the model
hundreds of thousands of times, which takes hours on a small CPU: name the others there.
"""

import argparse
import statistics
import time

import torch

from fedsiege.core.model import Model
from fedsiege.core.task import Shard, TaskInfo
from fedsiege.core.updates import Updates
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task

PAPER_S = {
    "fedavg": 0.0645,
    "multi_krum": 0.236,
    "flame": 0.467,
    "alignins": 0.091,
    "multi_metrics": 1.11,
    "feddlad": 2.36,
    "indicator": 1.01,
    "deepsight": 25.2,
}
CLIENTS = 10


def cifar_setting(device: torch.device) -> DefenseSetting:
    info = TaskInfo(
        dataset="cifar10",
        kind="classification",
        modality="image",
        input_shape=(3, 32, 32),
        classes=10,
    )
    task = build_task(info, MODELS.build("resnet18"))
    model = Model(task.build_model(), device)
    root = Shard(torch.rand(100, *info.input_shape), torch.arange(100) % 10).to(device)
    return DefenseSetting(
        model.layout, CLIENTS, 100, server_lr=0.5, device=device, task=task, model=model, root=root
    )


def round_times(
    name: str, setting: DefenseSetting, start: torch.Tensor, rounds: int
) -> list[float]:
    """The median seconds before the broadcast and after the updates, without the first round."""

    def now() -> float:
        if setting.device.type == "cuda":
            torch.cuda.synchronize(setting.device)
        return time.perf_counter()

    engine, times = DefensePipeline([DEFENSES.build(name)], setting), []
    matrix = 1e-3 * torch.randn(CLIENTS, setting.layout.size)
    rows, buffers = matrix.tensor_split([setting.layout.trainable], dim=1)
    for number in range(1, rounds + 2):
        opened = now()
        engine.broadcast(number, start)
        sent = now()
        engine.step(Updates(rows, buffers=buffers, device=setting.device))
        times.append((sent - opened, now() - sent))
    return [statistics.median(phase) for phase in zip(*times[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("defenses", nargs="*", metavar="DEFENSE", default=list(PAPER_S))
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    torch.manual_seed(0)
    setting = cifar_setting(given.device)
    assert setting.model
    start = setting.model.vector.clone()

    print(f"K = {CLIENTS}, D = {setting.layout.trainable:,}, {given.device}\n")
    print("| Defense | Before the broadcast | After the updates | BackFed's paper |")
    print("|---|---:|---:|---:|")
    for name in given.defenses:
        before, after = round_times(name, setting, start, given.rounds)
        print(f"| `{name}` | {before:.3f} | {after:.3f} | {PAPER_S.get(name, '')} |", flush=True)


if __name__ == "__main__":
    main()
