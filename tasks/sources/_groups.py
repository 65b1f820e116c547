"""Joining a dataset's files, numbering its owners, and making a test set where it has none."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ...core.errors import InputError
from ...core.seeds import generator
from ...core.task import Shard
from ..files.store import Member, Store


def join(shards: Sequence[Shard]) -> Shard:
    if len(shards) == 1:
        return shards[0]
    groups = [shard.groups for shard in shards if shard.groups is not None]
    return Shard(
        torch.cat([shard.inputs for shard in shards]),
        torch.cat([shard.targets for shard in shards]),
        torch.cat(groups) if groups else None,
    )


def number(names: Iterable[str], known: dict[str, int]) -> Tensor:
    """Each name's number. One not seen before gets the next, and is added to `known`."""
    return torch.tensor([known.setdefault(name, len(known)) for name in names], dtype=torch.int64)


def published_parts(files: Sequence[Member]) -> tuple[list[Member], list[Member]]:
    """The training files and the test files, for which validation files stand in if need be.

    If no file is marked as either, all of them train.
    """
    marked = {part: [f for f in files if f.split == part] for part in ("train", "test", "val")}
    test = marked["test"] or marked["val"]
    train = marked["train"] or [file for file in files if file.split is None]
    for part in (train, test):
        seen: dict[str, Member] = {}
        for file in part:
            if (first := seen.setdefault(file.name, file)) is not file:
                raise InputError(
                    f"{first.where} and {file.where} look like two copies of one file. "
                    "Give the folder or archive that holds the one you mean."
                )
    return train, test


def require(store: Store, files: Sequence[Member], part: str) -> Sequence[Member]:
    if not files:
        raise InputError(
            f"{store.where} has no file with '{part}' in its name or its folder's. "
            "Give the folder that holds both the training and the test files."
        )
    return files


def hold_back(strata: Tensor, share: float) -> Tensor:
    """Mark a fixed random share of each stratum for the test. Each keeps a sample to train on."""
    order = torch.randperm(len(strata), generator=generator(0, "test split"))
    return first_of_each(strata, order, shares_of(strata, share))


def shares_of(strata: Tensor, share: float, kept: int = 1) -> Tensor:
    """How many samples each stratum gives, if it keeps at least `kept`."""
    sizes: Tensor = strata.unique(return_counts=True)[1]
    # Rounding the running total lets many small strata give their share between them.
    counts = (sizes.cumsum(0).double() * share).round().long().diff(prepend=sizes.new_zeros(1))
    return counts.minimum(sizes - kept).clamp(min=0)


def first_of_each(strata: Tensor, order: Tensor, counts: Tensor) -> Tensor:
    """Mark so many samples of each stratum: those that come first in `order`."""
    order = order[strata[order].argsort(stable=True)]
    sizes = strata.unique(return_counts=True)[1]
    ranks = torch.arange(len(strata)) - (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
    marked = torch.empty(len(strata), dtype=torch.bool)
    marked[order] = ranks < counts.repeat_interleave(sizes)
    return marked
