"""FEMNIST: NIST's handwriting, grouped by writer. Caldas et al., LEAF, arXiv 1812.01097.

The ink is made white on black, since a white trigger would vanish on the published white paper.
A copy with no test files gives a fixed tenth of each writer's images to the test, as LEAF does.
"""

from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
import torch

from ...core.task import Shard
from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store
from ..formats.leaf import JSON, read_users
from ..formats.parquet import as_images, as_labels, as_texts, read_columns
from ..registry import dataset
from ._groups import hold_back, join, number, published_parts, require
from ._images import PublishedImages

_URL = (
    "https://huggingface.co/datasets/flwrlabs/femnist/resolve/"
    "df739a2b09df2b5cc1ec93107659b9a9a8566487/data/train-00000-of-00001.parquet"
)
_SHA256 = "cdb389c8d41d5facab79a4a8d452724c30d9c629a1c1e0b1e9ae9de2c633522b"


@dataset("femnist")
class Femnist(PublishedImages):
    """Handwritten digits and letters of 28 x 28 pixels, by writer."""

    shape = (1, 28, 28)
    mean = (0.1307,)
    std = (0.3081,)
    class_names = tuple(digits + ascii_uppercase + ascii_lowercase)
    pattern = rf"(?!dataset_info){JSON}"  # Hugging Face keeps dataset_infos.json beside its parquet
    example = "LEAF's JSON files"

    def default_model(self) -> str:
        return "femnist_cnn"

    def default_partition(self, path: str | None) -> str:
        return "natural"

    def downloads(self) -> list[Download]:
        return [Download(_URL, f"sha256:{_SHA256}")]

    def published(self, store: Store, files: list[Member]) -> Samples:
        return self._gather(store, files, self._leaf)

    def tables(self, store: Store, files: list[Member]) -> Samples:
        return self._gather(store, files, self._parquet)

    def _gather(
        self, store: Store, files: list[Member], read: Callable[[Member, dict[str, int]], Shard]
    ) -> Samples:
        writers: dict[str, int] = {}
        train_files, test_files = published_parts(files)
        train = join([read(file, writers) for file in require(store, train_files, "train")])
        if test_files:
            test = join([read(file, writers) for file in test_files])
        else:
            assert train.groups is not None
            held = hold_back(train.groups, 0.1)
            train, test = train[~held], train[held]
        if train.inputs[:1000].float().mean() > 127:
            train.inputs.bitwise_not_()
            test.inputs.bitwise_not_()
        return self.checked(store, train, test, self.class_names, tuple(writers))

    def _leaf(self, file: Member, writers: dict[str, int]) -> Shard:
        shards = []
        with file.parsing("LEAF's FEMNIST"):
            for writer, images, labels in read_users(file):
                pixels = np.array(images, dtype=np.float64).reshape(len(images), *self.shape)
                if not ((pixels >= 0) & (pixels <= 1)).all():
                    raise ValueError(f"writer {writer} has pixels outside 0 to 1")
                if any(type(label) is not int for label in labels):
                    raise ValueError(f"writer {writer} has a label that is not a whole number")
                inputs = torch.from_numpy((pixels * 255).round().astype(np.uint8))
                targets = torch.tensor(labels, dtype=torch.int64)
                shards.append(Shard(inputs, targets, number([writer] * len(labels), writers)))
            return join(shards)

    def _parquet(self, file: Member, writers: dict[str, int]) -> Shard:
        images, labels, names = read_columns(file, ["image"], ["character", "label"], ["writer_id"])
        groups = number(as_texts(file, names), writers)
        return Shard(as_images(file, images, self.shape), as_labels(file, labels), groups)
