"""Random crops and mirroring of many images at once, on their device."""

import torch
from torch import Tensor
from torch.nn import functional


def augment(images: Tensor, padding: int, mirror: bool, generator: torch.Generator) -> Tensor:
    """Crop each image from its zero-padded self, and mirror it with probability one half.

    The draws are made on the CPU, so they are the same on every device.
    """
    count, _, height, width = images.shape
    if padding:
        top, left = torch.randint(2 * padding + 1, (2, count), generator=generator).to(
            images.device
        )
        crops = functional.pad(images, (padding,) * 4).unfold(2, height, 1).unfold(3, width, 1)
        images = crops[torch.arange(count, device=images.device), :, top, left]
    if mirror:
        turned = (torch.rand(count, generator=generator) < 0.5).to(images.device)
        images = torch.where(turned.view(-1, 1, 1, 1), images.flip(3), images)
    return images.contiguous()
