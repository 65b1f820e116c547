import json
import random

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.stl import parse
from fedsiege.defenses.stl.monitor import Monitor
from fedsiege.defenses.stl.tree import Interval


def signal(*values):
    return torch.tensor(values, dtype=torch.float64)


def random_formula(draw, depth):
    """A formula's text, and its robustness at step t straight from the definitions."""
    if depth == 0:
        name, bound, sign = draw.choice("xy"), draw.randint(-2, 2), draw.choice([1, -1])
        comparison = draw.choice([">", ">="] if sign > 0 else ["<", "<="])
        return f"{name} {comparison} {bound}", lambda s, t, closed: sign * (s[name][t] - bound)
    (p_text, p), (q_text, q) = (random_formula(draw, draw.randrange(depth)) for _ in range(2))
    first = draw.randint(0, 4)
    last = draw.choice([first + draw.randint(0, 6), 999])
    span = f"[{first},{'inf)' if last == 999 else f'{last}]'}"
    inf = float("inf")

    def window(s, t):
        return range(t + first, min(t + last + 1, len(s["x"])))

    def until(s, t, c):
        return max(
            (min([q(s, u, c), *(p(s, v, c) for v in range(t, u + c))]) for u in window(s, t)),
            default=-inf,
        )

    return draw.choice(
        [
            (f"not ({p_text})", lambda *at: -p(*at)),
            (f"({p_text}) and ({q_text})", lambda *at: min(p(*at), q(*at))),
            (f"({p_text}) or ({q_text})", lambda *at: max(p(*at), q(*at))),
            (f"({p_text}) implies ({q_text})", lambda *at: max(-p(*at), q(*at))),
            (
                f"always{span}({p_text})",
                lambda s, t, c: min((p(s, u, c) for u in window(s, t)), default=inf),
            ),
            (
                f"eventually{span}({p_text})",
                lambda s, t, c: max((p(s, u, c) for u in window(s, t)), default=-inf),
            ),
            (f"({p_text}) until{span} ({q_text})", until),
        ]
    )


def random_cases(count):
    draw = random.Random(0)
    for _ in range(count):
        steps = draw.randint(1, 9)
        lists = {name: [draw.randint(-3, 3) for _ in range(steps)] for name in "xy"}
        yield *random_formula(draw, 3), lists, {name: signal(*x) for name, x in lists.items()}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_agrees_exactly_with_rtamt(shared, dtype):
    cases = json.loads((shared / "vectors/stl.json").read_text())["cases"]
    assert len(cases) == 46
    for case in cases:
        formula = parse(case["formula"])
        for trace in case["traces"]:
            signals = {k: torch.tensor([v], dtype=dtype) for k, v in trace["signals"].items()}
            for until, key in (("half_open", "robustness"), ("closed", "robustness_closed_until")):
                found = formula.robustness(signals, until=until)
                assert found.tolist() == [[float(value) for value in trace[key]]], case["id"]


def test_random_formulas_follow_the_definitions():
    for text, expected, lists, signals in random_cases(400):
        for closed, until in enumerate(("half_open", "closed")):
            found = parse(text).robustness(signals, until=until).tolist()
            assert found == [expected(lists, t, closed) for t in range(len(found))], text


def test_the_sign_of_robustness_decides_truth():
    for text, _, _, signals in random_cases(200):
        formula = parse(text)
        margin, truth = formula.robustness(signals), formula.truth(signals)
        assert truth[margin > 0].all() and not truth[margin < 0].any(), text
        assert formula.satisfied(signals) == truth[0]


def test_some_steps_alone_equal_that_slice_of_all_steps():
    for text, _, _, signals in random_cases(200):
        monitor, formula = Monitor(signals), parse(text).tree
        part = monitor.robustness(formula, Interval(2, 4))
        assert part.tolist() == monitor.robustness(formula)[2:5].tolist(), text


def test_not_always_is_eventually_not_at_the_traces_end_too():
    for text, _, _, signals in random_cases(50):
        left, right = parse(f"not always[2,5]({text})"), parse(f"eventually[2,5](not ({text}))")
        assert torch.equal(left.robustness(signals), right.robustness(signals))
        assert torch.equal(left.truth(signals), right.truth(signals))


def test_closed_until_never_exceeds_half_open():
    formula = parse("(x >= 0) until[0,1] (y >= 0)")
    pair = {"x": signal(1, -1), "y": signal(-1, 2)}
    assert formula.robustness(pair)[0] == -1
    assert formula.robustness(pair, until="half_open")[0] == 1
    for *_, signals in random_cases(50):
        assert (formula.robustness(signals) <= formula.robustness(signals, until="half_open")).all()


def test_truth_settles_a_robustness_of_zero():
    signals = {"x": signal(1)}
    assert parse("x >= 1").satisfied(signals) and not parse("x > 1").satisfied(signals)


def test_parameters_broadcast_over_the_leading_axes():
    x = torch.arange(12.0).view(2, 2, 3)
    found = parse("always(x >= ?a)").robustness({"x": x}, {"a": torch.tensor([1.0, 5.0])})
    assert found[..., 0].tolist() == [[-1, -2], [5, 4]]


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({"x": signal(1, float("nan"))}, "holds NaN"),
        ({"x": signal(1, 2), "y": signal(1)}, "one length"),
        ({"x": signal()}, "at least one step"),
        ({"xx": signal(1)}, "no signal 'x'. Did you mean 'xx'"),
        ({"x": torch.ones(2, 3), "y": torch.ones(3, 3)}, "do not broadcast"),
    ],
)
def test_bad_signals_are_refused(signals, message):
    with pytest.raises(InputError, match=message):
        parse("x >= 0").robustness(signals)


@pytest.mark.gpu
def test_a_gpu_gives_the_same_values():
    for text, _, _, signals in random_cases(100):
        formula, moved = parse(text), {name: x.cuda() for name, x in signals.items()}
        assert torch.equal(formula.robustness(moved).cpu(), formula.robustness(signals))
        assert torch.equal(formula.truth(moved).cpu(), formula.truth(signals))
