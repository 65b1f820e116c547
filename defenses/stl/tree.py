"""A formula as a tree, and as text. Nodes are frozen, and equal when they spell the same thing."""

import re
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


class Subformula:
    """A statement about traces."""

    def bind(self, parameters: Values) -> "Subformula":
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
        inner = max(
            (part.reach for part in children(self) if isinstance(part, Subformula)), default=0
        )
        if isinstance(self, Always | Eventually | Until):
            return inner + (self.interval.last or self.interval.first)
        return inner

    def with_operands(self, change: Callable[["Subformula"], "Subformula"]) -> "Subformula":
        match self:
            case Not() | Always() | Eventually():
                return replace(self, operand=change(self.operand))
            case And() | Or():
                return replace(self, operands=tuple(map(change, self.operands)))
            case Implies() | Until():
                return replace(self, left=change(self.left), right=change(self.right))
        return self

    def __str__(self) -> str:
        return show(self)


@dataclass(frozen=True)
class Atom(Subformula):
    left: Expression
    comparison: str
    right: Expression


@dataclass(frozen=True)
class Not(Subformula):
    operand: Subformula


@dataclass(frozen=True)
class And(Subformula):
    operands: tuple[Subformula, ...]


@dataclass(frozen=True)
class Or(Subformula):
    operands: tuple[Subformula, ...]


@dataclass(frozen=True)
class Implies(Subformula):
    left: Subformula
    right: Subformula


@dataclass(frozen=True)
class Always(Subformula):
    interval: Interval
    operand: Subformula


@dataclass(frozen=True)
class Eventually(Subformula):
    interval: Interval
    operand: Subformula


@dataclass(frozen=True)
class Until(Subformula):
    left: Subformula
    interval: Interval
    right: Subformula


Node = Subformula | Expression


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


def occurrences(formula: Subformula, positive: bool = True) -> Iterator[tuple[Subformula, bool]]:
    """Each subformula, and whether its being true helps the whole to be true."""
    yield formula, positive
    for place, child in enumerate(children(formula)):
        if isinstance(child, Subformula):
            negated = isinstance(formula, Not) or (isinstance(formula, Implies) and place == 0)
            yield from occurrences(child, positive != negated)


def atoms(formula: Subformula) -> list[Atom]:
    return [part for part, _ in occurrences(formula) if isinstance(part, Atom)]


def conjunction(operands: "list[Subformula] | tuple[Subformula, ...]") -> Subformula:
    return operands[0] if len(operands) == 1 else And(tuple(operands))


NAME = r"[^\W\d]\w*"
KEYWORDS = frozenset(
    ("always", "eventually", "until", "G", "F", "U", "not", "and", "or", "implies", "abs")
)


def show(node: Node, digits: int | None = None) -> str:
    """The text of a formula or expression. Numbers are exact unless `digits` rounds them."""

    def plain(part: Node) -> str:
        return show(part, digits)

    def operand(part: Node) -> str:
        compound = isinstance(part, Binary | And | Or | Implies | Until)
        return f"({plain(part)})" if compound else plain(part)

    match node:
        case Variable(name):
            return quote(name)
        case Parameter(name):
            return f"?{name}"
        case Number(value):
            return f"{value:.{digits}g}" if digits else repr(value).removesuffix(".0")
        case Unary("abs", inner):
            return f"abs({plain(inner)})"
        case Unary(_, inner):
            return f"-{operand(inner)}"
        case Binary(operator, left, right):
            return f"{operand(left)} {operator} {operand(right)}"
        case Atom(left, comparison, right):
            return f"{plain(left)} {comparison} {plain(right)}"
        case Not(inner):
            return f"not({plain(inner)})"
        case And(operands):
            return " and ".join(map(operand, operands))
        case Or(operands):
            return " or ".join(map(operand, operands))
        case Implies(left, right):
            return f"{operand(left)} implies {operand(right)}"
        case Always(interval, inner):
            return f"always{_interval(interval)}({plain(inner)})"
        case Eventually(interval, inner):
            return f"eventually{_interval(interval)}({plain(inner)})"
        case Until(left, interval, right):
            return f"({plain(left)}) until{_interval(interval)} ({plain(right)})"
    raise TypeError(f"not part of a formula: {type(node).__name__}")


def quote(name: str) -> str:
    if re.fullmatch(NAME, name) and name not in KEYWORDS:
        return name
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _interval(interval: Interval) -> str:
    if interval.last is None:
        return f"[{interval.first},inf)" if interval.first else ""
    return f"[{interval.first},{interval.last}]"
