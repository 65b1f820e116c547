"""Passes over a matrix in column blocks, on the CPU or an accelerator.

On the CPU a block is a NumPy array that fits in cache: NumPy's calls cost less than torch's, and
its BLAS knows that a Gram matrix is symmetric. Elsewhere a block is a far larger tensor. Code that
takes its functions from `library(block)` serves both.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")
Block = Any
"""A NumPy array on the CPU, and a tensor on any other device."""

BLOCK_VALUES = 1 << 19
"""With smaller blocks, threads spend their time waiting for the interpreter's lock."""
DEVICE_BLOCK_VALUES = (1 << 20, 1 << 24)
"""The least and the most. In between, a block is a sixty-fourth of the matrix."""
LINE = 16
"""Float32 values in a cache line."""
SHARES = 8
"""A pass is cut into this many parts whatever the thread count, so that it never changes a sum."""


class Columns:
    """A float32 matrix that is worked on at `device`. It is moved there once, if it fits."""

    def __init__(self, matrix: Tensor, device: torch.device) -> None:
        self.device = device
        self.count, self.width = matrix.shape
        self._given = matrix.detach().float()
        self._on_cpu = device.type == "cpu"

    def read(self, index: slice | Tensor) -> Block:
        """Some columns. Never write to them."""
        if self._on_cpu:
            return self._home[:, index if isinstance(index, slice) else index.cpu().numpy()]
        block = self._home[:, index if isinstance(index, slice) else index.to(self._home.device)]
        return _upload(block, self.device)

    def operand(self, values: Tensor) -> Block:
        """A tensor in the form that can meet a block."""
        values = values.detach().to(self.device)
        return values.numpy() if self._on_cpu else values

    def spans(
        self, columns: slice = slice(None), wide: bool = False, by_row: bool = False
    ) -> list[slice]:
        """Blocks that are `wide`, to be worked on in float64, have a quarter of the columns.

        Those worked on `by_row` take many short calls, so on the CPU they are half as long again.
        """
        least, most = DEVICE_BLOCK_VALUES
        on_device = min(max(self.count * self.width // 64, least), most)
        on_cpu = BLOCK_VALUES * 3 // 2 if by_row else BLOCK_VALUES
        step = (on_cpu if self._on_cpu else on_device) // max(1, self.count)
        step = (step // (4 * LINE if wide else LINE) | 1) * LINE  # odd, so `scratch` leaves no gaps
        start, stop, _ = columns.indices(self.width)
        return [slice(left, min(left + step, stop)) for left in range(start, stop, step)]

    def sweep(self, work: Callable[[list[slice]], T], spans: list[slice]) -> list[T]:
        """Call `work` on each share of the blocks. On the CPU, torch's thread count applies."""
        if not self._on_cpu:
            return [work(spans)]

        def quietly(share: list[slice]) -> T:
            with np.errstate(all="ignore"):  # an overflow shows in the result, which is checked
                return work(share)

        size = max(SHARES, -(-len(spans) // SHARES))
        shares = [spans[first : first + size] for first in range(0, max(1, len(spans)), size)]
        threads = min(torch.get_num_threads(), len(shares))
        with serial_blas():
            if threads == 1:
                return [quietly(share) for share in shares]
            with ThreadPoolExecutor(threads) as pool:
                return list(pool.map(quietly, shares))

    @cached_property
    def _home(self) -> Block:
        if self._on_cpu:
            return self._given.cpu().numpy()
        if self._given.is_cpu and not _fits(self._given, self.device):
            return self._given
        return _upload(self._given, self.device)


def library(block: Block) -> Any:
    return np if isinstance(block, np.ndarray) else torch


def scratch(count: int, block: Block, dtype: Any) -> Block:
    """Uninitialised rows as long as a block's, where the block is.

    On the CPU each starts a cache line. NumPy's own arrays do not, and vector loads that straddle
    two lines take twice as long.
    """
    width = block.shape[1]
    if not isinstance(block, np.ndarray):
        return torch.empty((count, width), dtype=dtype, device=block.device)
    stride = (-(-width // LINE) | 1) * LINE  # odd, so that the rows fall in different cache sets
    return aligned(count * stride, dtype).reshape(count, stride)[:, :width]


def widened(block: Block) -> Block:
    """A copy in float64, where no product of two float32 values overflows or rounds."""
    if not isinstance(block, np.ndarray):
        return block.to(torch.float64, copy=True)
    if block.ndim == 1:
        return block.astype(np.float64)
    wide = scratch(len(block), block, np.float64)
    wide[:] = block
    return wide


def empty(width: int, device: torch.device) -> Tensor:
    """An uninitialised float32 vector."""
    if device.type != "cpu" or width < 1 << 20:
        return torch.empty(width, dtype=torch.float32, device=device)
    # NumPy asks for huge pages. With torch's allocator, page faults take half of a mean's time.
    return torch.from_numpy(aligned(width, np.float32))


def aligned(size: int, dtype: Any) -> Block:
    """Aligned as torch's tensors are, which also keeps BLAS's rounding the same in every run."""
    values = np.empty(size + LINE, dtype=dtype)
    first = -values.ctypes.data % (4 * LINE) // values.itemsize
    return values[first : first + size]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep NumPy's BLAS from starting threads of its own, which blocks are too small to feed."""
    with _blas().limit(limits=1):
        yield


@cache
def blas_has_small_kernel() -> bool:
    """On x86, OpenBLAS multiplies small matrices without packing them only with AVX-512."""
    cores = {found.get("architecture") for found in _blas().info()}
    return bool(cores & {"SkylakeX", "Cooperlake", "SapphireRapids"})


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _fits(matrix: Tensor, device: torch.device) -> bool:
    """Whether the matrix leaves room for a rule's blocks, and for a few vectors of size D."""
    if device.type != "cuda":
        return True
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + cached
    return 1.25 * matrix.nbytes + 8 * 4 * matrix.shape[1] < free


def _upload(matrix: Tensor, device: torch.device) -> Tensor:
    if not matrix.is_cpu or device.type != "cuda":
        return matrix.to(device)
    # A row is contiguous where the matrix is not, and torch would copy such a matrix to pageable
    # memory first.
    moved = torch.empty(matrix.shape, dtype=matrix.dtype, device=device)
    for target, row in zip(moved, matrix, strict=True):
        target.copy_(row if row.is_pinned() else row.pin_memory())
    return moved
