"""One client's part in one round: what it is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from . import seeds
from .model import Model
from .packing import State
from .recipe import Recipe
from .task import Shard, Task
from .watch import Watch


@dataclass
class Work:
    """Everything that local training draws on. All tensors are on the model's device.

    Attributes:
        model: A scratch model, which holds `start` when the work begins.
        start: The global model as received. Never change it.
        seed: Keyed by the run's seed, the client and the round.
        extras: Named vectors that came with the model.
        state: What this client carries between rounds. Changes to it are kept only if the
            update is accepted. Its tensors arrive on the CPU.
        interrupt: Raises `Cancelled` once the round has closed. The loop calls it before each
            batch, and so must any other long computation.
        steps: Optimiser steps taken so far, by every call of the loop.
        watch: The client's clock. A loop that can end early asks it `out_of_time` after each step.
    """

    task: Task
    model: Model
    start: Tensor
    shard: Shard
    recipe: Recipe
    seed: int = 0
    round: int = 1
    client: int = 0
    extras: dict[str, Tensor] = field(default_factory=dict)
    state: State = field(default_factory=dict)
    interrupt: Callable[[], None] = lambda: None
    steps: int = 0
    watch: Watch = field(default_factory=Watch)

    def generator(self, *purpose: int | str) -> torch.Generator:
        """A stream on the CPU that no other purpose shares."""
        return seeds.generator(self.seed, *purpose)

    def reset(self) -> None:
        self.model.load(self.start)

    def delta(self) -> Tensor:
        """The model's change since `start`: parameters, then buffers."""
        return self.model.vector - self.start


@dataclass
class Result:
    """A client's update.

    Attributes:
        delta: The change of the whole vector.
        steps: The optimiser steps that the client claims, which FedNova and Scaffold rely on.
        details: Plain values for the records, which mark them as self-reported.
    """

    delta: Tensor
    steps: int = 1
    details: dict[str, float | str] = field(default_factory=dict)
