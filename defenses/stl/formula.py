"""A formula as a tree. Nodes are frozen, and equal when they spell the same thing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

Signals = Mapping[str, "Tensor"]
"""Each variable's values, with time on the last axis."""

Values = Mapping[str, "Tensor | float"]
"""Each parameter's value: a number, or a tensor that broadcasts over the signals' other axes."""

UntilKind = Literal["closed", "half_open"]
"""Whether the left side of `until` must still hold at the step where the right side does."""


class Interval(NamedTuple):
    """Steps counted from the current one, both ends included. No `last` means the trace's end."""

    first: int = 0
    last: int | None = None

    @property
    def span(self) -> slice:
        return slice(self.first, None if self.last is None else self.last + 1)


class Expression:
    """Arithmetic over the variables."""


@dataclass(frozen=True)
class Variable(Expression):
    name: str


@dataclass(frozen=True)
class Number(Expression):
    value: float


@dataclass(frozen=True)
class Parameter(Expression):
    """A threshold left open, written `?name`. It is always the whole right side of an atom."""

    name: str


@dataclass(frozen=True)
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass(frozen=True)
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


class Formula:
    """A statement about traces. Results keep the signals' leading axes and their device."""

    def robustness(
        self, signals: Signals, parameters: Values | None = None, *, until: UntilKind = "closed"
    ) -> "Tensor":
        """By how much the formula holds (positive) or fails (negative) at each step."""
        from .monitor import Monitor

        return Monitor(signals, parameters, until).robustness(self)

    def truth(
        self, signals: Signals, parameters: Values | None = None, *, until: UntilKind = "closed"
    ) -> "Tensor":
        """Whether it holds at each step. This decides the cases where robustness is zero."""
        from .monitor import Monitor

        return Monitor(signals, parameters, until).truth(self)

    def satisfied(
        self, signals: Signals, parameters: Values | None = None, *, until: UntilKind = "closed"
    ) -> "Tensor":
        """Whether each trace satisfies it, which is its truth at step 0."""
        from .monitor import Monitor

        return Monitor(signals, parameters, until).truth(self, Interval(0, 0))[..., 0]

    def bind(self, parameters: Values) -> "Formula":
        """The formula with numbers in place of the parameters given."""
        if isinstance(self, Atom) and isinstance(self.right, Parameter):
            value = parameters.get(self.right.name)
            return self if value is None else replace(self, right=Number(float(value)))
        return self.with_operands(lambda operand: operand.bind(parameters))

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple({n.name: None for n in walk(self) if isinstance(n, Variable)})

    @property
    def parameters(self) -> tuple[str, ...]:
        """The open thresholds, in order of first appearance."""
        return tuple({n.name: None for n in walk(self) if isinstance(n, Parameter)})

    @property
    def reach(self) -> int:
        """The last step that its intervals name. An open interval counts only its first."""
        inner = max((part.reach for part in children(self) if isinstance(part, Formula)), default=0)
        if isinstance(self, Always | Eventually | Until):
            return inner + (self.interval.last or self.interval.first)
        return inner

    def with_operands(self, change: Callable[["Formula"], "Formula"]) -> "Formula":
        match self:
            case Not() | Always() | Eventually():
                return replace(self, operand=change(self.operand))
            case And() | Or():
                return replace(self, operands=tuple(map(change, self.operands)))
            case Implies() | Until():
                return replace(self, left=change(self.left), right=change(self.right))
        return self

    def __str__(self) -> str:
        from .printer import show

        return show(self)


@dataclass(frozen=True)
class Atom(Formula):
    left: Expression
    comparison: str
    right: Expression


@dataclass(frozen=True)
class Not(Formula):
    operand: Formula


@dataclass(frozen=True)
class And(Formula):
    operands: tuple[Formula, ...]


@dataclass(frozen=True)
class Or(Formula):
    operands: tuple[Formula, ...]


@dataclass(frozen=True)
class Implies(Formula):
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Always(Formula):
    interval: Interval
    operand: Formula


@dataclass(frozen=True)
class Eventually(Formula):
    interval: Interval
    operand: Formula


@dataclass(frozen=True)
class Until(Formula):
    left: Formula
    interval: Interval
    right: Formula


Node = Formula | Expression


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Unary() | Not() | Always() | Eventually():
            return (node.operand,)
        case Binary() | Atom() | Implies() | Until():
            return (node.left, node.right)
        case And() | Or():
            return node.operands
    return ()


def walk(node: Node) -> Iterator[Node]:
    """A node and all below it, in reading order."""
    yield node
    for child in children(node):
        yield from walk(child)


def occurrences(formula: Formula, positive: bool = True) -> Iterator[tuple[Formula, bool]]:
    """Each subformula, and whether its being true helps the whole to be true."""
    yield formula, positive
    for place, child in enumerate(children(formula)):
        if isinstance(child, Formula):
            negated = isinstance(formula, Not) or (isinstance(formula, Implies) and place == 0)
            yield from occurrences(child, positive != negated)


def atoms(formula: Formula) -> list[Atom]:
    return [part for part, _ in occurrences(formula) if isinstance(part, Atom)]


def conjunction(operands: "list[Formula] | tuple[Formula, ...]") -> Formula:
    return operands[0] if len(operands) == 1 else And(tuple(operands))
