"""Hessian-vector products from past steps, in the compact form of L-BFGS.

Byrd, Nocedal and Schnabel, Mathematical Programming, 1994.
"""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor


def hessian_products(
    steps: Sequence[Tensor],
    changes: Sequence[Tensor],
    vectors: Callable[[slice], Tensor],
    spans: Sequence[slice],
) -> Iterator[Tensor]:
    """H v for several v, as one float64 block for each span of columns.

    H takes the newest step to the newest change. Where the pairs define no H, the products are 0.

    Args:
        steps: The model's past moves s, oldest first.
        changes: The change of the gradient, y, that went with each.
        vectors: Gives some columns of the vectors v, one vector to a row.
    """
    count = len(steps)

    def pairs(span: slice) -> Tensor:
        return torch.stack([vector[span] for vector in (*steps, *changes)]).double()

    def inner_products(span: slice) -> Tensor:
        both = pairs(span)
        return both @ torch.cat([both[:count], vectors(span).double()]).T

    total = inner_products(spans[0])
    for span in spans[1:]:
        total += inner_products(span)
    gamma, mixing = _solve(total.cpu(), count)
    mixing = mixing.to(total.device)
    for span in spans:
        yield torch.addmm(vectors(span).double(), mixing, pairs(span), beta=gamma, alpha=-1)


def _solve(products: Tensor, count: int) -> tuple[float, Tensor]:
    """From [S; Y] [S; V]', the gamma and C for which H V = gamma V - C [S; Y]."""
    ss, sy = products[:count, :count], products[count:, :count].T
    gamma = sy[-1, -1] / ss[-1, -1]
    lower = sy.tril(-1)
    middle = torch.cat(
        [torch.cat([gamma * ss, lower], dim=1), torch.cat([lower.T, -sy.diag().diag()], dim=1)]
    )
    scale = torch.cat([gamma.expand(count), gamma.new_ones(count)])[:, None]
    solution, singular = torch.linalg.solve_ex(middle, scale * products[:, count:])
    if singular or not solution.isfinite().all():
        return 0.0, torch.zeros_like(solution.T)
    return float(gamma), (scale * solution).T
