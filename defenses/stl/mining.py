"""Formulas found with no template: those that real traces meet and decoys do not.

Each candidate has one threshold, at the tightest value that the traces allow. The decoys are the
traces shuffled in time, or with noise added. Candidates are chosen greedily by decoys rejected.
"""

from collections.abc import Iterator
from itertools import combinations

import torch
from torch import Tensor

from ...core.errors import InputError
from ...core.seeds import generator
from .monitor import Monitor
from .tree import (
    Always,
    Atom,
    Binary,
    Eventually,
    Expression,
    Interval,
    Parameter,
    Signals,
    Subformula,
    Variable,
)

PIECE_STEPS = 24
DECOYS_OF_EACH_KIND = 10
MAX_VARIABLES = 12


def mine(signals: Signals, most: int, seed: int) -> list[Subformula]:
    """At most `most` conjuncts, each with the open threshold `?c`."""
    if len(signals) > MAX_VARIABLES:
        raise InputError(
            f"mining tries every pair of variables, so it takes at most {MAX_VARIABLES}, found "
            f"{len(signals)}. Choose some with `variables`."
        )
    traces = torch.stack([x.reshape(-1, x.shape[-1]) for x in signals.values()]).double().cpu()
    if traces.shape[1] == 1 and traces.shape[2] >= 2 * PIECE_STEPS:
        traces = traces[:, 0].unfold(-1, PIECE_STEPS, PIECE_STEPS)
    count = traces.shape[1]
    everything = torch.cat([traces, _decoys(traces, seed)], dim=1)
    monitor = Monitor(dict(zip(signals, everything, strict=True)), {"c": 0.0})
    candidates = list(_candidates(list(signals), monitor.steps))
    rejections = torch.zeros(len(candidates), everything.shape[1] - count, dtype=torch.bool)
    for row, candidate in zip(rejections, candidates, strict=True):
        margin = monitor.robustness(candidate, Interval(0, 0))[:, 0]
        row.copy_(margin[count:] < margin[:count].min())
    chosen: list[Subformula] = []
    while len(chosen) < most and rejections.any():
        best = int(rejections.sum(dim=1).argmax())
        chosen.append(candidates[best])
        rejections = rejections[:, ~rejections[best]]
    if not chosen:
        raise InputError(
            "no formula tells these traces from shuffled or noisy copies of them: they are too "
            "short or constant. Use a template such as `range`."
        )
    return chosen


def _decoys(traces: Tensor, seed: int) -> Tensor:
    """Variables x traces x time, to the same with many more traces."""
    stream = generator(seed, "decoys")
    copies = traces.repeat(1, DECOYS_OF_EACH_KIND, 1)
    order = torch.rand(copies.shape[1:], generator=stream).argsort(dim=-1)
    noise = torch.randn(copies.shape, generator=stream, dtype=copies.dtype)
    deviation = traces.std(dim=(1, 2), correction=0, keepdim=True)
    return torch.cat([copies.gather(-1, order.expand_as(copies)), copies + noise * deviation], 1)


def _candidates(names: list[str], steps: int) -> Iterator[Subformula]:
    """Every candidate that fits the trace, those with fewer operators first."""
    variables: list[Expression] = [Variable(name) for name in names]
    differences: list[Expression] = [Binary("-", x, y) for x, y in combinations(variables, 2)]
    blocks = [
        Interval(start, start + size - 1)
        for size in (2**power for power in range(1, steps.bit_length()))
        for start in range(0, steps - size + 1, size)
    ]
    for nested in (False, True):
        for expression in (*variables, *differences):
            for comparison in (">=", "<="):
                atom = Atom(expression, comparison, Parameter("c"))
                for block in blocks:
                    yield from (
                        shape for shape in _shapes(atom, block, nested) if shape.reach < steps
                    )


def _shapes(atom: Atom, block: Interval, nested: bool) -> Iterator[Subformula]:
    if not nested:
        yield from (Always(block, atom), Eventually(block, atom))
        return
    for soon in (Interval(0, 1), Interval(0, 3)):
        yield from (Always(block, Eventually(soon, atom)), Eventually(block, Always(soon, atom)))
