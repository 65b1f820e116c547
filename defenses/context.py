"""What a defense is told: about the run, and about the round."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..core import seeds
from ..core.errors import InputError
from ..core.layout import Layout
from ..core.model import Model
from ..core.packing import State
from ..core.recipe import Recipe
from ..core.task import Shard, Task
from ..core.updates import Updates
from .staleness import Staleness


@dataclass(frozen=True)
class DefenseSetting:
    """What stays the same for a whole run. Without a server, the last fields may be absent.

    Attributes:
        invited: K0, the clients invited to a round.
        population: N, all the clients.
        rounds: The last round's number.
        server_lr: The server's step size, eta.
        recipe: How honest clients train.
        typical_samples: The median shard size.
        model: A scratch model on `device`, which a defense may load and train as it likes.
        root: Clean samples that the server holds, on `device`, disjoint from the test set.
        load_pool: Given a dataset's name and a path or None, its training images as raw inputs,
            fitted to this task's input shape, at most as many as the third argument asks for.
        not_private: Why the way that clients are drawn and admitted earns no epsilon, if so.
        asynchronous: Whether a step's updates may have been made on different models.
    """

    layout: Layout
    invited: int
    population: int
    rounds: int | None = None
    server_lr: float = 1.0
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    recipe: Recipe = field(default_factory=Recipe)
    typical_samples: int | None = None
    task: Task | None = None
    model: Model | None = None
    root: Shard | None = None
    load_pool: Callable[[str, str | None, int], Tensor] | None = None
    not_private: str | None = "nothing shows that the clients were drawn by Poisson sampling"
    asynchronous: bool = False


@dataclass
class Context:
    """One stage's view of one round. The same object serves all of its hooks in that round.

    Attributes:
        vector: The broadcast model, buffers included, on the setting's device. Never change it.
        stage: The stage's label in the pipeline, which keys its random streams.
        state: The stage's memory between rounds, which checkpoints keep. It holds what
            `core.packing` accepts. After a restore its tensors are on the CPU. Replace a tensor
            rather than write into it: that is what lets a round be undone without a copy.
        memo: Scratch space that lasts for this round.
        notes: Plain values for this round's record: effective options, whether a guarantee held.
        scores: Figures for the clients' records, by name and client id, beyond a verdict's.
        bans: Clients, by id, who are never to be invited again. They need not be in this round.
        defended: Whether any stage of the pipeline defends on the server.
        not_private: The setting's reason why no epsilon holds, or else another stage's.
        privacy: Where a stage that accounts for privacy puts `epsilon`, `delta` and `reason`.
        true_attackers: How many of the updates are hostile. Only a labelled oracle is told.
        staleness: In an asynchronous step, each client's base and weight.
    """

    setting: DefenseSetting
    vector: Tensor
    round: int = 1
    stage: str = ""
    state: State = field(default_factory=dict)
    memo: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, dict[int, float]] = field(default_factory=dict)
    bans: set[int] = field(default_factory=set)
    true_attackers: int | None = None
    defended: bool = False
    not_private: str | None = None
    privacy: dict[str, Any] | None = None
    staleness: Staleness | None = None

    @property
    def parameters(self) -> Tensor:
        """w, the trainable part of the broadcast model."""
        return self.vector[: self.setting.layout.trainable]

    def bases(self, updates: Updates) -> list[Tensor]:
        """The whole vector that each row is a change of. Their sum is the client's model."""
        if self.staleness is None:
            return [self.vector] * len(updates)
        if self.staleness.applied is not None:
            raise InputError(
                f"{self.stage} needs each client's model, but in asynchronous training the rows "
                "have been weighted for their age before they are mixed or combined. Put it before "
                "any stage that mixes, or set asynchronous=null."
            )
        return [self.staleness.bases[client].to(self.setting.device) for client in updates.ids]

    def model_gram(self, updates: Updates) -> Tensor:
        """Inner products between the clients' models."""
        bases, width = self.bases(updates), self.setting.layout.trainable
        distinct = {id(base): base[:width] for base in bases}
        if len(distinct) == 1:
            return updates.model_gram(bases[0][:width])
        own = [list(distinct).index(id(base)) for base in bases]
        along = torch.stack([updates.dot(base) for base in distinct.values()])[own]
        between = Updates(torch.stack(list(distinct.values()))).gram[own][:, own]
        return updates.gram + (along + along.T) + between

    def score(self, name: str, updates: Updates, values: Tensor) -> None:
        """Record a figure for each row's client. Mixed rows have no client, so nothing is kept."""
        if scores := updates.by_client(values.tolist()):
            self.scores[name] = scores

    def seed(self, *purpose: int | str) -> int:
        return seeds.derive(self.setting.seed, "defense", self.stage, self.round, *purpose)

    def generator(self, *purpose: int | str, device: torch.device | str = "cpu") -> torch.Generator:
        return seeds.generator(self.seed(*purpose), device=device)


class BlindContext(Context):
    """For a stage that might take the global model plus a row to be the client's model."""

    @property
    def vector(self) -> Tensor:
        raise InputError(not_for_buffers(self.stage, "reads the global model beside the updates"))

    @vector.setter
    def vector(self, vector: Tensor) -> None:
        """It is not kept."""


def not_for_buffers(stage: str, reason: str) -> str:
    return (
        f"{stage} {reason}, and has no stated meaning for updates that were made on older models. "
        "Choose another defense, or set asynchronous=null. A plugin can take each client's base "
        "from context.bases(updates), and then set knows_bases = True."
    )
