"""The server's side of a task: load a dataset, and divide it among clients."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.seeds import generator, numpy_generator
from ..core.task import Shard, TaskInfo
from .base import Data, Samples
from .config import TaskConfig

__all__ = ["Data", "load", "load_pool", "split"]

_log = logging.getLogger(__name__)


def load(config: TaskConfig, seed: int) -> Data:
    """The dataset. The seed draws the server's samples, and never moves the test set.

    So a model trained under one seed can be attacked under another without having seen the test.
    """
    samples = config.dataset.read(existing(config.path, "task.path"))
    for part, shard in (("training", samples.train), ("test", samples.test)):
        if not len(shard):
            raise InputError(
                f"task.path: {config.path or config.dataset.name} gives no {part} samples. "
                "Point it at a fuller copy."
            )
    if samples.root is None:
        samples = _hold_out(samples, config.root_samples, generator(seed, "root"))
    elif config.root_samples is not None:
        raise InputError(
            f"task.root_samples: {config.dataset.name} chooses the server's samples itself, in "
            "time order. Leave this out, and see the dataset's own `held` option."
        )
    assert samples.root is not None
    test = samples.test
    if config.test_samples is not None and config.test_samples < len(test):
        kept = torch.randperm(len(test), generator=generator(0, "test"))[: config.test_samples]
        test = test[kept.sort().values]
    for note in samples.notes:
        _log.warning("%s: %s.", config.dataset.name, note)
    spec = config.objective.spec() if config.objective else None
    info = samples.info.model_copy(update={"objective": spec})
    return Data(info, samples.train, test, samples.root, samples.notes)


def split(config: TaskConfig, data: Data, population: int, seed: int) -> list[Tensor]:
    """Each client's indices into `data.train`, in rising order. No client is left empty."""
    if not 1 <= population <= len(data.train):
        raise InputError(
            f"clients.population is {population}, but {data.info.dataset} has "
            f"{len(data.train):,} training samples and every client needs one. "
            f"Choose a population from 1 to {len(data.train)}."
        )
    shares = config.partition.split(data, population, numpy_generator(seed, "partition"))
    if len(shares) != population or not all(len(share) for share in shares):
        raise InputError(
            f"task.partition: {config.partition.name} did not give each of {population} clients "
            "a sample. Lower clients.population, or choose another partition."
        )
    return [torch.as_tensor(share, dtype=torch.int64).sort().values for share in shares]


def load_pool(
    info: TaskInfo,
    name: str,
    path: str | None,
    count: int,
    *,
    split: Literal["train", "test"] = "train",
) -> Tensor:
    """At most `count` raw images from outside the task, fitted to its input shape.

    `name` is an image dataset, `southwest`, `ardis`, or `images` for any folder of pictures.
    The same images come every time, and the two splits share none.
    """
    from .pools import fit, read_pool

    if info.modality != "image":
        raise InputError(
            f"the pool '{name}' holds images, and {info.dataset} is {info.modality} data. "
            "Choose an image dataset, or a method that needs no pool."
        )
    place = existing(path, f"the path of the pool '{name}'")
    images = read_pool(name, place, split, count, info.input_shape)
    if count and not len(images):
        raise InputError(f"the pool '{name}' has no {split} images. Give it a path with more.")
    return fit(images, info.input_shape)


def existing(path: str | None, key: str) -> Path | None:
    if path is None:
        return None
    found = Path(path).expanduser()
    if not path or not found.exists():
        raise InputError(f"{key}: '{path}' does not exist. Give a file, an archive or a folder.")
    return found


def _hold_out(samples: Samples, count: int | None, random: torch.Generator) -> Samples:
    """Take the root from the training samples, and fill its places with the last rows."""
    train, size = samples.train, len(samples.train)
    count = min(100, size // 10) if count is None else count
    if count >= size:
        raise InputError(
            f"task.root_samples is {count}, and {samples.info.dataset} has only {size:,} "
            "training samples, which would leave the clients none. Lower it."
        )
    chosen = torch.randperm(size, generator=random)[:count]
    root = train[chosen]
    if samples.info.kind == "next_word":  # each window carries on from the one before it
        kept = torch.ones(size, dtype=torch.bool).index_fill_(0, chosen, False)
        return replace(samples, train=train[kept], root=root)
    holes = chosen[chosen < size - count]
    last = torch.arange(size - count, size)
    last = last[~torch.isin(last, chosen)]

    def close_up(rows: Tensor) -> Tensor:
        # A private mapping copies only the pages that are written.
        rows = rows if samples.mapped else rows.clone()
        rows[holes] = rows[last]
        return rows[: size - count]

    groups = None if train.groups is None else close_up(train.groups)
    train = Shard(close_up(train.inputs), close_up(train.targets), groups)
    return replace(samples, train=train, root=root)
