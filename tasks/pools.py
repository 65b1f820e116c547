"""Images from outside the task, for edge-case triggers and for defenses that plant a backdoor."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..core.errors import InputError
from ..core.task import TaskInfo
from .registry import DATASETS


def read_pool(name: str, path: Path | None, split: str, info: TaskInfo) -> Tensor:
    samples = DATASETS.build(name).read(path)
    if samples.info.modality != "image":
        raise InputError(f"the pool '{name}' is {samples.info.modality} data. Name one of images.")
    return (samples.train if split == "train" else samples.test).inputs


def fit(images: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Stored images as raw ones of another size and number of channels."""
    raw = images / 255 if images.dtype == torch.uint8 else images.float()
    if raw.shape[1] == 3 and shape[0] != 3:
        luma = torch.tensor([0.299, 0.587, 0.114]).view(1, 3, 1, 1)  # ITU-R BT.601
        raw = (raw * luma).sum(dim=1, keepdim=True)
    if raw.shape[2:] != shape[1:]:
        raw = functional.interpolate(raw, shape[1:], mode="bilinear", antialias=True)
    return raw.expand(-1, *shape).clamp(0, 1)
