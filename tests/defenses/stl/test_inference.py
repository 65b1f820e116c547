import math

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.stl import Formula, infer
from fedsiege.defenses.stl.inference import bounded, tighten
from fedsiege.defenses.stl.templates import TEMPLATES as REGISTRY
from fedsiege.defenses.stl.tree import conjunction

TEMPLATES = [
    {"name": "range", "window": 3},
    {"name": "range", "window": 3, "stride": 2},
    {"name": "existence", "window": 3},
    {"name": "existence", "window": 3, "form": "band"},
    {"name": "until", "window": 3},
    {"name": "intra_task", "window": 3},
    {"name": "implication"},
    {"name": "nested", "within": [0, 2]},
    {"name": "eventualities", "intervals": [[0, 2], [1, 7]]},
    {"name": "template_free", "conjuncts": 3},
    {"name": "formula", "text": "always(x > 0 implies F[0,2](y > ?b)) and not F(x - y >= ?c)"},
]


def traces(seed, *shape):
    """Eighths, so that ties occur and all arithmetic is exact."""
    stream = torch.Generator().manual_seed(seed)
    return {name: torch.randint(-24, 25, shape, generator=stream).double() / 8 for name in "xy"}


def numbers(found):
    return {name: float(value) for name, value in found.values.items()}


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template["name"])
def test_all_traces_pass_and_one_float_step_stricter_fails(template):
    for seed in range(4):
        signals = traces(seed, seed + 1, 8)
        found = infer(template, signals)
        assert found.formula().satisfied(signals).all()
        values = numbers(found)
        for conjunct in map(Formula, found.conjuncts):
            assert 0 <= conjunct.robustness(signals, values)[:, 0].min() < 1e-12
            for name in conjunct.parameters:
                if template["name"] in ("implication", "nested") and name[0] == "a":
                    continue  # the trigger is fixed at the median
                rising, _ = bounded(conjunct.tree, name)
                stricter = math.nextafter(values[name], math.inf if rising else -math.inf)
                assert not conjunct.satisfied(signals, values | {name: stricter}).all()


@pytest.mark.parametrize("template", TEMPLATES[:-1], ids=lambda template: template["name"])
def test_bisection_agrees_with_the_closed_forms(template):
    for seed in range(3):
        signals = traces(seed, 3, 8)
        found = infer(template, signals)
        values = numbers(found)
        fixed = template["name"] in ("implication", "nested")
        triggers = {name: value for name, value in values.items() if fixed and name[0] == "a"}
        first = "a" if template.get("form") == "band" else "b"
        for conjunct in found.conjuncts:
            conjunct = conjunct.bind(triggers)
            order = [name for name in conjunct.parameters if name[0] == first]
            assert numbers(tighten([conjunct], signals, order)).items() <= values.items()


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template["name"])
def test_each_leading_index_is_inferred_alone(template):
    method, signals = REGISTRY.build(template), traces(0, 3, 2, 8)
    structure = method.structure(signals)
    together = method.fit(structure, signals)
    for client in range(3):
        alone = method.fit(structure, {name: x[client] for name, x in signals.items()})
        assert alone.formula() == together.formula(client)


def test_a_range_by_hand():
    found = infer("range", {"x": [[1, 4, 2], [0, 3, 5]]})
    assert str(found.formula()) == (
        "always[0,1](x >= 0 and x <= 4) and always[2,2](x >= 2 and x <= 5)"
    )


def test_a_list_satisfies_what_was_inferred_from_it():
    signals = {"x": [0.1, 0.7]}

    assert infer("range", signals).formula().satisfied(signals)


def test_an_implication_binds_only_where_its_premise_holds():
    text = "always(x > 0.5 implies y >= ?a)"
    found = infer({"name": "formula", "text": text}, {"x": [0.25, 0.75, 1], "y": [1, 6, 10]})
    assert numbers(found) == {"a": 6}


def test_a_formula_that_cannot_hold_or_cannot_fail_is_marked():
    def marks(text):
        found = infer({"name": "formula", "text": text}, {"x": [1, 2, 3]})
        return bool(found.unsatisfiable), bool(found.vacuous)

    assert marks("always(x >= ?a)") == (False, False)
    assert marks("always(x >= ?a and x < 0)") == (True, False)
    assert marks("always(x > 9 implies x >= ?a)") == (False, True)


def test_mining_finds_a_planted_relation():
    x = traces(0, 6, 16)["x"]
    found = infer("template_free", {"x": x, "y": x + 1})
    assert "x - y" in str(conjunction(found.conjuncts))
    assert not found.formula().satisfied({"x": x, "y": x + 1 + (-1) ** torch.arange(16)}).any()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ({"name": "formula", "text": "x >= ?a and y <= ?a"}, "no tightest value"),
        ({"name": "formula", "text": "x >= ?a implies y >= ?a"}, "no tightest value"),
        ({"name": "formula", "text": "x >= 1"}, "A fixed formula is a rule"),
        ({"name": "formula", "text": "always[0,8](x >= ?a)"}, "a trace ends at step 7"),
        ({"name": "implication", "within": [1, 8]}, "a trace ends at step 7"),
        ({"name": "nested", "variables": ["x"]}, "relates two variables"),
        ({"name": "range", "variables": ["z"]}, "no variable 'z'"),
        ("ranges", "Did you mean 'range'"),
    ],
)
def test_a_template_that_cannot_work_is_refused(template, message):
    with pytest.raises(InputError, match=message):
        infer(template, traces(0, 2, 8))
