"""The user's own pictures, in a folder for each class.

The class folders may stand under `train` and `test` (or `val`). If not, a share of each class is
the test set.
"""

import os
import re
from collections import Counter

import torch
from pydantic import Field

from ...core.errors import InputError
from ...core.task import Shard, TaskInfo
from ..base import Samples
from ..files.store import Member, Store
from ..registry import dataset
from ._files import FileSource
from ._groups import hold_back

_USUAL_SIDE = 64
_PART = re.compile(r"(train|test|val)(ing|id|idation)?", re.IGNORECASE)


@dataset("images")
class Images(FileSource):
    """Your own pictures."""

    by_hand = "Set it to a folder or archive that holds a folder of pictures for each class."

    size: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Pictures are scaled and cropped to a square of this side. If unset, to the "
        f"commonest size, or to {_USUAL_SIDE} if a side of that is longer.",
    )
    augment: bool = Field(False, description="Crop and mirror training images at random.")
    test_share: float = Field(0.2, gt=0, lt=1, description="Of each class, with no test folder.")

    def parse(self, store: Store) -> Samples:
        from ..formats.pictures import PICTURES, open_picture, read_pictures

        places = _places(store.find(PICTURES, "pictures"))
        parts = {part for part, _ in places.values()}
        unused = "val" if {"test", "val"} <= parts else None
        files = [file for file in places if unused is None or places[file][0] != unused]
        classes = sorted({name for part, name in places.values() if part in (None, "train")})
        if len(classes) < 2:
            raise InputError(f"{store.where} has under two classes to train on. {self.by_hand}")
        numbers = {name: label for label, name in enumerate(classes)}
        for file in files:
            if places[file][1] not in numbers:
                raise file.refuse("is in a class that has no training pictures. Add some.")
        labels = torch.tensor([numbers[places[file][1]] for file in files])
        held = torch.tensor([places[file][0] in ("test", "val") for file in files])
        held = held if held.any() else hold_back(labels, self.test_share)
        some = sorted(files[:: 1 + len(files) // 50], key=lambda file: file.position)
        sizes = Counter(open_picture(file.read(), file.where).size for file in some)
        width, height = sizes.most_common(1)[0][0]
        if self.size or max(width, height) > _USUAL_SIDE:
            width = height = self.size or _USUAL_SIDE
        notes = [f"pictures are scaled and cropped to {width} x {height}; `size` sets that"]
        images = read_pictures(files, (3, height, width), fit=True)
        if all(torch.equal(images[:, 0], images[:, channel]) for channel in (1, 2)):
            images = images[:, :1]
        pictures = Shard(images, labels)
        train = pictures[~held]
        mean, std = _statistics(train.inputs)
        info = TaskInfo(
            dataset=self.name,
            kind="classification",
            modality="image",
            input_shape=tuple(images.shape[1:]),
            classes=len(classes),
            class_names=tuple(classes),
            mean=mean,
            std=std,
            crop_padding=min(height, width) // 8 * self.augment,
            mirror=self.augment,
        )
        unasked = self.size is None and set(sizes) != {(width, height)}
        return Samples(info, train, pictures[held], notes=tuple(notes * unasked))


def _places(files: list[Member]) -> dict[Member, tuple[str | None, str]]:
    """Each picture's part, if the folders name parts, and its class."""
    shared = len(os.path.commonprefix([file.path.parts[:-1] for file in files]))
    folders = {file: file.path.parts[shared:-1] for file in files}
    has_parts = all(_PART.fullmatch(below[0]) for below in folders.values() if below)
    places: dict[Member, tuple[str | None, str]] = {}
    for file, below in folders.items():
        if len(below) < 1 + has_parts:
            raise file.refuse("is in no class's folder. Sort the pictures into one for each class.")
        part = _PART.fullmatch(below[0]) if has_parts else None
        places[file] = (part[1].lower(), below[1]) if part else (None, below[0])
    return places


def _statistics(images: torch.Tensor) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and deviation, from its histogram, so that no float copy is made."""
    counts = torch.stack([c.flatten().bincount(minlength=256) for c in images.unbind(1)]).double()
    shares, levels = counts / counts.sum(dim=1, keepdim=True), torch.arange(256).double() / 255
    mean = shares @ levels
    std = (shares * (levels - mean[:, None]) ** 2).sum(dim=1).sqrt()
    return tuple(mean.tolist()), tuple(std.where(std > 0, 1).tolist())
