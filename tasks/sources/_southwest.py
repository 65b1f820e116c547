"""Photographs of Southwest airliners. Wang et al., Attack of the Tails, NeurIPS 2020.

The published arrays hold each photograph four times, turned by quarter turns. One photograph is
in both, and is dropped from the training pool so that the test pool is unseen.
"""

import torch

from ...core.task import Shard
from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store, named
from ..formats.parquet import PARQUET, as_images, read_columns
from ..formats.pickled import pixels, read_values
from ._groups import published_parts, require
from ._images import PublishedImages

_URL = (
    "https://raw.githubusercontent.com/ksreenivasan/OOD_Federated_Learning/"
    "90969695cf0f1c5b009744fc2ccd4fbde817b8cb/saved_datasets/southwest_images_new_"
)
_SHA256 = {
    "train": "4dfb293d5bfc073cb26f9019d37b7660bb4cfbe4b8d0cf9843523e884539b26a",
    "test": "cad0410ce01bd53af349fd2094799a8c58c508ae39ec1c01d038868cb1e5d64d",
}


class Southwest(PublishedImages):
    name = "southwest"
    shape = (3, 32, 32)
    mean = std = ()
    class_names = ("airplane",)
    pattern = r"southwest_images_new_(train|test)\.pkl"
    example = "southwest_images_new_train.pkl"

    def downloads(self) -> list[Download]:
        return [Download(f"{_URL}{part}.pkl", f"sha256:{sha}") for part, sha in _SHA256.items()]

    def published(self, store: Store, files: list[Member]) -> Samples:
        train, test = (
            torch.cat([self._read(file) for file in require(store, part, name)])
            for part, name in zip(published_parts(files), ("train", "test"), strict=True)
        )
        tested = {image.numpy().tobytes() for image in test}
        train = train[[image.numpy().tobytes() not in tested for image in train]]
        shards = [Shard(images, torch.zeros(len(images)).long()) for images in (train, test)]
        return self.checked(store, shards[0], shards[1], self.class_names)

    def tables(self, store: Store, files: list[Member]) -> Samples:
        return self.published(store, files)

    def _read(self, file: Member) -> torch.Tensor:
        if not named([file], PARQUET):
            return pixels(file, read_values(file), (32, 32, 3)).permute(0, 3, 1, 2)
        upright = as_images(file, read_columns(file, ("image", "img"))[0], self.shape)
        return torch.stack([upright.rot90(turns, (2, 3)) for turns in range(4)], 1).flatten(0, 1)
