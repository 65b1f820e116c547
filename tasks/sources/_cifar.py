"""The two layouts that CIFAR is published in: fixed-size binary records, and pickles."""

from typing import ClassVar

import numpy as np
import torch

from ...core.task import Shard
from ..base import Samples
from ..files.store import Member, Store, named
from ..formats.pickled import numbers_under, pixels, read_values
from ._groups import join
from ._images import Photographs


class Cifar(Photographs):
    """Attributes:
    batches: The files' names without `.bin`. The last is the test set.
    label_bytes: How many start a binary record. The last of them is the label.
    """

    shape = (3, 32, 32)
    batches: ClassVar[tuple[str, ...]]
    label_bytes: ClassVar[int]
    label_key: ClassVar[str]

    def published(self, store: Store, files: list[Member]) -> Samples:
        ending = ".bin" if named(files, r".+\.bin") else ""
        read = self._records if ending else self._pickle
        shards = [read(store.one(files, name + ending, name + ending)) for name in self.batches]
        return self.checked(store, join(shards[:-1]), shards[-1], self.class_names)

    def _records(self, file: Member) -> Shard:
        with file.parsing(f"a batch of {self.name}"):
            rows = np.frombuffer(file.read(), np.uint8).reshape(-1, self.label_bytes + 3072)
        images = torch.tensor(rows[:, self.label_bytes :]).reshape(-1, *self.shape)
        return Shard(images, torch.tensor(rows[:, self.label_bytes - 1]).long())

    def _pickle(self, file: Member) -> Shard:
        values = read_values(file)
        images = pixels(file, values, self.shape)
        labels = numbers_under(file, values, self.label_key)
        if len(images) != len(labels):
            raise file.refuse(f"has {len(images)} images and {len(labels)} labels. Replace it.")
        return Shard(images, labels)
