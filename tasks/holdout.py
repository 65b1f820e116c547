"""The training samples that no client gets: the server's root data, and a validation split."""

from dataclasses import replace

import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.seeds import generator
from ..core.task import Shard
from .base import Samples
from .config import TaskConfig
from .sources._groups import first_of_each, shares_of

VALIDATION_SHARE = 0.2
MOST_VALIDATION = 10_000


def hold_out(samples: Samples, config: TaskConfig, seed: int) -> Samples:
    """The samples with a root, and with a validation split as `test` if that is scored on."""
    gone = _root_places(samples, config, seed)
    if samples.root is None:
        samples = replace(samples, root=samples.train[gone])
    in_order = samples.info.kind == "next_word"  # each window carries on from the one before it
    if config.score_on == "validation":
        rest = _others(len(samples.train), gone).nonzero()[:, 0]
        scored, withheld = _validation(samples, rest, config, seed)
        if not scored.any():
            raise InputError(
                f"task.score_on: {samples.info.dataset} has too few training samples in each "
                "class or group to spare any for validation. Give it more data."
            )
        samples = replace(samples, test=samples.train[rest[scored]])
        gone = torch.cat([gone, rest[withheld]])
        in_order = samples.info.kind != "classification"
    if not len(gone):
        return samples
    if in_order:
        return replace(samples, train=samples.train[_others(len(samples.train), gone)])
    return replace(samples, train=_close_up(samples, gone))


def _root_places(samples: Samples, config: TaskConfig, seed: int) -> Tensor:
    size, count = len(samples.train), config.root_samples
    if samples.root is not None:
        if count is not None:
            raise InputError(
                f"task.root_samples: {config.dataset.name} chooses the server's samples itself, in "
                "time order. Leave this out, and see the dataset's own `held` option."
            )
        return torch.zeros(0, dtype=torch.int64)
    count = min(100, size // 10) if count is None else count
    if count >= size:
        raise InputError(
            f"task.root_samples is {count}, and {samples.info.dataset} has only {size:,} "
            "training samples, which would leave the clients none. Lower it."
        )
    return torch.randperm(size, generator=generator(seed, "root"))[:count]


def _validation(
    samples: Samples, places: Tensor, config: TaskConfig, seed: int
) -> tuple[Tensor, Tensor]:
    """Marks on these training samples: those that are scored, and all that clients lose.

    Each group, or else each class, gives a share and keeps a sample. A series or a running text
    gives its last samples.
    """
    info, train = samples.info, samples.train
    if train.groups is not None:
        strata = train.groups[places]
    elif info.kind == "classification" and train.targets.ndim == 1:
        strata = train.targets[places]
    else:
        strata = torch.zeros_like(places)
    if info.kind == "classification" or info.instructions:
        order = torch.randperm(len(places), generator=generator(seed, "validation"))
    else:
        order = torch.arange(len(places)).flip(0)
    overlap = 0  # how many samples before a scored one forecast some of the same rows
    if info.kind == "forecasting":
        overlap = (info.target_shape[0] - 1) // getattr(config.dataset, "stride", 1)
    share = min(VALIDATION_SHARE, MOST_VALIDATION / len(places))
    counts = shares_of(strata, share, kept=1 + overlap)
    withheld = counts + overlap * (counts > 0)
    return first_of_each(strata, order, counts), first_of_each(strata, order, withheld)


def _others(size: int, places: Tensor) -> Tensor:
    return torch.ones(size, dtype=torch.bool).index_fill_(0, places, False)


def _close_up(samples: Samples, gone: Tensor) -> Shard:
    """The training samples with the last rows moved into the places of those that are gone."""
    train, left = samples.train, len(samples.train) - len(gone)
    holes = gone[gone < left]
    last = torch.arange(left, len(train))
    last = last[~torch.isin(last, gone)]

    def close(rows: Tensor) -> Tensor:
        # A private mapping copies only the pages that are written.
        rows = rows if samples.mapped else rows.clone()
        rows[holes] = rows[last]
        return rows[:left]

    groups = None if train.groups is None else close(train.groups)
    return Shard(close(train.inputs), close(train.targets), groups)
