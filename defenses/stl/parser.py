"""Text to a formula. The syntax is RTAMT's, with quoted names and `?parameters` added."""

import math
import re
from functools import cache
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from ...core.errors import InputError
from .tree import (
    NAME,
    Always,
    And,
    Atom,
    Binary,
    Eventually,
    Expression,
    Implies,
    Interval,
    Node,
    Not,
    Number,
    Or,
    Parameter,
    Subformula,
    Unary,
    Until,
    Variable,
    children,
    conjunction,
)

MAX_LENGTH = 20_000
MAX_DEPTH = 64

GRAMMAR = rf"""
?formula: disjunction | disjunction ("implies" | "->") formula -> implies
?disjunction: conjunction ("or" conjunction)*
?conjunction: until ("and" until)*
?until: prefixed | prefixed ("until" | "U") [interval] until -> until
?prefixed: "not" prefixed -> negation
    | ("always" | "G") [interval] prefixed -> always
    | ("eventually" | "F") [interval] prefixed -> eventually
    | "(" formula ")"
    | side (COMPARISON side)+ -> comparison
!interval: "[" NUMBER ("," | ":") (NUMBER | NAME) ("]" | ")")

?side: sum | PARAMETER -> parameter
!?sum: product | sum ("+" | "-") product -> binary
!?product: factor | product "*" factor -> binary
?factor: NUMBER -> number
    | NAME -> name
    | QUOTED -> quoted
    | "-" factor -> minus
    | "abs" "(" sum ")" -> absolute
    | "(" sum ")"

COMPARISON: /[<>]=?/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /{NAME}/
PARAMETER: /\?{NAME}/
QUOTED: /"([^"\\]|\\.)+"|'([^'\\]|\\.)+'/s
%ignore /\s+/
"""

_SPOKEN = {
    "NAME": "a variable",
    "NUMBER": "a number",
    "COMPARISON": "a comparison (<, <=, > or >=)",
    "LPAR": "'('",
    "RPAR": "')'",
    "RSQB": "']'",
    "COMMA": "','",
    "AND": "a connective such as 'and'",
    "ALWAYS": "an operator such as 'always'",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class FormulaError(InputError):
    """A mistake at one place in a formula's text. Lines and columns count from 1."""

    def __init__(self, text: str, position: int, problem: str) -> None:
        self.line = text.count("\n", 0, position) + 1
        self.column = position - text.rfind("\n", 0, position)
        left = max(0, self.column - 50)
        excerpt = text.split("\n")[self.line - 1][left : left + 80]
        excerpt = "".join(letter if letter.isprintable() else " " for letter in excerpt)
        place = f"line {self.line}, column" if "\n" in text else "column"
        pointer = " " * (self.column - 1 - left) + "^"
        super().__init__(f"{place} {self.column}: {problem}\n  {excerpt}\n  {pointer}")


class _Refused(Exception):
    def __init__(self, token: Token, problem: str) -> None:
        self.position, self.problem = token.start_pos or 0, problem


def parse_tree(text: str) -> Subformula:
    """The formula that a text spells. Raises `InputError`, pointing at the first mistake."""
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"the formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Split it into several."
        )
    text = text.rstrip()
    try:
        formula: Any = _parser().parse(text)
    except _Refused as error:
        raise FormulaError(text, error.position, error.problem) from None
    except UnexpectedCharacters as error:
        raise FormulaError(text, error.pos_in_stream or 0, _stray(error.char)) from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        found = "the end of the formula" if ended else f"{error.token.value[:30]!r}"
        wanted = [words for terminal, words in _SPOKEN.items() if terminal in error.accepts]
        problem = f"found {found}, expected {' or '.join(wanted) or 'something else'}."
        position = len(text) if ended else error.token.start_pos
        raise FormulaError(text, position, problem) from None
    level: list[Node] = [formula]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in children(node)]
    if level:
        raise InputError(f"the formula is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    assert isinstance(formula, Subformula)
    return formula


def _stray(letter: str) -> str:
    if letter in "\"'":
        return "this quote is empty or never closed."
    if letter == "=":
        return "found '='. Compare with <, <=, > or >=."
    return f"found {letter!r}, which is not an operator. If it is part of a name, quote the name."


@cache
def _parser() -> Lark:
    # With LALR the tree is built as tokens are reduced, so deep nesting never recurses.
    return Lark(GRAMMAR, start="formula", parser="lalr", lexer="basic", transformer=_Builder())


@v_args(inline=True)
class _Builder(Transformer[Token, Subformula]):
    def implies(self, left: Subformula, right: Subformula) -> Subformula:
        return Implies(left, right)

    def disjunction(self, *operands: Subformula) -> Subformula:
        return Or(_flattened(Or, operands))

    def conjunction(self, *operands: Subformula) -> Subformula:
        return And(_flattened(And, operands))

    def until(self, left: Subformula, interval: Interval | None, right: Subformula) -> Subformula:
        return Until(left, interval or Interval(), right)

    def negation(self, operand: Subformula) -> Subformula:
        return Not(operand)

    def always(self, interval: Interval | None, operand: Subformula) -> Subformula:
        return Always(interval or Interval(), operand)

    def eventually(self, interval: Interval | None, operand: Subformula) -> Subformula:
        return Eventually(interval or Interval(), operand)

    def comparison(self, *parts: Any) -> Subformula:
        """One atom, or several for a chain such as `0 <= x <= 1`."""
        links: list[Subformula] = []
        for (left, right), sign in zip(pairwise(parts[::2]), parts[1::2], strict=True):
            if isinstance(left, Parameter) and isinstance(right, Parameter):
                raise _Refused(sign, "a parameter must be compared with an expression.")
            if isinstance(left, Parameter):
                links.append(Atom(right, _MIRRORED[sign], left))
            else:
                links.append(Atom(left, str(sign), right))
        return conjunction(links)

    def interval(self, start: Token, first: Token, _: Token, last: Token, end: Token) -> Interval:
        if last == "inf":
            return Interval(_step(first))
        low, high = _step(first), _step(last) - (end == ")")
        if high < low:
            raise _Refused(start, "this interval holds no step. Put the earlier end first.")
        return Interval(low, high)

    def parameter(self, token: Token) -> Expression:
        return Parameter(token[1:])

    def binary(self, left: Expression, operator: Token, right: Expression) -> Expression:
        return Binary(str(operator), left, right)

    def number(self, token: Token) -> Expression:
        if not math.isfinite(float(token)):
            raise _Refused(token, "this number is too large.")
        return Number(float(token))

    def name(self, token: Token) -> Expression:
        return Variable(str(token))

    def quoted(self, token: Token) -> Expression:
        return Variable(re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL))

    def minus(self, operand: Expression) -> Expression:
        return Number(-operand.value) if isinstance(operand, Number) else Unary("-", operand)

    def absolute(self, operand: Expression) -> Expression:
        return Unary("abs", operand)


def _flattened(
    kind: type[And] | type[Or], operands: tuple[Subformula, ...]
) -> tuple[Subformula, ...]:
    return tuple(
        part
        for operand in operands
        for part in (operand.operands if isinstance(operand, kind) else (operand,))
    )


def _step(token: Token) -> int:
    if not re.fullmatch("[0-9]{1,9}", token):
        raise _Refused(token, "an interval's ends are whole numbers of steps, below a billion.")
    return int(token)
