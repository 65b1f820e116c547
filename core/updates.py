"""A round's updates as a K x D matrix, and a filter's verdict on them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from .columns import Block, Columns, blas_has_small_kernel, empty, library, serial_blas, widened
from .rowmaps import Mix, Pick, RowMap, weighted_sum

T = TypeVar("T")

CANCELLED = 1e-8
"""A squared distance below this share of the two squared norms has lost too many digits."""
CANCELLED_IN_FLOAT32 = 1e-2
FEW_ROWS = 32
WIDE = 1 << 20
"""From this many columns on, a few rows' distances are first tried in float32."""


class Updates:
    """One row per client, ordered by id. Every value is finite.

    Selecting, scaling or mixing rows gives a new `Updates` over the same memory, so the matrix
    is never copied and its Gram matrix is computed once. Results of size K or K x K are float64
    on the CPU. Results of size D are float32 on `device`.

    Attributes:
        ids: The client behind each row. After mixing, rows are merely numbered.
        members: The clients in each row: one, or a group. None once rows have been mixed.
        buffers: Each client's change of the float buffers, K x B.
        num_examples: Claimed sample counts.
        steps: Claimed optimiser steps.
    """

    def __init__(
        self,
        matrix: Tensor,
        ids: Sequence[int] | None = None,
        *,
        buffers: Tensor | None = None,
        num_examples: Sequence[float] | Tensor | None = None,
        steps: Sequence[float] | Tensor | None = None,
        device: torch.device | None = None,
    ) -> None:
        count = len(matrix)
        self.ids = tuple(range(count) if ids is None else ids)
        self.members: tuple[tuple[int, ...], ...] | None = tuple((id,) for id in self.ids)
        self.buffers = matrix.new_zeros(count, 0) if buffers is None else buffers
        self.num_examples = _per_row(num_examples, count)
        self.steps = _per_row(steps, count)
        self.device = device or matrix.device
        self.width = matrix.shape[1]
        self.is_mixed = False
        self._columns = Columns(matrix, self.device)
        self._source: Updates | None = None
        self._map: RowMap = Pick(torch.arange(count), count)

    @classmethod
    def of_groups(
        cls, matrix: Tensor, buffers: Tensor, members: Sequence[Sequence[int]]
    ) -> "Updates":
        """Rows that each stand for several clients, and hold nothing of their single updates."""
        groups = cls(matrix, buffers=buffers)
        groups.members, groups.is_mixed = tuple(map(tuple, members)), True
        return groups

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, keep: Tensor) -> "Updates":
        """The rows where a mask is true."""
        rows = keep.cpu().nonzero()[:, 0]
        if len(rows) == len(self):
            return self
        derived = self._derive(self._map.select(rows))
        derived.ids = tuple(self.ids[row] for row in rows.tolist())
        if self.members is not None:
            derived.members = tuple(self.members[row] for row in rows.tolist())
        derived.buffers = self.buffers[rows]
        derived.num_examples, derived.steps = self.num_examples[rows], self.steps[rows]
        return derived

    def scaled(self, factors: Tensor) -> "Updates":
        """Each row times its factor."""
        return self._derive(self._map.scaled(factors.to("cpu", torch.float64)))

    def clipped(self, bound: float) -> "Updates":
        """Each row shortened to a norm of at most `bound`."""
        return self.scaled(torch.where(self.norms > bound, bound / self.norms, 1.0))

    def mixed(self, mixing: Tensor) -> "Updates":
        """The rows of `mixing @ X`, which no longer belong to single clients."""
        mixing = mixing.to("cpu", torch.float64)
        derived = self._derive(Mix(self._over_source(mixing)))
        derived.ids, derived.members, derived.is_mixed = tuple(range(len(mixing))), None, True
        derived.buffers = mixing.to(self.buffers) @ self.buffers
        derived.num_examples, derived.steps = mixing @ self.num_examples, mixing @ self.steps
        return derived

    def regroups(self, other: "Updates") -> bool:
        """Whether these are `other`'s rows, or the means of groups that take each of them once."""
        if self is other:
            return True
        if self._source is not (other if other._source is None else other._source):
            return False
        before, after = other._map.matrix, self._map.matrix
        if self.members is not None or not len(self):
            return torch.equal(before, after)
        members = ((after != 0).double() @ (before != 0).double().T > 0).double()
        means = members / members.sum(dim=1, keepdim=True) @ before
        return bool((members.sum(dim=0) == 1).all()) and torch.allclose(means, after, atol=0)

    def blocks(self) -> Iterator[tuple[slice, Tensor]]:
        """The matrix in column blocks. Never write to a block."""
        for span in self._columns.spans():
            yield span, self.columns(span)

    def columns(self, index: slice | Tensor) -> Tensor:
        """Some columns of every row."""
        if not self.is_mixed:
            return torch.as_tensor(self._read(index))
        with serial_blas():
            return torch.as_tensor(self._read(index))

    def map_columns(self, function: Callable[[Block], Block], by_row: bool = False) -> Tensor:
        """One value for each column, from a function of a block: (K, n) -> (n,)."""
        read, result = self._read, empty(self.width, self.device)
        values = self._columns.operand(result)

        def fill(spans: list[slice]) -> None:
            for span in spans:
                values[span] = function(read(span))

        self._columns.sweep(fill, self._columns.spans(by_row=by_row))
        return result

    def sum_blocks(
        self, function: Callable[[slice, Block], Block], columns: slice = slice(None)
    ) -> Tensor:
        """The sum of a small result over the blocks. It alone comes back from the device."""
        read, spans = self._read, self._columns.spans(columns, wide=True)
        sums = self._columns.sweep(lambda share: sum(function(s, read(s)) for s in share), spans)
        return torch.as_tensor(sum(sums)).to("cpu", torch.float64)

    def row(self, index: int) -> Tensor:
        """A copy."""
        if self._source is None and self.device.type == "cpu":
            return empty(self.width, self.device).copy_(self.columns(slice(None))[index])
        return self.combine(torch.eye(len(self), dtype=torch.float64)[index])

    def combine(self, weights: Tensor) -> Tensor:
        """The weighted sum of the rows: (K,) -> (D,)."""
        weights = self._over_source(weights.to("cpu", torch.float64)[None])[0]
        mix = weighted_sum(weights).kernel(self._columns)
        return (self if self._source is None else self._source).map_columns(lambda b: mix(b)[0])

    def mean(self) -> Tensor:
        return self.combine(torch.full((len(self),), 1 / len(self), dtype=torch.float64))

    def dot(self, vector: Tensor) -> Tensor:
        """Each row's inner product with a vector: (D,) -> (K,)."""
        if self._source is not None:
            return self._map.matrix @ self._source.dot(vector)
        other = self._columns.operand(vector)
        return self.sum_blocks(lambda span, block: widened(block) @ widened(other[span]))

    def distances_to(self, vector: Tensor) -> Tensor:
        """Each row's distance from a vector: (D,) -> (K,)."""
        other = self._columns.operand(vector)

        def squares(span: slice, block: Block) -> Block:
            wide = widened(block)
            wide -= widened(other[span])
            return _squares(wide)

        return self.sum_blocks(squares).sqrt()

    def by_client(self, values: Sequence[T]) -> dict[int, T]:
        """One value for each row, under each of the row's clients. Mixed rows have none."""
        rows = zip(self.members or (), values, strict=self.members is not None)
        return {client: value for clients, value in rows for client in clients}

    @cached_property
    def gram(self) -> Tensor:
        if self._source is not None:
            total = self._map.matrix @ self._source.gram @ self._map.matrix.T
        else:
            total = self.sum_blocks(lambda _, block: _products(widened(block)))
        return (total + total.T) / 2

    @cached_property
    def norms(self) -> Tensor:
        """They take one pass over the matrix, unless its Gram matrix is at hand."""
        if self.is_mixed or "gram" in vars(self):
            return self.gram.diagonal().clamp(min=0).sqrt()
        if self._source is not None:
            return self._map.matrix.abs() @ self._source.norms
        return self.sum_blocks(lambda _, block: _squares(widened(block))).sqrt()

    @cached_property
    def squared_distances(self) -> Tensor:
        """Exactly symmetric, and exactly alike for equal rows, so that their scores tie."""
        quick = self._float32_gram()
        gram, cancelled = (self.gram, CANCELLED) if quick is None else (quick, CANCELLED_IN_FLOAT32)
        distances = self._distances_among(torch.arange(len(self)), gram, cancelled)
        twins = (distances == 0).byte().argmax(dim=1)
        return distances[twins][:, twins]

    @cached_property
    def cosines(self) -> Tensor:
        return cosines(self.gram)

    def model_gram(self, parameters: Tensor) -> Tensor:
        """Inner products between the clients' models, `parameters` plus each row."""
        along = self.dot(parameters)
        return self.gram + (along[:, None] + along[None, :]) + norm(parameters) ** 2

    def _float32_gram(self) -> Tensor | None:
        """Each block's products in float32, summed in float64, if that is worth it and in range."""
        if self._source is not None or "gram" in vars(self) or self.device.type != "cpu":
            return None
        if self.width < WIDE or len(self) > FEW_ROWS:
            return None
        upper = self.sum_blocks(lambda _, block: _upper_products(block))
        squares = upper.diagonal()
        in_range = bool(upper.isfinite().all() & (squares > 1e-24).all())
        return upper + upper.T - squares.diag() if in_range else None

    def _distances_among(self, rows: Tensor, gram: Tensor, cancelled: float = CANCELLED) -> Tensor:
        sizes = gram.diagonal()[:, None] + gram.diagonal()[None, :]
        distances = (sizes - 2 * gram).clamp(min=0).fill_diagonal_(0)
        doubtful = (distances < cancelled * sizes).fill_diagonal_(False)
        # Measure each huddle of rows again from its first member. Subtracting pair by pair would
        # let colluders who send one row cost the server a pass for every two of them.
        while doubtful.any():
            first = doubtful.any(dim=1).nonzero()[0]
            huddle = torch.cat([first, doubtful[first[0]].nonzero()[:, 0]])
            pairs = huddle[:, None], huddle[None, :]
            distances[pairs] = self._distances_among(rows[huddle], self._offset_gram(rows[huddle]))
            doubtful[pairs] = False
        return distances

    def _offset_gram(self, rows: Tensor) -> Tensor:
        """The Gram matrix of some rows, each minus the first of them."""
        index = self._columns.operand(rows)

        def products(_: slice, block: Block) -> Block:
            wide = widened(block[index])
            return _products(wide - wide[0])

        total = self.sum_blocks(products)
        return (total + total.T) / 2

    @cached_property
    def _read(self) -> Callable[[slice | Tensor], Block]:
        columns = self._columns
        if self._source is None:
            return columns.read
        mix = self._map.kernel(columns)
        return lambda index: mix(columns.read(index))

    def _over_source(self, mixing: Tensor) -> Tensor:
        return mixing if self._source is None else mixing @ self._map.matrix

    def _derive(self, rows: RowMap) -> "Updates":
        derived = copy.copy(self)
        for name, member in vars(Updates).items():
            if isinstance(member, cached_property):
                vars(derived).pop(name, None)
        derived._source = self if self._source is None else self._source
        derived._map = rows
        return derived


@dataclass(frozen=True)
class Verdict:
    """A filter's decision on each row, with its evidence.

    Attributes:
        keep: A mask on the CPU.
        scores: The figure that the decision rests on.
        details: Further figures by name, one per row.
        reasons: Why a row was rejected, by row index, where the filter can say.
    """

    keep: Tensor
    scores: Tensor | None = None
    details: dict[str, Tensor] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)

    @classmethod
    def keep_lowest(cls, scores: Tensor, count: int) -> "Verdict":
        """Keep the `count` lowest scores. Ties go to the lowest index."""
        keep = torch.zeros(len(scores), dtype=torch.bool)
        keep[scores.cpu().argsort(stable=True)[:count]] = True
        return cls(keep, scores)


def cosines(gram: Tensor) -> Tensor:
    """Cosines from inner products. A cosine with a zero vector is 0."""
    norms = gram.diagonal().clamp(min=0).sqrt()
    lengths = norms[:, None] * norms[None, :]
    return torch.where(lengths > 0, gram / lengths, 0.0).clamp(-1, 1)


def norm(vector: Tensor) -> float:
    """A vector's norm in float64, without a float64 copy of it."""
    return float(Updates(vector[None]).norms)


def _products(wide: Block) -> Block:
    count = len(wide)
    if count > FEW_ROWS or not isinstance(wide, np.ndarray):
        return wide @ wide.T
    # `matmul` would hold the interpreter's lock for so small a result.
    if not blas_has_small_kernel():
        return np.dot(wide, wide.T)
    # A thin band fits that kernel, and packing takes most of a symmetric product's time.
    products, band = np.empty((count, count)), min(6, (count + 1) // 2) or 1
    for top in range(0, count, band):
        np.dot(wide[top : top + band], wide.T, out=products[top : top + band])
    return products


def _upper_products(block: Block) -> Block:
    """Row by row, since BLAS takes longer to pack so thin a matrix than to multiply it."""
    products = np.zeros((len(block), len(block)))
    for row, values in enumerate(block):
        products[row, row:] = block[row:] @ values
    return products


def _squares(wide: Block) -> Block:
    return library(wide).linalg.vecdot(wide, wide)


def _per_row(values: Sequence[float] | Tensor | None, count: int) -> Tensor:
    return torch.as_tensor([1.0] * count if values is None else values, dtype=torch.float64).cpu()
