"""Images from outside the task, for edge-case triggers and for defenses that plant a backdoor."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..core.errors import InputError, suggest
from ..core.seeds import generator
from .base import Source
from .files.store import Store
from .registry import DATASETS
from .sources._ardis import Ardis
from .sources._groups import hold_back
from .sources._southwest import Southwest

_ONLY_POOLS: dict[str, type[Source]] = {"southwest": Southwest, "ardis": Ardis}


def read_pool(
    name: str, path: Path | None, split: str, count: int, shape: tuple[int, ...], score_on: str
) -> Tensor:
    """At most `count` stored images."""
    source_split = "train" if score_on == "validation" else split

    def choose(size: int) -> Tensor:
        places = torch.arange(size)
        if score_on == "validation":  # in fours, since southwest turns each photograph four ways
            places = places[(places // 4 % 5 == 0) == (split == "test")]
        return places[_some(len(places), count)]

    if name == "images":
        return _folder(path, source_split, choose, shape)
    if name not in (known := [*_ONLY_POOLS, *DATASETS.names()]):
        raise InputError(f"unknown pool '{name}'. {suggest(name, known)}")
    source = _ONLY_POOLS[name]() if name in _ONLY_POOLS else DATASETS.build(name)
    samples = source.read(path)
    if samples.info.modality != "image":
        raise InputError(f"the pool '{name}' is {samples.info.modality} data. Name one of images.")
    images = (samples.train if source_split == "train" else samples.test).inputs
    return images[choose(len(images))]


def fit(images: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Stored images as raw ones of another size and number of channels."""
    raw = images / 255 if images.dtype == torch.uint8 else images.float()
    if raw.shape[1] == 3 and shape[0] != 3:
        luma = torch.tensor([0.299, 0.587, 0.114]).view(1, 3, 1, 1)  # ITU-R BT.601
        raw = (raw * luma).sum(dim=1, keepdim=True)
    if raw.shape[2:] != shape[1:]:
        raw = functional.interpolate(raw, shape[1:], mode="bilinear", antialias=True)
    return raw.expand(-1, *shape).clamp(0, 1)


def _folder(
    path: Path | None, split: str, choose: Callable[[int], Tensor], shape: tuple[int, ...]
) -> Tensor:
    """Any pictures. A fifth of them test, unless their names or folders say which do."""
    from .formats.pictures import PICTURES, read_pictures

    if path is None:
        raise InputError("the pool 'images' has no path. Give it a folder of pictures.")
    with Store(path) as store:
        files = store.find(PICTURES, "pictures")
        tests = [file.split in ("test", "val") for file in files]
        if all(tests) or not any(tests):
            tests = hold_back(torch.zeros(len(files)), 0.2).tolist()
        files = [f for f, is_test in zip(files, tests, strict=True) if is_test == (split == "test")]
        chosen = [files[place] for place in choose(len(files)).tolist()]
        return read_pictures(chosen, (3, *shape[1:]), fit=True)


def _some(size: int, count: int) -> Tensor:
    if count >= size:
        return torch.arange(size)
    return torch.randperm(size, generator=generator(0, "pool"))[:count]
