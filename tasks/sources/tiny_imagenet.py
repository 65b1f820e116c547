"""Tiny-ImageNet, made from ImageNet for Stanford's CS231n.

Classes are numbered in the order of their WordNet ids. The validation images are the test set,
since the published test images have no labels.
"""

import torch

from ...core.task import Shard
from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store, named
from ..registry import dataset
from ._groups import require
from ._images import Photographs

_URL = "http://cs231n.stanford.edu/tiny-imagenet-200.zip"
_TRAIN, _VALIDATION, _LABELS = r"n\d+_\d+\.jpeg", r"val_\d+\.jpeg", r"val_annotations\.txt"


@dataset("tiny_imagenet")
class TinyImageNet(Photographs):
    """Colour photographs of 64 x 64 pixels in 200 classes."""

    shape = (3, 64, 64)
    mean = (0.485, 0.456, 0.406)
    std = (0.229, 0.224, 0.225)
    class_names = tuple(map(str, range(200)))
    pattern = f"{_TRAIN}|{_VALIDATION}|{_LABELS}"
    example = "train/n01443537/images/n01443537_0.JPEG"

    def default_model(self) -> str:
        return "vgg11"

    def downloads(self) -> list[Download]:
        return [Download(_URL, "md5:90528d7ca1a48142e341f4ef8d21d0de")]

    def published(self, store: Store, files: list[Member]) -> Samples:
        from ..formats.pictures import read_pictures

        train = require(store, named(files, _TRAIN), "train")
        test = require(store, named(files, _VALIDATION), "val")
        train_ids = [file.name.partition("_")[0] for file in train]
        classes = {name: label for label, name in enumerate(sorted(set(train_ids)))}
        listing = store.one(files, _LABELS, "val/val_annotations.txt")
        with listing.parsing("a list of each validation image's class"):
            lines = (line.split() for line in listing.read().decode().splitlines())
            listed = {name: class_id for name, class_id, *_ in filter(None, lines)}
            test_labels = [classes[listed[file.name]] for file in test]
        parts = (train, [classes[name] for name in train_ids]), (test, test_labels)
        shards = [Shard(read_pictures(p, self.shape, False), torch.tensor(y)) for p, y in parts]
        return self.checked(store, shards[0], shards[1], tuple(classes))
