"""A convolution and its gradients on a CPU, by whichever of three ways is fastest for its shape.

Torch's kernels are built for many channels. The two other ways are matrix products, and agree with
the kernels to within rounding. The choice depends on shapes alone, so every client makes the same.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Gradients = Callable[[Tensor, bool], tuple[Tensor, Tensor, Tensor]]
"""From the outputs' gradient, and whether the inputs need one: theirs, the weight's, the bias's."""
Pair = tuple[int, int]

_aten: Any = torch.ops.aten


def convolve(layer: Any, inputs: Tensor, first: bool) -> tuple[Tensor, Gradients]:
    """The outputs of a `Conv2d` with a bias. The inputs of a `first` layer get no gradient."""
    if (*layer.stride, *layer.dilation, layer.groups) != (1,) * 5:
        return _by_kernels(layer, inputs)
    count, channels, *sides = inputs.shape
    if first and channels * math.prod(sides) <= 64 and max(layer.kernel_size) <= 3:
        return _by_patches(layer, inputs)
    saves = min(layer.kernel_size) >= 5 and max(sides) <= 16 and not any(layer.padding)
    if saves and min(channels, layer.out_channels) >= 16 and count >= 8:
        return _by_fourier(layer, inputs)
    return _by_kernels(layer, inputs)


def _by_kernels(layer: Any, inputs: Tensor) -> tuple[Tensor, Gradients]:
    weight, bias = layer.weight, layer.bias
    form = layer.stride, layer.padding, layer.dilation, False, (0, 0), layer.groups

    def gradients(slope: Tensor, onward: bool) -> Any:
        backward = _aten.convolution_backward.default
        return backward(slope, inputs, weight, bias.shape, *form, (onward, True, True))

    return torch.convolution(inputs, weight, bias, *form), gradients


def _by_patches(layer: Any, inputs: Tensor) -> tuple[Tensor, Gradients]:
    """One product copies out each output pixel's inputs, and a second applies the weights."""
    weight, count = layer.weight, len(inputs)
    copier, sides = _copier(inputs.shape[1:], layer.kernel_size, layer.padding)
    patches = inputs.reshape(count, -1).mm(copier).view(count * math.prod(sides), -1)
    outputs = functional.linear(patches, weight.flatten(1), layer.bias)

    def gradients(slope: Tensor, onward: bool) -> tuple[Tensor, Tensor, Tensor]:
        pixels = slope.permute(0, 2, 3, 1).reshape(outputs.shape)
        return slope, patches.T.mm(pixels).T.view(weight.shape), pixels.sum(0)

    return outputs.view(count, *sides, -1).permute(0, 3, 1, 2), gradients


@cache
def _copier(shape: torch.Size, kernel: Pair, padding: Pair) -> tuple[Tensor, list[int]]:
    """The matrix of zeros and ones from an image to its patches, and the outputs' sides."""
    pixels = torch.eye(shape.numel()).view(-1, *shape)
    sides = [n + 2 * p - k + 1 for n, k, p in zip(shape[1:], kernel, padding, strict=True)]
    return functional.unfold(pixels, kernel, padding=padding).mT.flatten(1), sides


def _by_fourier(layer: Any, inputs: Tensor) -> tuple[Tensor, Gradients]:
    """At each frequency a convolution is one product over the channels.

    With a kernel of 5 x 5 on 12 x 12 pixels, that is under half the multiplications in all.
    """
    weight = layer.weight
    _, channels, height, width = inputs.shape
    (down, kernel_down, back_down), (across, kernel_across, back_across) = (
        _transforms(side, size)
        for side, size in zip((height, width), weight.shape[2:], strict=True)
    )
    of_kernel = torch.kron(kernel_down, kernel_across)
    spectra = _spectra(inputs, down, across)
    filters = of_kernel.mm(weight.flatten(2).flatten(0, 1).T).view(len(spectra), -1, channels)
    outputs = _images(spectra.bmm(filters.mT), back_down, back_across)

    def gradients(slope: Tensor, onward: bool) -> tuple[Tensor, Tensor, Tensor]:
        slopes = _spectra(slope, back_down, back_across)
        of_weight = slopes.mT.bmm(spectra).flatten(1).T.mm(of_kernel).view(weight.shape)
        of_inputs = _images(slopes.bmm(filters), down, across) if onward else slope
        return of_inputs, of_weight, slope.sum((0, 2, 3))

    return outputs.add_(layer.bias.view(-1, 1, 1)), gradients


def _spectra(images: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """(count, channels, height, width) -> (frequencies, count, channels)."""
    count, channels, height, width = images.shape
    rows = down.mm(images.permute(2, 3, 0, 1).reshape(height, -1))
    return (across @ rows.view(len(down), width, -1)).view(-1, count, channels)


def _images(spectra: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """The transpose of `_spectra`, laid out channels last."""
    rows = down.T.mm(spectra.view(len(down), -1))
    pixels = across.T @ rows.view(len(rows), len(across), -1)
    images = pixels.view(*pixels.shape[:2], *spectra.shape[1:]).permute(2, 3, 0, 1)
    return images.contiguous(memory_format=torch.channels_last)


@cache
def _transforms(side: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Real A, B and C, such that a line x under a kernel w gives `C.T @ ((A @ x) * (B @ w))`.

    They are the discrete Fourier transform, with each complex product done as three real ones.
    """
    places, rows = torch.arange(side, dtype=torch.float64), []
    for frequency in range(side // 2 + 1):
        angles = 2 * math.pi * frequency / side * places
        cos, sin = angles.cos(), angles.sin()
        if 2 * frequency % side == 0:
            rows.append((cos, cos, cos))
        else:
            rows += [
                (cos + sin, cos, 2 * (cos + sin)),
                (cos, cos + sin, -2 * sin),
                (sin, sin - cos, 2 * cos),
            ]
    line, kernel, back = map(torch.stack, zip(*rows, strict=True))
    return line.float(), kernel[:, :size].float(), (back[:, : side - size + 1] / side).float()
