"""The user's own pictures, in a folder for each class.

The class folders may stand in a folder for each site, and under `train` and `test` (or `val`). With
no test folder, a share of each class is the test set.
"""

from collections import Counter
from typing import Annotated, Literal

import torch
from pydantic import Field

from ...core.errors import InputError
from ...core.options import Neutral
from ...core.task import Shard, TaskInfo
from ..base import Samples
from ..files.store import Member, Store
from ..registry import dataset
from ._files import FileSource, peek
from ._folders import Place, places
from ._groups import hold_back

_USUAL_SIDE = 64


@dataset("images")
class Images(FileSource):
    """Your own pictures."""

    revision = 2
    by_hand = "Set it to a folder or archive that holds a folder of pictures for each class."

    layout: Annotated[Literal["class", "site/class", "class/site"] | None, Neutral("class")] = (
        Field(
            None,
            description="What the levels of folders are, outermost first and apart from train and "
            "test. If unset, classes, or sites that each hold the classes.",
        )
    )
    size: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Pictures are scaled and cropped to a square of this side. If unset, to the "
        f"commonest size, or to {_USUAL_SIDE} if a side of that is longer.",
    )
    augment: bool = Field(False, description="Crop and mirror training images at random.")
    test_share: float = Field(0.2, gt=0, lt=1, description="Of each class, with no test folder.")

    def default_partition(self, path: str | None) -> str:
        def has_sites(store: Store) -> bool:
            return any(place.site for place in self._places(store)[0].values())

        return "natural" if peek(path, has_sites) else "dirichlet"

    def parse(self, store: Store) -> Samples:
        from ..formats.pictures import open_picture, read_pictures
        from ._columns import lookalikes

        found, notes = self._places(store)
        files = list(found)
        classes = sorted({place.label for place in found.values()})
        if len(classes) < 2:
            raise InputError(f"{store.where} has under two classes to train on. {self.by_hand}")
        sites = sorted({place.site for place in found.values() if place.site})
        notes += lookalikes("classes", classes) + lookalikes("clients", sites)
        labels = _numbered([place.label for place in found.values()], classes)
        groups = _numbered([place.site for place in found.values()], sites)
        held = torch.tensor([place.is_test for place in found.values()])
        if not held.any():
            held = hold_back(groups * len(classes) + labels, self.test_share)
        some = sorted(files[:: 1 + len(files) // 50], key=lambda file: file.position)
        sizes = Counter(open_picture(file.read(), file.where).size for file in some)
        width, height = sizes.most_common(1)[0][0]
        if self.size or max(width, height) > _USUAL_SIDE:
            width = height = self.size or _USUAL_SIDE
        if self.size is None and set(sizes) != {(width, height)}:
            notes.append(f"pictures are scaled and cropped to {width} x {height}; `size` sets that")
        images = read_pictures(files, (3, height, width), fit=True)
        if all(torch.equal(images[:, 0], images[:, channel]) for channel in (1, 2)):
            images = images[:, :1]
        train, test = (
            Shard(images[part], labels[part], groups[part] if (groups[part] >= 0).all() else None)
            for part in (~held, held)
        )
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
            group_names=tuple(sites),
        )
        return Samples(info, train, test, notes=tuple(notes))

    def _places(self, store: Store) -> tuple[dict[Member, Place], list[str]]:
        from ..formats.pictures import PICTURES

        return places(store.find(PICTURES, "pictures"), self.layout)


def _numbered(names: list[str | None], known: list[str]) -> torch.Tensor:
    """Each name's place, or -1."""
    numbers: dict[str | None, int] = {name: place for place, name in enumerate(known)}
    return torch.tensor([numbers.get(name, -1) for name in names])


def _statistics(images: torch.Tensor) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and deviation, from its histogram, so that no float copy is made."""
    counts = torch.stack([c.flatten().bincount(minlength=256) for c in images.unbind(1)]).double()
    shares, levels = counts / counts.sum(dim=1, keepdim=True), torch.arange(256).double() / 255
    mean = shares @ levels
    std = (shares * (levels - mean[:, None]) ** 2).sum(dim=1).sqrt()
    return tuple(mean.tolist()), tuple(std.where(std > 0, 1).tolist())
