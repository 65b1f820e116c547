"""SGD and Adam over plain tensors.

Constructing any `torch.optim` optimiser imports `torch._dynamo`, which costs each client about
60 MB and two seconds. These take the same steps, and the tests hold them to that.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor


class Optimizer(Protocol):
    def step(self, gradients: Sequence[Tensor], lr: float) -> None:
        """Move the tensors in place. The gradients are left as they were."""


class SGD:
    def __init__(
        self, tensors: Sequence[Tensor], momentum: float = 0.0, weight_decay: float = 0.0
    ) -> None:
        self._tensors = [tensor.detach() for tensor in tensors]
        # Torch would make a tensor of a number at each step, which costs as much as the product.
        self._momentum = torch.tensor(momentum, dtype=torch.float32) if momentum else None
        self._decay = weight_decay
        self._velocity = [torch.zeros_like(t) for t in self._tensors] if momentum else []

    def step(self, gradients: Sequence[Tensor], lr: float) -> None:
        for place, (tensor, direction) in enumerate(zip(self._tensors, gradients, strict=True)):
            if self._momentum is not None:
                direction = self._velocity[place].mul_(self._momentum).add_(direction)
                if self._decay:
                    direction.add_(tensor, alpha=self._decay)
            elif self._decay:
                direction = direction.add(tensor, alpha=self._decay)
            tensor.add_(direction, alpha=-lr)


class Adam:
    """Adam, or AdamW when the decay is `decoupled`."""

    def __init__(
        self,
        tensors: Sequence[Tensor],
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        decoupled: bool = False,
    ) -> None:
        self._tensors = [tensor.detach() for tensor in tensors]
        self._betas, self._decay, self._decoupled = betas, weight_decay, decoupled
        self._mean = [torch.zeros_like(tensor) for tensor in self._tensors]
        self._square = [torch.zeros_like(tensor) for tensor in self._tensors]
        self._steps = 0

    def step(self, gradients: Sequence[Tensor], lr: float) -> None:
        slopes = list(gradients)
        if self._decay and self._decoupled:
            torch._foreach_mul_(self._tensors, 1 - lr * self._decay)
        elif self._decay:
            slopes = list(torch._foreach_add(slopes, self._tensors, alpha=self._decay))
        first, second = self._betas
        self._steps += 1
        torch._foreach_lerp_(self._mean, slopes, 1 - first)
        torch._foreach_mul_(self._square, second)
        torch._foreach_addcmul_(self._square, slopes, slopes, 1 - second)
        spread = list(torch._foreach_sqrt(self._square))
        torch._foreach_div_(spread, math.sqrt(1 - second**self._steps))
        torch._foreach_add_(spread, 1e-8)
        torch._foreach_addcdiv_(self._tensors, self._mean, spread, -lr / (1 - first**self._steps))
