"""How the rows of a derived `Updates` come from its source's: picked, scaled or mixed."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .columns import Block, Columns, library, widened

Kernel = Callable[[Block], Block]
"""From a block of the source's columns to the same columns of the derived rows, in float32."""


@dataclass(frozen=True)
class Pick:
    """Some of the source's `count` rows."""

    rows: Tensor
    count: int

    @property
    def matrix(self) -> Tensor:
        return torch.eye(self.count, dtype=torch.float64)[self.rows]

    def select(self, rows: Tensor) -> "Pick":
        return Pick(self.rows[rows], self.count)

    def scaled(self, factors: Tensor) -> "Pick | Scale":
        return self if bool((factors == 1).all()) else Scale(self, factors)

    def kernel(self, columns: Columns) -> Kernel:
        index = columns.operand(self.rows)
        return lambda block: block[index]


@dataclass(frozen=True)
class Scale:
    """Picked rows, each times a factor."""

    picked: Pick
    factors: Tensor

    @property
    def matrix(self) -> Tensor:
        return self.factors[:, None] * self.picked.matrix

    def select(self, rows: Tensor) -> "Scale":
        return Scale(self.picked.select(rows), self.factors[rows])

    def scaled(self, factors: Tensor) -> "Scale":
        return Scale(self.picked, factors * self.factors)

    def kernel(self, columns: Columns) -> Kernel:
        pick = self.picked.kernel(columns)
        multiply = _product(self.factors[:, None], columns, lambda left, right: left * right)
        return lambda block: multiply(pick(block))


@dataclass(frozen=True)
class Mix:
    """Weighted sums of the source's rows."""

    matrix: Tensor

    def select(self, rows: Tensor) -> "Mix":
        return Mix(self.matrix[rows])

    def scaled(self, factors: Tensor) -> "Mix":
        return Mix(factors[:, None] * self.matrix)

    def kernel(self, columns: Columns) -> Kernel:
        used = (self.matrix != 0).any(dim=0).nonzero()[:, 0]
        if 2 * len(used) > columns.count:
            return _product(self.matrix, columns, lambda left, right: left @ right)
        pick = Pick(used, columns.count).kernel(columns)
        multiply = _product(self.matrix[:, used], columns, lambda left, right: left @ right)
        return lambda block: multiply(pick(block))


RowMap = Pick | Scale | Mix


def weighted_sum(weights: Tensor) -> RowMap:
    """One row, from a weight for each of the source's."""
    used = weights.nonzero()[:, 0]
    return Pick(used, len(weights)).scaled(weights[used]) if len(used) == 1 else Mix(weights[None])


def _product(factors: Tensor, columns: Columns, times: Callable[[Block, Block], Block]) -> Kernel:
    sizes = factors.abs()[factors != 0]
    if not ((sizes < 1e-30) | (sizes > 1e30)).any():
        single = columns.operand(factors.float())
        return lambda block: times(single, block)
    # Clipping a row of 1e38, or stretching one of 1e-38, takes a factor that float32 cannot hold.
    double = columns.operand(factors)

    def in_float64(block: Block) -> Block:
        return library(block).asarray(times(double, widened(block)), dtype=library(block).float32)

    return in_float64
