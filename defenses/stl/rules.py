"""Fixed formulas that an engineer writes, and how well data bears them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.errors import InputError
from ...core.seeds import generator
from .inference import checks, split
from .monitor import Monitor
from .templates import require_variables
from .tree import (
    Always,
    And,
    Atom,
    Eventually,
    Implies,
    Number,
    Or,
    Signals,
    Subformula,
    Until,
    Variable,
    children,
    occurrences,
    walk,
)

MOST_PARTS_TRIED = 200
MOSTLY_UNSEEN = 24
"""A rule is pointed out if a trace is this many times longer than the part that it looks at."""
ABSURD = 1e15
MADE_UP_VALUES = 2**15


@dataclass(frozen=True)
class Audit:
    """How a rule fares on some traces.

    Attributes:
        by_batch: The checks passed and made in each batch of traces.
        margin: The least robustness of any check.
        warnings: Ways in which the rule says less than it seems to.
    """

    traces: int
    traces_passed: int
    by_batch: list[tuple[int, int]]
    margin: float
    warnings: list[str]

    @property
    def checks(self) -> int:
        """One for each step of a conjunct's outer `always`, or one if it has none."""
        return sum(made for _, made in self.by_batch)

    @property
    def checks_passed(self) -> int:
        return sum(passed for passed, _ in self.by_batch)

    @property
    def share(self) -> float:
        return self.checks_passed / self.checks


def parse_rule(text: str) -> Subformula:
    from .parser import parse_tree

    rule = parse_tree(text)
    if rule.parameters:
        raise InputError(
            f"a rule's thresholds are numbers, found ?{rule.parameters[0]}. Fill it in, or use the "
            "formula as a template."
        )
    if not rule.variables:
        raise InputError(f"{rule!s:.120} names no variable, so it says nothing about the data.")
    return rule


def verdicts(rule: Subformula, monitor: Monitor) -> Tensor:
    """The truth of all the rule's checks, along the last axis."""
    return torch.cat([checks(monitor.truth, part) for part in split(rule, monitor.steps)], dim=-1)


def audit(rule: Subformula, batches: Sequence[Signals]) -> Audit:
    """Judge a rule on batches of traces. The batches may differ in length."""
    for signals in batches:
        require_variables(rule.variables, signals)
    monitors = [Monitor({name: signals[name] for name in rule.variables}) for signals in batches]
    results = [verdicts(rule, monitor) for monitor in monitors]
    margins = [
        float(checks(monitor.robustness, part).min())
        for monitor in monitors
        for part in split(rule, monitor.steps)
    ]
    warnings = list(_weaknesses(rule, monitors))
    if not warnings and all(result.all() for result in results) and _never_fails(rule, monitors):
        warnings.append(
            "the rule looks vacuous: it also holds on made-up traces with absurd values, so it "
            "would reject nothing."
        )
    return Audit(
        traces=sum(result[..., 0].numel() for result in results),
        traces_passed=sum(int(result.all(dim=-1).sum()) for result in results),
        by_batch=[(int(result.sum()), result.numel()) for result in results],
        margin=min(margins),
        warnings=warnings,
    )


def _weaknesses(rule: Subformula, monitors: Sequence[Monitor]) -> Iterator[str]:
    longest = max(monitor.steps for monitor in monitors)
    timed = [node for node in walk(rule) if isinstance(node, Always | Eventually | Until)]
    is_bounded = all(node.interval.last is not None for node in timed)
    if timed and is_bounded and MOSTLY_UNSEEN * (rule.reach + 1) < longest:
        yield (
            f"the rule looks only at the first {rule.reach + 1:,} steps of a trace, which has up "
            f"to {longest:,}. To check it at every step, put it in always(...)."
        )
    for place, part in enumerate(rule.operands if isinstance(rule, And) else (rule,)):
        if not any(isinstance(node, Always | Eventually | Until) for node in walk(part)):
            yield f"{part!s:.120} is checked at a trace's first step only. Put it in always(...)."
        sized = [split(rule, monitor.steps)[place] for monitor in monitors]
        if (idle := _idle_part(part, sized, monitors)) is not None:
            yield (
                f"the rule is vacuous on this data: it passes just as often whatever "
                f"{idle!s:.120} says, so that part was never put to the test."
            )


def _never_fails(rule: Subformula, monitors: Sequence[Monitor]) -> bool:
    """Whether it survives real values mixed with absurd ones, changing or held constant."""
    stream, steps = generator(0, "vacuity"), rule.reach + 4
    shape = (max(8, MADE_UP_VALUES // steps), steps)
    signals = {}
    for name in rule.variables:
        real = torch.cat([monitor.values(Variable(name)).flatten() for monitor in monitors])
        drawn = real.double().cpu()[torch.randint(len(real), shape, generator=stream)]
        absurd = ABSURD * torch.randn(shape, generator=stream, dtype=torch.float64)
        mixed = drawn.where(torch.rand(shape, generator=stream) < 0.5, absurd)
        signals[name] = torch.cat([mixed, mixed[:, :1].expand(shape)])
    try:
        return bool(verdicts(rule, Monitor(signals)).all())
    except InputError:  # its arithmetic overflows
        return False


def _idle_part(
    conjunct: Subformula, sized: Sequence[Subformula], monitors: Sequence[Monitor]
) -> Subformula | None:
    """An alternative that can be set to its worst with no check lost (Beer et al., 2001)."""

    def passed(part: Subformula | None = None, positive: bool = True) -> int:
        worst = Atom(Number(0.0), ">" if positive else ">=", Number(0.0))

        def spoiled(formula: Subformula) -> Subformula:
            return worst if formula is part else formula.with_operands(spoiled)

        pairs = zip(sized, monitors, strict=True)
        return sum(int(checks(monitor.truth, spoiled(one)).sum()) for one, monitor in pairs)

    if whole := passed():
        for part, positive in list(_alternatives(conjunct))[:MOST_PARTS_TRIED]:
            if passed(part, positive) == whole:
                return part
    return None


def _alternatives(conjunct: Subformula) -> Iterator[tuple[Subformula, bool]]:
    """The parts that the formula could do without, conclusions before premises."""
    helps = {id(part): positive for part, positive in occurrences(conjunct)}
    for formula, positive in occurrences(conjunct):
        if isinstance(formula, Or | Implies | Until if positive else And | Until):
            for part in reversed(children(formula)):
                assert isinstance(part, Subformula)
                yield part, helps[id(part)]
