"""Properties with open thresholds, and the tightest values that given traces allow.

Values are *tight* when every trace satisfies the formula and any stricter value breaks that.
Traces lie along the axis before time, and each index of the axes before that gets its own values.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...core.errors import InputError
from .formula import Formula
from .monitor import Monitor
from .tree import (
    Always,
    And,
    Atom,
    Interval,
    Parameter,
    Signals,
    Subformula,
    conjunction,
    occurrences,
)


@dataclass(frozen=True)
class Property:
    """Conjuncts with open thresholds, and a value for each.

    Attributes:
        values: One tensor per parameter, shaped like the axes before traces and time.
        unsatisfiable: Where even the loosest values fail. They are then left at the loosest sample.
        vacuous: Where some value could be stricter than any sample. It is left at the strictest.
    """

    conjuncts: tuple[Subformula, ...]
    values: dict[str, Tensor]
    unsatisfiable: Tensor
    vacuous: Tensor

    def formula(self, *index: int) -> Formula:
        """The whole property with its numbers, at one index of the leading axes."""
        whole = Formula(conjunction(self.conjuncts))
        return whole.bind({k: v[index] for k, v in self.values.items()})


def split(formula: Subformula, steps: int) -> list[Subformula]:
    """The conjuncts, for traces of this length. Refuses one that looks past their end.

    An outer `always` without a last step stops where its body would run out of trace.
    """
    conjuncts = []
    for part in formula.operands if isinstance(formula, And) else (formula,):
        if part.reach >= steps:
            raise InputError(
                f"{part!s:.120} looks as far as step {part.reach}, but a trace ends at step "
                f"{steps - 1}. Shorten its intervals."
            )
        if isinstance(part, Always) and part.interval.last is None:
            last = steps - 1 - part.operand.reach
            part = replace(part, interval=Interval(part.interval.first, last))
        conjuncts.append(part)
    return conjuncts


def checks(evaluate: Callable[[Subformula, Interval], Tensor], conjunct: Subformula) -> Tensor:
    """A monitor's truth or robustness at each step of an outer `always`, or else at step 0."""
    if isinstance(conjunct, Always):
        return evaluate(conjunct.operand, conjunct.interval)
    return evaluate(conjunct, Interval(0, 0))


def bounded(formula: Subformula, parameter: str) -> tuple[bool, list[tuple[Atom, bool]]]:
    """Whether raising a parameter tightens the formula, and its atoms with whether each is strict.

    Under `not` or left of `implies`, an atom acts as its opposite: `x >= ?a` as `x < ?a`.
    """
    uses = [
        (part, positive)
        for part, positive in occurrences(formula)
        if isinstance(part, Atom) and part.right == Parameter(parameter)
    ]
    directions = {(atom.comparison[0] == ">") == positive for atom, positive in uses}
    if len(directions) > 1:
        raise InputError(
            f"raising ?{parameter} tightens one part of the formula and loosens another, so it has "
            "no tightest value. Give each part a parameter of its own."
        )
    return directions.pop(), [(a, ("=" not in a.comparison) == positive) for a, positive in uses]


def tighten(
    conjuncts: Sequence[Subformula], signals: Signals, order: Sequence[str] = ()
) -> Property:
    """Tight values for any monotone formula, fixed one after another.

    Truth changes only where a threshold meets a sample, so bisecting the sorted samples is exact.
    """
    formula, samples = conjunction(tuple(conjuncts)), Monitor(signals)
    ladders: dict[str, Tensor] = {}  # each parameter's candidates, loosest first
    beyond: dict[str, float] = {}
    for name in dict.fromkeys((*order, *formula.parameters)):
        rising, uses = bounded(formula, name)
        beyond[name] = math.inf if rising else -math.inf
        rungs = []
        for atom, strict in uses:
            seen = samples.values(atom.left).flatten(-2)
            rungs.append(seen.nextafter(seen.new_tensor(-beyond[name])) if strict else seen)
        ladders[name] = torch.cat(rungs, dim=-1).sort(descending=not rising).values

    monitor = Monitor(signals, {name: ladder[..., :1] for name, ladder in ladders.items()})

    def passes() -> Tensor:
        return monitor.truth(formula, Interval(0, 0)).all(dim=-2)

    unsatisfiable = ~passes()
    vacuous = torch.zeros_like(unsatisfiable)
    for name, ladder in ladders.items():
        monitor.parameters[name] = beyond[name]
        vacuous |= passes()
        good = torch.zeros_like(unsatisfiable, dtype=torch.long)
        bad = torch.full_like(good, ladder.shape[-1])
        for _ in range(ladder.shape[-1].bit_length()):
            middle = (good + bad) // 2
            monitor.parameters[name] = ladder.gather(-1, middle)
            holds = passes()
            good, bad = torch.where(holds, middle, good), torch.where(holds, bad, middle)
        monitor.parameters[name] = ladder.gather(-1, good)
    values = {name: torch.as_tensor(value)[..., 0] for name, value in monitor.parameters.items()}
    return Property(tuple(conjuncts), values, unsatisfiable[..., 0], vacuous[..., 0])


def median(values: Tensor, dim: int) -> Tensor:
    """The median, which for an even count is the mean of the middle two."""
    ordered, count = values.sort(dim=dim).values, values.shape[dim]
    return (ordered.select(dim, (count - 1) // 2) + ordered.select(dim, count // 2)) / 2
