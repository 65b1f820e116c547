"""What attackers can learn of honest updates without the server's help."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ..core.task import Shard
from .turn import SET_UP_SHARE, Turn


def own_honest_updates(turn: Turn, count: int) -> list[Tensor]:
    """This client's honest update, then honest runs on bootstrap resamples of its data."""
    shard, updates = turn.work.shard, [turn.honest_update]
    for draw in range(1, count):
        rows = torch.randint(len(shard), (len(shard),), generator=turn.work.generator("rows", draw))
        updates.append(turn.clean_update(shard=shard[rows], stream=f"bootstrap {draw}"))
    return updates


def stand_ins(turn: Turn, count: int) -> list[Tensor]:
    """Honest runs on the coalition's shards in turn, for a strategy with `pools_data`.

    A shard that has been used, or whose owner is invited, is resampled first: no honest client is
    another's twin. Short of time, it stops at two.
    """
    shards, work, updates = list(turn.setting.assets["shards"].items()), turn.work, []
    for draw in range(count):
        owner, held = shards[draw % len(shards)]
        shard, size = Shard(**held), len(held["inputs"])
        if draw >= len(shards) or owner in turn.coalition.members:
            shard = shard[torch.randint(size, (size,), generator=work.generator("stand-in", draw))]
        updates.append(turn.clean_update(None, shard.to(work.model.device), f"stand-in {draw}"))
        if draw and work.watch.out_of_time(2 * SET_UP_SHARE):
            break
    return updates


def finite(updates: Mapping[int, Tensor | None]) -> dict[int, Tensor]:
    """Those that arrived, and that a server would take."""
    return {k: row for k, row in updates.items() if row is not None and row.isfinite().all()}


def krum_scores(squared_distances: Tensor, tolerance: int) -> Tensor:
    """Krum as an attacker without a shadow models it. Lowest wins."""
    neighbours = max(1, len(squared_distances) - tolerance - 2)
    return squared_distances.sort(dim=1).values[:, 1 : neighbours + 1].sum(dim=1)
