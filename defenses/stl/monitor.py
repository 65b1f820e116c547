"""Truth and robustness of formulas on a batch of traces.

Both are one recursion, over truth values or over margins. Only the steps asked for are computed,
and a window of w steps takes about log2(w) passes, each doubling the stretch covered.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.errors import InputError, suggest
from .tree import (
    Always,
    And,
    Atom,
    Binary,
    Eventually,
    Expression,
    Implies,
    Interval,
    Not,
    Number,
    Or,
    Parameter,
    Signals,
    Subformula,
    Unary,
    Until,
    UntilKind,
    Values,
    Variable,
    show,
)

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_EVERY_STEP = Interval()


class Monitor:
    """Signals and parameters, checked once and ready for any number of formulas."""

    def __init__(
        self, signals: Signals, parameters: Values | None = None, until: UntilKind = "closed"
    ) -> None:
        if until not in ("closed", "half_open"):
            raise InputError(f"until is 'closed' or 'half_open', found {until!r}.")
        tensors = {name: as_floats(signal) for name, signal in signals.items()}
        lengths = {tensor.shape[-1] if tensor.ndim else 0 for tensor in tensors.values()}
        if len(lengths) != 1 or 0 in lengths:
            shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
            raise InputError(f"signals need one length of at least one step, found {shapes}.")
        for name, tensor in tensors.items():
            if tensor.numel() and tensor.amax().isnan():
                raise InputError(f"the signal '{name}' holds NaN. Fill or remove those steps.")
        self.steps = lengths.pop()
        self.parameters = dict(parameters or {})
        self._closed = until == "closed"
        self._sample = next(iter(tensors.values()))
        leading = {tensor.shape[:-1] for tensor in tensors.values()}
        leading |= {value.shape for value in self.parameters.values() if isinstance(value, Tensor)}
        try:
            self._leading = np.broadcast_shapes(*leading)
        except ValueError:
            found = sorted(map(tuple, leading))
            raise InputError(f"the axes before time do not broadcast: {found}.") from None
        # Time goes first in here, so that each step is one contiguous block.
        self._signals = {
            name: tensor[(None,) * (len(self._leading) + 1 - tensor.ndim)]
            .movedim(-1, 0)
            .contiguous()
            for name, tensor in tensors.items()
        }

    def robustness(self, formula: Subformula, steps: Interval = _EVERY_STEP) -> Tensor:
        return self._time_last(self._evaluate(formula, *self._bounds(steps), False))

    def truth(self, formula: Subformula, steps: Interval = _EVERY_STEP) -> Tensor:
        return self._time_last(self._evaluate(formula, *self._bounds(steps), True))

    def values(self, expression: Expression, steps: Interval = _EVERY_STEP) -> Tensor:
        return self._time_last(self._series(expression, *self._bounds(steps)))

    def _bounds(self, steps: Interval) -> tuple[int, int]:
        return steps.span.indices(self.steps)[:2]

    def _time_last(self, values: Tensor) -> Tensor:
        return values.expand(len(values), *self._leading).movedim(0, -1)

    def _evaluate(self, formula: Subformula, start: int, stop: int, truth: bool) -> Tensor:
        """The formula's values at the steps from `start` up to `stop`, time first."""
        match formula:
            case Atom(left, comparison, right):
                series, bound = self._series(left, start, stop), self._value(right, start, stop)
                if truth:
                    return _OPERATORS[comparison](series, bound)  # type: ignore[no-any-return]
                return series - bound if comparison[0] == ">" else bound - series
            case Not(operand):
                return _negated(self._evaluate(operand, start, stop, truth))
            case And() | Or():
                return self._join(formula, start, stop, truth)
            case Implies(left, right):
                return self._evaluate(Or((Not(left), right)), start, stop, truth)
            case Always(interval, operand) | Eventually(interval, operand):
                every = isinstance(formula, Always)
                values = self._ahead(operand, start, stop, interval, truth, every)
                combine = torch.minimum if every else torch.maximum
                for shift in _doubling(len(values) - (stop - start) + 1):
                    values = combine(values[:-shift], values[shift:])
                return values
            case Until():
                return self._until(formula, start, stop, truth)
        raise TypeError(f"not a formula: {type(formula).__name__}")

    def _join(self, formula: And | Or, start: int, stop: int, truth: bool) -> Tensor:
        """Every result is a new tensor, so the first operand's can gather the others in place."""
        every = isinstance(formula, And)
        combine = torch.minimum if every else torch.maximum
        total = self._evaluate(formula.operands[0], start, stop, truth)
        for operand in formula.operands[1:]:
            values = self._evaluate(operand, start, stop, truth)
            alike = (values.shape, values.dtype) == (total.shape, total.dtype)
            in_place = alike and not (total.requires_grad or values.requires_grad)
            total = combine(total, values, out=total if in_place else None)
        return total

    def _until(self, formula: Until, start: int, stop: int, truth: bool) -> Tensor:
        held = self._ahead(formula.left, start, stop, formula.interval, truth, True)
        reached = self._ahead(formula.right, start, stop, formula.interval, truth, False)
        if self._closed:
            reached = torch.minimum(held, reached)
        for shift in _doubling(len(reached) - (stop - start) + 1):
            later = torch.minimum(held[:-shift], reached[shift:])
            reached = torch.maximum(reached[:-shift], later)
            held = torch.minimum(held[:-shift], held[shift:])
        if formula.interval.first == 0:
            return reached
        before = Always(Interval(0, formula.interval.first - 1), formula.left)
        return torch.minimum(self._evaluate(before, start, stop, truth), reached)

    def _ahead(
        self,
        formula: Subformula,
        start: int,
        stop: int,
        window: Interval,
        truth: bool,
        padding: bool,
    ) -> Tensor:
        """Its values on all the windows of those steps, with true or false past the trace."""
        first = min(start + window.first, self.steps)
        last = self.steps if window.last is None else min(start + window.last + 1, self.steps)
        length = stop - start + max(last - first, 1) - 1
        values = self._evaluate(formula, first, min(first + length, self.steps), truth)
        if len(values) == length:
            return values
        fill = padding if truth else math.inf if padding else -math.inf
        return torch.cat([values, values.new_full((length - len(values), *values.shape[1:]), fill)])

    def _series(self, expression: Expression, start: int, stop: int) -> Tensor:
        value = self._value(expression, start, stop)
        if isinstance(value, Tensor):
            return value
        return self._sample.new_tensor(value).expand(stop - start, *(1,) * len(self._leading))

    def _value(self, expression: Expression, start: int, stop: int) -> Tensor | float:
        match expression:
            case Number(number):
                return number
            case Variable(name):
                if name not in self._signals:
                    raise InputError(f"there is no signal '{name}'. {suggest(name, self._signals)}")
                return self._signals[name][start:stop]
            case Parameter(name):
                if name not in self.parameters:
                    raise InputError(f"the parameter ?{name} has no value. Give or infer one.")
                return self.parameters[name]
            case Unary(sign, operand):
                inner: Any = self._value(operand, start, stop)
                return abs(inner) if sign == "abs" else -inner  # type: ignore[no-any-return]
            case Binary(sign, left, right):
                value: Tensor | float = _OPERATORS[sign](
                    self._value(left, start, stop), self._value(right, start, stop)
                )
                if torch.as_tensor(value).isnan().any():
                    raise InputError(f"{show(expression):.80} is NaN at some step: it overflows.")
                return value
        raise TypeError(f"not an expression: {type(expression).__name__}")


def as_floats(signal: Tensor) -> Tensor:
    if not isinstance(signal, Tensor):
        return torch.as_tensor(signal, dtype=torch.float64)
    return signal if signal.is_floating_point() else signal.double()


def _negated(values: Tensor) -> Tensor:
    return ~values if values.dtype == torch.bool else -values


def _doubling(width: int) -> list[int]:
    """The shifts that grow a window of one step to `width` steps. The last may overlap."""
    return [min(1 << power, width - (1 << power)) for power in range((width - 1).bit_length())]
