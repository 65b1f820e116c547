"""IDX, the format of MNIST and its relatives: a type, big-endian sizes, and then the bytes."""

import math

import numpy as np
import torch

from ...core.task import Shard
from ..files.store import Member, Store


def read_idx(file: Member, dimensions: int) -> torch.Tensor:
    content = file.read()
    start = 4 + 4 * dimensions
    if len(content) < start or content[:4] != bytes([0, 0, 8, dimensions]):
        kind = "labels" if dimensions == 1 else "images"
        raise file.refuse(f"does not start as an IDX file of {kind} does. Get a fresh copy.")
    shape = np.frombuffer(content, ">u4", dimensions, offset=4).tolist()
    if len(content) - start != math.prod(shape) or not all(shape):
        raise file.refuse(
            f"promises {' x '.join(map(str, shape))} values and holds {len(content) - start:,}. "
            "Get a fresh copy."
        )
    return torch.from_numpy(np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy())


def read_pair(store: Store, files: list[Member], prefix: str) -> Shard:
    """The images and labels whose file names start with `prefix`."""
    images, labels = (
        store.one(
            files, rf"{prefix}-{kind}[-.]idx{size}-ubyte(\.gz)?", f"{prefix}-{kind}-idx{size}-ubyte"
        )
        for kind, size in (("images", 3), ("labels", 1))
    )
    inputs, targets = read_idx(images, 3), read_idx(labels, 1)
    if len(inputs) != len(targets):
        raise images.refuse(
            f"holds {len(inputs):,} images, and {labels.name} holds {len(targets):,} labels. "
            "Get both from one copy."
        )
    return Shard(inputs[:, None], targets.long())
