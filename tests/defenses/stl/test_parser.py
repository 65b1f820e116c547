import pytest

from fedsiege.core.errors import InputError
from fedsiege.defenses.stl import parse
from fedsiege.defenses.stl.parser import MAX_DEPTH, MAX_LENGTH


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("G[0,5) x>1", "always[0,4](x > 1)"),
        ("F[2:inf) (x <= -1e3)", "eventually[2,inf)(x <= -1000)"),
        ("0 <= x <= 1", "0 <= x and x <= 1"),
        ("?b <= x", "x >= ?b"),
        ("a>0 or b>0 and not c>0 -> d>0", "(a > 0 or (b > 0 and not(c > 0))) implies d > 0"),
        ("a>0 U[1,2] b>0 and c>0", "((a > 0) until[1,2] (b > 0)) and c > 0"),
        ("a - b - 2*abs(-c) >= 0", "(a - b) - (2 * abs(-c)) >= 0"),
        ("'flow (m³/h)' >= 0.1", '"flow (m³/h)" >= 0.1'),
        (r'"say \"G\"" < "G"', r'"say \"G\"" < "G"'),
        ("Gas >= Früh", "Gas >= Früh"),
    ],
)
def test_a_formula_prints_as_text_that_parses_back(text, printed):
    assert str(parse(text)) == printed
    assert parse(printed) == parse(text)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("always[0,3](x >= )", 18, "expected a variable or a number"),
        ("always(x >= 1", 14, "the end of the formula"),
        ("x == 1", 3, "Compare with"),
        ("flow$ > 1", 5, "quote the name"),
        ('"flow > 1', 1, "never closed"),
        ("always[3,1](x > 0)", 7, "holds no step"),
        ("always[0,1.5](x > 0)", 10, "whole numbers"),
        ("x > 1e999", 5, "too large"),
        ("?a < ?b", 4, "compared with an expression"),
        ("", 1, "the end of the formula"),
    ],
)
def test_a_mistake_is_pointed_at(text, column, message):
    with pytest.raises(InputError, match=f"^column {column}: .*{message}") as caught:
        parse(text)
    assert str(caught.value).splitlines()[-1] == "  " + " " * (column - 1) + "^"


def test_a_mistake_in_a_later_line_names_the_line():
    with pytest.raises(InputError, match="^line 2, column 9"):
        parse("x > 0\nand y > > 1")


def test_formulas_past_the_limits_are_refused():
    assert parse("not " * (MAX_DEPTH - 2) + "x > 0").variables == ("x",)
    for deep in ("not " * (MAX_DEPTH - 1) + "x > 0", "not " * 4000 + "x > 0", "x+" * 9000 + "x>0"):
        with pytest.raises(InputError, match="levels deep"):
            parse(deep)
    with pytest.raises(InputError, match="characters"):
        parse("(" * MAX_LENGTH + "x > 0")
