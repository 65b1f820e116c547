"""What attackers can learn of honest updates without the server's help."""

import torch
from torch import Tensor

from .turn import Turn


def own_honest_updates(turn: Turn, count: int) -> list[Tensor]:
    """This client's honest update, then honest runs on bootstrap resamples of its data."""
    shard, updates = turn.work.shard, [turn.honest_update]
    for draw in range(1, count):
        rows = torch.randint(len(shard), (len(shard),), generator=turn.work.generator("rows", draw))
        updates.append(turn.clean_update(shard=shard[rows], stream=f"bootstrap {draw}"))
    return updates


def krum_scores(squared_distances: Tensor, tolerance: int) -> Tensor:
    """The attacker's own model of Krum, since it cannot run the server's code. Lowest wins."""
    neighbours = max(1, len(squared_distances) - tolerance - 2)
    return squared_distances.sort(dim=1).values[:, 1 : neighbours + 1].sum(dim=1)
