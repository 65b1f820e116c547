"""A round's updates as a K x D matrix, and a filter's verdict on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

BLOCK_VALUES = 1 << 18


class Updates:
    """One row per client, ordered by id.

    Selecting, scaling or mixing rows gives a new `Updates` over the same memory, so the matrix
    is never copied and its Gram matrix is computed once. Results of size K or K x K are float64
    on the CPU. Results of size D are float32 on `device`.

    Attributes:
        ids: The client behind each row. After mixing, rows are merely numbered.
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
        self.buffers = matrix.new_zeros(count, 0) if buffers is None else buffers
        self.num_examples = _per_row(num_examples, count)
        self.steps = _per_row(steps, count)
        self.device = device or matrix.device
        self.width = matrix.shape[1]
        self.is_mixed = False
        self._matrix = matrix
        self._source: Updates | None = None
        self._mixing: Tensor | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, keep: Tensor) -> "Updates":
        """The rows where a mask is true."""
        rows = keep.nonzero()[:, 0]
        ids = [self.ids[row] for row in rows.tolist()]
        picked = torch.eye(len(self), dtype=torch.float64)[rows]
        return self._derive(
            picked, ids, self.buffers[rows], self.num_examples[rows], self.steps[rows]
        )

    def scaled(self, factors: Tensor) -> "Updates":
        """Each row times its factor."""
        mixing = torch.diag(factors.double())
        return self._derive(mixing, self.ids, self.buffers, self.num_examples, self.steps)

    def clipped(self, bound: float) -> "Updates":
        """Each row shortened to a norm of at most `bound`."""
        return self.scaled(torch.where(self.norms > bound, bound / self.norms, 1.0))

    def mixed(self, mixing: Tensor) -> "Updates":
        """The rows of `mixing @ X`, which no longer belong to single clients."""
        mixing = mixing.double()
        buffers = mixing.to(self.buffers) @ self.buffers
        return self._derive(mixing, None, buffers, mixing @ self.num_examples, mixing @ self.steps)

    def blocks(self, columns: slice = slice(None)) -> Iterator[tuple[slice, Tensor]]:
        """The matrix, or some of its columns, in column blocks. Never write to a block."""
        start, stop, _ = columns.indices(self.width)
        step = max(1, BLOCK_VALUES // max(1, len(self._matrix)))
        for left in range(start, stop, step):
            span = slice(left, min(left + step, stop))
            yield span, self.columns(span)

    def columns(self, index: slice | Tensor) -> Tensor:
        """Some columns of every row."""
        block = self._matrix[:, index].to(self.device)
        return block if self._mixing is None else self._mixing.to(block) @ block

    def row(self, index: int) -> Tensor:
        return self.combine(torch.eye(len(self), dtype=torch.float64)[index])

    def combine(self, weights: Tensor) -> Tensor:
        """The weighted sum of the rows: (K,) -> (D,)."""
        weights = weights.double() if self._mixing is None else weights.double() @ self._mixing
        return (weights.to(self._matrix) @ self._matrix).to(self.device)

    def mean(self) -> Tensor:
        return self.combine(torch.full((len(self),), 1 / len(self), dtype=torch.float64))

    def dot(self, vector: Tensor) -> Tensor:
        """Each row's inner product with a vector: (D,) -> (K,)."""
        total = torch.zeros(len(self), dtype=torch.float64, device=self.device)
        for span, block in self.blocks():
            total += block.double() @ vector[span].double()
        return total.cpu()

    @cached_property
    def gram(self) -> Tensor:
        if self._source is not None and self._mixing is not None:
            return self._mixing @ self._source.gram @ self._mixing.T
        total = torch.zeros(len(self), len(self), dtype=torch.float64, device=self.device)
        for _, block in self.blocks():
            wide = block.double()
            total += wide @ wide.T
        return ((total + total.T) / 2).cpu()

    @cached_property
    def norms(self) -> Tensor:
        return self.gram.diagonal().clamp(min=0).sqrt()

    @cached_property
    def squared_distances(self) -> Tensor:
        squares = self.gram.diagonal()
        distances = (squares[:, None] + squares[None, :] - 2 * self.gram).clamp(min=0)
        return distances.fill_diagonal_(0)

    @cached_property
    def cosines(self) -> Tensor:
        return cosines(self.gram)

    def model_gram(self, parameters: Tensor) -> Tensor:
        """Inner products between the clients' models, `parameters` plus each row."""
        along = self.dot(parameters)
        return (
            self.gram + along[:, None] + along[None, :] + parameters.double().square().sum().cpu()
        )

    def _derive(
        self,
        mixing: Tensor,
        ids: Sequence[int] | None,
        buffers: Tensor,
        sizes: Tensor,
        steps: Tensor,
    ) -> "Updates":
        derived = Updates(self._matrix, buffers=buffers, device=self.device)
        derived.ids = tuple(range(len(mixing)) if ids is None else ids)
        derived.num_examples, derived.steps = sizes, steps
        derived.is_mixed = self.is_mixed or ids is None
        derived._source = self if self._source is None else self._source
        derived._mixing = mixing if self._mixing is None else mixing @ self._mixing
        return derived


@dataclass(frozen=True)
class Verdict:
    """A filter's decision on each row, with its evidence.

    Attributes:
        keep: A mask on the CPU.
        scores: The figure that the decision rests on.
        details: Further figures by name, one per row.
        reasons: Why a row was rejected, by row index, where the filter can say.
        ban: Rows whose clients are never invited again.
    """

    keep: Tensor
    scores: Tensor | None = None
    details: dict[str, Tensor] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)
    ban: Sequence[int] = ()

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


def _per_row(values: Sequence[float] | Tensor | None, count: int) -> Tensor:
    return torch.as_tensor([1.0] * count if values is None else values, dtype=torch.float64).cpu()
