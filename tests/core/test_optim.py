from functools import partial

import pytest
import torch

from fedsiege.core.optim import SGD, Adam

PAIRS = {
    "plain": (SGD, torch.optim.SGD),
    "decay": (partial(SGD, weight_decay=0.1), partial(torch.optim.SGD, weight_decay=0.1)),
    "momentum": (
        partial(SGD, momentum=0.9, weight_decay=0.1),
        partial(torch.optim.SGD, momentum=0.9, weight_decay=0.1),
    ),
    "adam": (partial(Adam, weight_decay=0.1), partial(torch.optim.Adam, weight_decay=0.1)),
    "adamw": (
        partial(Adam, weight_decay=0.1, decoupled=True),
        partial(torch.optim.AdamW, weight_decay=0.1),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_steps_are_those_of_torch_optim(name):
    draws = torch.Generator().manual_seed(0)
    ours = torch.randn(50, generator=draws)
    theirs = ours.clone().requires_grad_()
    optimizer, reference = PAIRS[name][0]([ours]), PAIRS[name][1]([theirs], lr=0.05)

    for _ in range(10):
        theirs.grad = torch.randn(50, generator=draws)
        gradient = theirs.grad.clone()
        optimizer.step([gradient], 0.05)
        assert torch.equal(gradient, theirs.grad)
        reference.step()

    torch.testing.assert_close(ours, theirs.detach())
