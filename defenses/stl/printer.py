"""A formula as text that parses back to the same tree."""

import re

from .formula import (
    Always,
    And,
    Atom,
    Binary,
    Eventually,
    Implies,
    Interval,
    Node,
    Not,
    Number,
    Or,
    Parameter,
    Unary,
    Until,
    Variable,
)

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
