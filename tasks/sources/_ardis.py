"""The sevens of ARDIS, from Swedish church records. They have a bar, which American ones lack.

Kusetogullari, Yavariabdi, Cheddad, Grahn and Hall, Neural Computing and Applications, 2019.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from ...core.task import Shard
from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store
from ._images import PublishedImages

_URL = (
    "https://raw.githubusercontent.com/ardisdataset/ARDIS/"
    "da61a5f15b38725c0a1200b70f47cb31bd5c5733/ARDIS_DATASET_IV.rar"
)
_SHA256 = "bc833da33fa0497a1f32958c5d654e6c7e0396f6beacc7c51f9cc8aeb942e27e"


class Ardis(PublishedImages):
    name = "ardis"
    shape = (1, 28, 28)
    mean = std = ()
    class_names = tuple("0123456789")
    pattern = r"ARDIS_(train|test)_(2828|labels)\.csv"
    example = "ARDIS_train_2828.csv"

    def downloads(self) -> list[Download]:
        return [Download(_URL, f"sha256:{_SHA256}")]

    def published(self, store: Store, files: list[Member]) -> Samples:
        return self._sevens(store, *(self._part(store, files, part) for part in ("train", "test")))

    def tables(self, store: Store, files: list[Member]) -> Samples:
        return self._sevens(store, *self.table_parts(store, files))

    def _sevens(self, store: Store, *parts: Shard) -> Samples:
        train, test = (part[part.targets == 7] for part in parts)
        return self.checked(store, train, test, self.class_names)

    def _part(self, store: Store, files: list[Member], part: str) -> Shard:
        names = (f"ARDIS_{part}_{kind}.csv" for kind in ("2828", "labels"))
        images, labels = (store.one(files, name, name) for name in names)
        inputs, targets = _rows(images, 784), _rows(labels, 10).argmax(axis=1)
        if len(inputs) != len(targets):
            raise images.refuse(f"and {labels.name} differ in length. Get both from one copy.")
        return Shard(torch.from_numpy(inputs).view(-1, *self.shape), torch.from_numpy(targets))


def _rows(file: Member, width: int) -> NDArray[np.uint8]:
    with file.parsing(f"rows of {width} numbers from 0 to 255, between spaces"):
        values = np.array(file.read().split(), dtype=np.float64).reshape(-1, width)
        if not ((values >= 0) & (values <= 255)).all():
            raise ValueError("some lie outside that range")
        return values.round().astype(np.uint8)
