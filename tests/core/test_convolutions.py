import copy

import pytest
import torch
from torch import nn

from fedsiege.core.convolutions import convolve
from fedsiege.core.seeds import seeded

CASES = {
    "patches": ((1, 4, 3), {"padding": 1}, (5, 1, 8, 8), True),
    "uneven patches": ((2, 4, (2, 3)), {"padding": (0, 2)}, (1, 2, 5, 6), True),
    "fourier": ((20, 50, 5), {}, (8, 20, 12, 12), False),
    "uneven fourier": ((16, 17, (5, 6)), {}, (9, 16, 11, 16), False),
    "fourier of one pixel": ((16, 16, 5), {}, (8, 16, 5, 5), False),
    "small but not first": ((1, 4, 3), {"padding": 1}, (5, 1, 8, 8), False),
    "padded": ((16, 16, 5), {"padding": 2}, (8, 16, 12, 12), False),
    "strided": ((16, 16, 5), {"stride": 2}, (8, 16, 12, 12), False),
    "dilated": ((1, 4, 3), {"dilation": 2}, (5, 1, 8, 8), True),
    "grouped": ((16, 16, 5), {"groups": 2}, (8, 16, 12, 12), False),
}


@pytest.mark.parametrize(("sizes", "options", "shape", "first"), CASES.values(), ids=CASES)
def test_outputs_and_gradients_are_those_of_autograd_in_float64(sizes, options, shape, first):
    with seeded(0):
        layer, inputs = nn.Conv2d(*sizes, **options), torch.randn(shape)
        exact, wide = copy.deepcopy(layer).double(), inputs.double().requires_grad_()
        expected = exact(wide)
        slope = torch.randn(expected.shape)
    expected.backward(slope.double())

    with torch.inference_mode():
        outputs, gradients = convolve(layer, inputs, first)
        of_inputs, of_weight, of_bias = gradients(slope, not first)

    pairs = [(outputs, expected), (of_weight, exact.weight.grad), (of_bias, exact.bias.grad)]
    for found, wanted in pairs + [(of_inputs, wide.grad)] * (not first):
        assert found.shape == wanted.shape
        assert (found - wanted).norm() < 2e-6 * wanted.norm()


def test_a_silent_channel_gets_a_gradient_of_exactly_zero():
    """Rules that vote on signs would count rounding noise as a vote."""
    with seeded(0):
        layer = nn.Conv2d(20, 50, 5)
        inputs, slope = torch.randn(8, 20, 12, 12), torch.randn(8, 50, 8, 8)
    inputs[:, 3], slope[:, 7] = 0, 0

    with torch.inference_mode():
        _, of_weight, _ = convolve(layer, inputs, False)[1](slope, True)

    assert not of_weight[:, 3].any() and not of_weight[7].any()
