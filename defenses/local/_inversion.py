"""Trigger inversion: the smallest patch that makes a frozen model answer with one class.

Wang et al., IEEE Symposium on Security and Privacy 2019 (Neural Cleanse).
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ...core.optim import Adam

_SUCCESS, _PATIENCE, _RAISE = 0.85, 10, 1.5
_EDGE = 1 - 1e-6  # tanh never reaches 1


def stamp(trigger: Tensor, inputs: Tensor) -> Tensor:
    """A trigger is an image with one more channel, the first, for its mask."""
    return inputs.lerp(trigger[1:], trigger[:1])


def mask_size(trigger: Tensor) -> float:
    return float(trigger[0].sum())


def invert(
    forward: Callable[[Tensor], Tensor], inputs: Tensor, target: int, start: Tensor, steps: int
) -> Tensor | None:
    """The trigger with the smallest mask that sends 85% of the inputs to `target`, if any did.

    Args:
        forward: Raw inputs to logits.
        start: The trigger to begin from.
    """
    free = ((2 * start - 1) * _EDGE).atanh()
    optimizer = Adam([free], betas=(0.5, 0.9))
    targets = torch.full((len(inputs),), target, device=inputs.device)
    best, smallest, streak = None, torch.inf, 0
    cost = 1e-3  # of the mask's size: it rises while the trigger works, and falls while it fails
    for _ in range(steps):
        squashed = free.tanh()
        trigger = ((squashed + 1) / 2).requires_grad_()
        with torch.enable_grad():
            logits = forward(stamp(trigger, inputs))
            (slope,) = torch.autograd.grad(functional.cross_entropy(logits, targets), trigger)
        trigger = trigger.detach()
        slope[0] += cost
        optimizer.step([slope * (1 - squashed.square()) / 2], 0.1)

        if int((logits.argmax(dim=1) == target).sum()) >= _SUCCESS * len(inputs) - 1e-9:
            streak = max(streak, 0) + 1
            if (size := mask_size(trigger)) < smallest:
                best, smallest = trigger, size
        else:
            streak = min(streak, 0) - 1
        if abs(streak) == _PATIENCE:
            cost, streak = cost * (_RAISE if streak > 0 else _RAISE**-1.5), 0
    return best
