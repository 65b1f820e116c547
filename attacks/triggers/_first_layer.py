"""A quicker gradient of a grey image under a network's first convolution.

A CPU's kernels work on eight channels at a time, so with one they waste most of their work, and
that layer alone took over a third of a search against FEMNIST's network.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

_FEWEST_VALUES = 1 << 13  # in a batch. With fewer, the loop below costs more than it saves


@contextmanager
def images_only(module: nn.Module, images: Tensor) -> Iterator[None]:
    """Within it, the first layer's weights may get no gradient."""
    layer = None
    if images.is_cpu and images.numel() >= _FEWEST_VALUES:
        layer = next((part for part in module.modules() if isinstance(part, nn.Conv2d)), None)
    if layer is None or not _is_plain(layer):
        yield
        return
    vars(layer)["forward"] = lambda inputs: cast(Any, _Convolution).apply(inputs, layer)
    try:
        yield
    finally:
        del layer.forward


def _is_plain(layer: nn.Conv2d) -> bool:
    if type(layer) is not nn.Conv2d or "forward" in vars(layer) or isinstance(layer.padding, str):
        return False
    form = layer.in_channels, layer.stride, layer.dilation, layer.padding_mode
    return form == (1, (1, 1), (1, 1), "zeros")


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, layer: nn.Conv2d) -> Tensor:
        ctx.layer, ctx.shape = layer, images.shape
        return functional.conv2d(images, layer.weight, layer.bias, padding=layer.padding)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None]:
        """One product gives each kernel position's share, and the shares are added in place."""
        weight, (top, left) = ctx.layer.weight, ctx.layer.padding
        count, _, rows, columns = slope.shape
        height, width = ctx.shape[-2:]
        shares = weight.flatten(1).t() @ slope.permute(0, 2, 3, 1).flatten(0, 2).t()
        total = slope.new_zeros(count, 1, height + 2 * top, width + 2 * left)
        for share, (y, x) in zip(shares, product(*map(range, weight.shape[2:])), strict=True):
            total[..., y : y + rows, x : x + columns].add_(share.view(count, 1, rows, columns))
        return total[..., top : top + height, left : left + width], None
