"""IBA's two networks. Each turns images into noise in [-1, 1] of the same shape."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.backprop import ChannelsLast


class UNet(nn.Module):
    """7,788,681 parameters for three channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.order = ChannelsLast()
        widths = (64, 128, 256, 512)
        self.down = nn.ModuleList(map(_block, (channels, *widths), widths))
        self.up = nn.ModuleList(_block(3 * width, width) for width in (256, 128, 64))
        self.out = nn.Sequential(nn.Conv2d(64, channels, 1), nn.BatchNorm2d(channels), nn.Tanh())

    def forward(self, images: Tensor) -> Tensor:
        levels: list[Tensor] = []
        images = self.order(images)
        for block in self.down:
            below = functional.avg_pool2d(levels[-1], 2, ceil_mode=True) if levels else images
            levels.append(block(below))
        features = levels.pop()
        for block in self.up:
            skip = levels.pop()
            features = block(torch.cat([_resize(features, skip.shape[-2:]), skip], dim=1))
        noise: Tensor = self.out(features)
        return noise


class Autoencoder(nn.Module):
    """288,963 parameters for one channel. It works at 28 x 28, and other sizes are resampled."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.order = ChannelsLast()
        self.layers = nn.Sequential(
            *_activated(nn.Conv2d(channels, 16, 3, 3, 1)),
            nn.MaxPool2d(2),
            *_activated(nn.Conv2d(16, 64, 3, 2, 1)),
            nn.MaxPool2d(2, stride=1),
            *_activated(nn.ConvTranspose2d(64, 128, 3, 2)),
            *_activated(nn.ConvTranspose2d(128, 64, 5, 3, 1)),
            nn.ConvTranspose2d(64, channels, 2, 2, 1),
            nn.BatchNorm2d(channels),
            nn.Tanh(),
        )

    def forward(self, images: Tensor) -> Tensor:
        return _resize(self.layers(self.order(_resize(images, (28, 28)))), images.shape[-2:])


def _activated(layer: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(inplace=True)]


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        *_activated(nn.Conv2d(inputs, outputs, 3, padding=1)),
        *_activated(nn.Conv2d(outputs, outputs, 3, padding=1)),
    )


def _resize(images: Tensor, size: tuple[int, ...]) -> Tensor:
    if images.shape[-2:] == size:
        return images
    return functional.interpolate(images, size, mode="bilinear", align_corners=True)
