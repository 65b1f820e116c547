"""The data's own owners as clients: writers, users, stations, or the values of a client column."""

import heapq

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...core.errors import InputError
from ..base import Data, Partition
from ..registry import partition

Shares = list[NDArray[np.int64]]


@partition("natural")
class Natural(Partition):
    """One client for each writer, user or site. With more of those than clients, the largest."""

    merge: bool = Field(False, description="With more groups than clients, deal all of them out.")
    divide: bool | None = Field(
        None,
        description="With fewer groups than clients, cut each among several. If unset, only "
        "time series are cut.",
    )
    blocks: bool = Field(False, description="Cut a group into runs in order, not at random.")

    def split(self, data: Data, population: int, random: np.random.Generator) -> Shares:
        if data.train.groups is None:
            raise InputError(
                f"task.partition: natural needs writers, users, sites or a client column, and "
                f"this {data.info.dataset} data has none. Use dirichlet or iid."
            )
        order = np.argsort(data.train.groups.numpy(), kind="stable")
        sizes = np.unique(data.train.groups.numpy(), return_counts=True)[1]
        if len(sizes) > population and self.merge:
            owners = np.repeat(random.permutation(len(sizes)) % population, sizes)
            order = order[np.argsort(owners, kind="stable")]
            return np.split(order, np.bincount(owners).cumsum()[:-1])
        ends = sizes.cumsum()
        largest = np.sort(np.argsort(-sizes, kind="stable")[:population])
        groups = [order[ends[group] - sizes[group] : ends[group]] for group in largest]
        if len(groups) == population:
            return groups
        if not (data.info.kind == "forecasting" if self.divide is None else self.divide):
            raise InputError(
                f"clients.population is {population}, but this {data.info.dataset} data has only "
                f"{len(groups):,} natural groups. Set clients.population={len(groups)}, or cut "
                "each group among several clients with task.partition.divide=true."
            )
        return [
            share
            for rows, count in zip(groups, _clients_of(sizes.tolist(), population), strict=True)
            for share in np.array_split(rows if self.blocks else random.permutation(rows), count)
        ]


def _clients_of(sizes: list[int], population: int) -> list[int]:
    """Equally many for each group, as far as its samples go. The larger get any left over."""
    counts = [0] * len(sizes)
    waiting = sorted((0, -size, group) for group, size in enumerate(sizes))
    for _ in range(population):
        _, rank, group = heapq.heappop(waiting)
        counts[group] += 1
        if counts[group] < sizes[group]:
            heapq.heappush(waiting, (counts[group], rank, group))
    return counts
