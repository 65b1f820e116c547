"""The server's side of a task: load a dataset, and divide it among clients."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.seeds import generator, numpy_generator
from ..core.task import TaskInfo
from .base import Data, Samples
from .config import TaskConfig
from .holdout import hold_out
from .sources._texts import TextSource
from .sources.digits import Digits

__all__ = ["Data", "load", "load_pool", "split"]

_log = logging.getLogger(__name__)


def load(config: TaskConfig, seed: int) -> Data:
    """The dataset. The seed draws the server's samples, and never moves the test set.

    So a model trained under one seed can be attacked under another without having seen the test.
    Under `score_on: validation`, `test` holds training samples instead, which the seed draws.
    """
    samples = _read(config)
    for part, shard in (("training", samples.train), ("test", samples.test)):
        if not len(shard):
            raise InputError(
                f"task.path: {config.path or config.dataset.name} gives no {part} samples. "
                "Point it at a fuller copy."
            )
    samples = hold_out(samples, config, seed)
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
    source = config.dataset
    copies = source.copies(len(data.train), population) if isinstance(source, Digits) else 1
    if not 1 <= population <= copies * len(data.train):
        advice = f"Choose a population from 1 to {len(data.train)}."
        if config.partition.name == "natural" and data.train.groups is not None:
            groups = len(data.train.groups.unique())
            advice = f"Set clients.population={groups} for a client to each natural group."
        raise InputError(
            f"clients.population is {population}, but {data.info.dataset} has "
            f"{len(data.train):,} training samples and every client needs one. {advice}"
        )
    random = numpy_generator(seed, "partition")
    sizes = [len(range(first, population, copies)) for first in range(copies)]
    shares = [share for size in sizes for share in config.partition.split(data, size, random)]
    if len(shares) != population or not all(len(share) for share in shares):
        raise InputError(
            f"task.partition: {config.partition.name} did not give each of {population} clients "
            "a sample. Lower clients.population, or choose another partition."
        )
    return [torch.from_numpy(np.sort(np.asarray(share, dtype=np.int64))) for share in shares]


def load_pool(
    info: TaskInfo,
    name: str,
    path: str | None,
    count: int,
    *,
    split: Literal["train", "test"] = "train",
    score_on: str = "test",
) -> Tensor:
    """At most `count` raw images from outside the task, fitted to its input shape.

    `name` is an image dataset, `southwest`, `ardis`, or `images` for any folder of pictures.
    The same images come every time, and the two splits share none. Under `score_on: validation`,
    both are parts of the pool's training images.
    """
    from .pools import fit, read_pool

    if info.modality != "image":
        raise InputError(
            f"the pool '{name}' holds images, and {info.dataset} is {info.modality} data. "
            "Choose an image dataset, or a method that needs no pool."
        )
    place = existing(path, f"the path of the pool '{name}'")
    images = read_pool(name, place, split, count, info.input_shape, score_on)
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


def _read(config: TaskConfig) -> Samples:
    source, path = config.dataset, existing(config.path, "task.path")
    if (tokenizer := config.model.tokenizer()) is None:
        return source.read(path)
    if not isinstance(source, TextSource):
        raise InputError(
            f"task.model: {config.model.name} reads text with its own tokenizer, and {source.name} "
            "gives no raw text. Choose the dataset text, banking77 or sentiment140."
        )
    return source.read_for(tokenizer, path)
