"""Order statistics of each column."""

import torch
from torch import Tensor

from ...core.updates import Updates


def column_median(updates: Updates, lower: bool = False) -> Tensor:
    """Of an even count, the midpoint of the central pair, or the `lower` of them."""
    count = len(updates)
    first = (count - 1) // 2
    return mean_of_ranks(updates, first, first + 1 if lower else count - first)


def mean_of_ranks(updates: Updates, first: int, stop: int) -> Tensor:
    """In each column, the mean of `sorted(column)[first:stop]`."""
    result = torch.empty(updates.width, device=updates.device)
    for span, block in updates.blocks():
        result[span] = block.sort(dim=0).values[first:stop].double().mean(dim=0)
    return result
