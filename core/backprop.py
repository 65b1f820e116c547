"""The gradient of a plain stack of layers under cross-entropy, without autograd.

On a small model, recording a graph and walking it take longer than the arithmetic. This writes
straight into the flat gradient. Only a convolution's rounding can differ from autograd's.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .convolutions import convolve
from .task import IGNORED

_aten: Any = torch.ops.aten
_MEAN = 1

Backward = Callable[[Tensor, bool], Tensor]
"""From the gradient of a layer's outputs, and whether its inputs need one, to theirs."""
Layer = Callable[[Tensor], tuple[Tensor, Backward]]


class ChannelsLast(nn.Module):
    """Lay images out pixel by pixel, as a CPU convolves and pools them fastest."""

    def forward(self, images: Tensor) -> Tensor:
        if not images.is_cpu:
            return images
        pixels = images.permute(0, 2, 3, 1)
        # `contiguous` would leave the strides of one-channel images, by which kernels choose.
        return pixels.reshape(-1).view(pixels.shape).permute(0, 3, 1, 2)


def backpropagation(module: nn.Module, flat: bool) -> Callable[[Tensor, Tensor], None] | None:
    """What sets every parameter's `grad`, which exists, from class ids and inputs, `flat` or not.

    It is None unless the module is a `Sequential` of layers known here, and nothing more.
    """
    if type(module) is not nn.Sequential or not all(map(_is_plain, (module, *module))):
        return None
    weights = [weight for part in module for weight in part._parameters.values()]
    if len(set(map(id, weights))) < len(weights) or not all(map(_trains, weights)):
        return None
    for part in module:
        flat |= type(part) is nn.Flatten
        if type(part) not in _LAYERS or (type(part) is nn.Linear and not flat):
            return None
    if not flat:
        return None
    layers = [_LAYERS[type(part)](part) for part in module]
    first = next(place for place, part in enumerate(module) if part._parameters)
    if type(module[first]) is nn.Conv2d:
        layers[first] = _convolution(module[first], first=True)
    one = torch.ones(())

    def backpropagate(values: Tensor, targets: Tensor) -> None:
        with torch.inference_mode():
            steps = []
            for layer in layers:
                values, backward = layer(values)
                steps.append(backward)
            logs = values.log_softmax(1)
            loss = logs, targets, None, _MEAN, IGNORED
            counted = _aten.nll_loss_forward.default(*loss)[1]
            slope = _aten.nll_loss_backward.default(one, *loss, counted)
            slope = torch._log_softmax_backward_data(slope, logs, 1, logs.dtype)
            for place in range(len(steps) - 1, first - 1, -1):
                slope = steps[place](slope, place > first)

    return backpropagate


def _is_plain(part: nn.Module) -> bool:
    hooks = part._forward_hooks, part._forward_pre_hooks, part._backward_hooks
    if any(hooks) or part._backward_pre_hooks or "forward" in vars(part):
        return False
    if isinstance(part, nn.Conv2d):
        return part.padding_mode == "zeros" and not isinstance(part.padding, str)
    if isinstance(part, nn.Flatten):
        return (part.start_dim, part.end_dim) == (1, -1)
    return not (isinstance(part, nn.Sequential) and part._parameters)


def _trains(weight: Tensor | None) -> bool:
    if weight is None or weight.grad is None:
        return False
    return weight.is_cpu and weight.requires_grad and not weight._backward_hooks


def _linear(part: Any) -> Layer:
    weight, bias = part.weight.detach(), part.bias.detach()
    turned, weight_slope, bias_slope = weight.t(), part.weight.grad, part.bias.grad

    def forward(inputs: Tensor) -> tuple[Tensor, Backward]:
        def backward(slope: Tensor, onward: bool) -> Tensor:
            torch.mm(slope.t(), inputs, out=weight_slope)
            torch.sum(slope, 0, out=bias_slope)
            return slope.mm(weight) if onward else slope

        return torch.addmm(bias, inputs, turned), backward

    return forward


def _convolution(part: Any, first: bool = False) -> Layer:
    def forward(inputs: Tensor) -> tuple[Tensor, Backward]:
        outputs, gradients = convolve(part, inputs, first)

        def backward(slope: Tensor, onward: bool) -> Tensor:
            slope, of_weight, of_bias = gradients(slope, onward)
            part.weight.grad.copy_(of_weight)
            part.bias.grad.copy_(of_bias)
            return slope

        return outputs, backward

    return forward


def _relu(_: Any) -> Layer:
    def forward(inputs: Tensor) -> tuple[Tensor, Backward]:
        outputs = inputs.relu()
        return outputs, lambda slope, _: _aten.threshold_backward.default(slope, outputs, 0)

    return forward


def _max_pool(part: Any) -> Layer:
    form = part.kernel_size, part.stride, part.padding, part.dilation, part.ceil_mode
    undo = _aten.max_pool2d_with_indices_backward.default

    def forward(inputs: Tensor) -> tuple[Tensor, Backward]:
        outputs, places = functional.max_pool2d_with_indices(inputs, *form)
        return outputs, lambda slope, _: undo(slope, inputs, *form, places)

    return forward


def _rearrangement(part: Any) -> Layer:
    return lambda inputs: (part.forward(inputs), lambda slope, _: slope.reshape(inputs.shape))


_LAYERS: dict[type, Callable[[Any], Layer]] = {
    nn.Linear: _linear,
    nn.Conv2d: _convolution,
    nn.ReLU: _relu,
    nn.MaxPool2d: _max_pool,
    nn.Flatten: _rearrangement,
    ChannelsLast: _rearrangement,
}
