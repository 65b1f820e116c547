"""Whatever the text, the parser gives a formula that prints and runs, or one clear refusal."""

import random

import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.stl import parse
from fedsiege.defenses.stl.parser import FormulaError

SEEDS = [
    "always [ 0 , 3 ] ( x >= 1 implies eventually [ 1 , 2 ) ( y < - 2.5 ) )",
    "( x - 2 * abs ( y ) > 0 ) until [ 1 , inf ) not ( 'a b' <= 1e3 or x > y )",
    "G ( 0 <= x <= 1 -> F [ 0 : 9 ] - - y * - ( x + .5 ) >= - 0 ) and x > ?a U y > 0",
]
PIECES = [
    *{piece: None for seed in SEEDS for piece in seed.split()},
    *("\n", "\0", "\\", '"', "'", '"\\""', "é", "²", "٣", "≥", "\ud800", "=", "?", "inf", "nan"),
    *("1e308", "1e999", "999999999", "9" * 400, "G2", '"G"', "1.", "1e-400"),
]
SIGNALS = {name: torch.tensor([0.0, -2, 3, 1]) for name in ("x", "y", "a b")}


def mutants(count):
    draw = random.Random(0)
    for _ in range(count):
        pieces = draw.choice(SEEDS).split()
        for _ in range(draw.choice([1, 1, 2, 4])):
            place = draw.randrange(len(pieces))
            pieces[place : place + draw.randrange(2)] = draw.choices(PIECES, k=draw.randrange(2))
        yield draw.choice([" ", " ", ""]).join(pieces)


def test_mutated_formulas_are_read_or_refused():
    read = refused = 0
    for text in mutants(3000):
        try:
            formula = parse(text)
        except FormulaError as error:
            assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1, text
            assert str(error).endswith("^")
            refused += 1
            continue
        assert parse(str(formula)) == formula, text
        try:
            margins = formula.robustness(SIGNALS, {"a": 0})
        except InputError as error:
            assert "no signal" in str(error) or "no value" in str(error) or "NaN" in str(error)
            continue
        truth = formula.truth(SIGNALS, {"a": 0})
        assert not margins.isnan().any(), text
        assert truth[margins > 0].all() and not truth[margins < 0].any(), text
        read += 1
    assert read > 300 and refused > 300
