"""3DFed's noise masks, and how it reads and answers the feedback of its indicators."""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

from ...core.optim import SGD
from ...core.packing import State

Fate = Literal["accepted", "clipped", "rejected"]

_NOTHING = 1e-5  # the largest ratio that an update which was dropped can leave


def noise_masks(
    rows: Tensor,
    members: int,
    alpha: float,
    steps: int,
    random: torch.Generator,
    interrupt: Callable[[], None],
) -> Tensor:
    """A mask on some rows of an update for each member of a group. The masks sum to zero.

    They make the rows large, so that the target's row does not stand out. Alpha weighs that
    against the masks' own size.
    """
    masks = 0.01 * torch.randn(members, *rows.shape, generator=random).to(rows)
    masks = (masks - masks.mean(dim=0)).requires_grad_()
    optimizer, multiplier = SGD([masks], momentum=0.9, weight_decay=5e-4), 1.0
    for _ in range(steps):
        interrupt()
        with torch.enable_grad():
            faint = (0.1 / (rows + masks).abs().sum(dim=2)).sum()
            size, left_over = masks.flatten(1).norm(dim=1).sum(), masks.sum(dim=0).norm()
            loss = alpha * faint + 0.03 * (1 - alpha) * size + 0.01 * multiplier * left_over
            optimizer.step(torch.autograd.grad(loss / (1 + multiplier), masks), 0.1)
        multiplier += 0.1 * float(masks.detach().sum(dim=0).norm())
    return (masks - masks.mean(dim=0)).detach()


def fates(ratios: Tensor) -> list[Fate] | None:
    """What became of each submission, or None if the server adds noise."""
    if ((ratios > 1) | (ratios < -_NOTHING)).any():
        return None
    high = 0.8 * float(ratios.max())
    return [
        "rejected" if ratio <= _NOTHING else "accepted" if ratio > high else "clipped"
        for ratio in ratios.tolist()
    ]


def adapt(state: State, found: Sequence[Fate] | None, random: torch.Generator) -> State:
    """The next `alphas` and `decoys`. A submission's entry in `groups` is None for a decoy."""
    alphas: list[float] = state["alphas"]
    if found is None:
        return state | {"alphas": [0.1] * len(alphas), "noisy": True}

    def of(group: int | None) -> list[Fate]:
        return [fate for fate, own in zip(found, state["groups"], strict=True) if own == group]

    accepted_decoys = of(None).count("accepted")
    all_rejected = all(set(of(group)) == {"rejected"} for group in range(len(alphas)))
    decoys = state["decoys"] - accepted_decoys + (all_rejected and not accepted_decoys)

    good = sorted(
        alpha
        for group, alpha in enumerate(alphas)
        if 5 * of(group).count("accepted") >= 4 * len(of(group))
    )
    low, high = (good[0], good[0] + 0.1) if good else (0.0, 1.0)
    if len(good) == len(alphas):
        high = good[:2][-1]
    return state | {"alphas": draw_alphas(len(alphas), random, low, high), "decoys": decoys}


def draw_alphas(
    count: int, random: torch.Generator, low: float = 0.0, high: float = 1.0
) -> list[float]:
    uniform = torch.rand(count, generator=random, dtype=torch.float64)
    return (low + (high - low) * uniform).clamp(0.01, 0.99).tolist()
