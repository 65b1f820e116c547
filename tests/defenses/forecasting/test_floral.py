import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.packing import pack, unpack
from fedsiege.defenses.stl.consensus import RangeVerifier, Verifier
from fedsiege.defenses.stl.inference import checks
from fedsiege.defenses.stl.monitor import Monitor
from fedsiege.defenses.stl.templates import TEMPLATES
from fedsiege.defenses.stl.traces import Traces

WHOLE = {"name": "floral", "template": {"name": "range", "window": 4}}
WORKED = [
    (0, 1, 2, 3),
    (0.5, 1, 2, 3.5),
    (1, 2, 3, 5),
    (1, 2, 4, 5.5),
    (10, 11, 12, 13),
    (10, 12, 12, 14),
]
EVERY_TEMPLATE = [
    *(name for name in TEMPLATES.names() if name != "formula"),
    {"name": "formula", "text": "always(x < ?a) and always(F[0,3]('flow (m³/h)' >= ?b))"},
]


def scores(step, name="floral"):
    return [figures[name] for figures in step.scores.values()]


def kept(step):
    return [client for client, keep in step.kept.items() if keep]


def band(federation):
    return federation.engine.state()["floral"]["memory"]["view"]["band"][:, 0, 0, 0].tolist()


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_the_worked_round(server):
    federation = server(WHOLE)
    step = federation.round(WORKED)

    assert step.notes["floral"] == {"clusters": 3}
    assert band(federation) == [1, 5.25]
    assert scores(step) == [0.75, 0.75, 1, 0.75, 0, 0]
    assert kept(step) == [0, 1, 2, 3]
    assert step.vector.tolist() == [0.625, 1.5, 2.75, 4.25]


def test_two_colluders_take_over_a_round_of_two_clusters(server):
    federation = server(WHOLE)
    honest = [(0, 1, 2, last) for last in (3, 3.25, 3.75, 4.5)]
    step = federation.round([*honest, (10, 11, 12, 100), (10, 11, 12, 101)])

    assert band(federation) == [5, 52.0625]
    assert scores(step) == [0, 0, 0, 0, 0.75, 0.75]
    assert kept(step) == [4, 5]


def test_a_rejection_names_the_worst_violation_in_original_units(server):
    step = server(WHOLE, sites=[(100, 10)]).round(WORKED)

    assert step.reasons[5] == (
        "floral: trust 0.000 is under 0.5; it failed 4 of 4 checks, the worst by 87.5 at "
        "north, forecast 1: always[0,3](x >= 110 and x <= 152.5)"
    )


def test_robustness_scores_are_the_mean_shortfall_in_scaled_units(server):
    step = server(WHOLE | {"score": "robustness"}, sites=[(100, 8)]).round(WORKED)

    assert scores(step) == [-1 / 4, -0.5 / 4, 0, -0.25 / 4, -25 / 4, -27 / 4]
    assert kept(step) == [0, 1, 2, 3]


def test_history_is_the_plain_mean_of_a_clients_scores(server):
    federation = server(WHOLE)
    federation.round(WORKED)
    federation.engine.restore(unpack(pack(federation.engine.state())))
    step = federation.round(WORKED[::-1], ids=[0, 1, 2, 3, 4, 9])

    assert scores(step) == [0, 0, 0.75, 1, 0.75, 0.75]
    assert scores(step, "floral.history") == [0.375, 0.375, 0.875, 0.875, 0.375, 0.75]
    assert scores(step, "floral.trust") == [0, 0, 1, 1, 0, 0.75]


@pytest.mark.parametrize(("history", "shielded"), [("mean", True), ("worst", False)])
def test_a_good_record_shields_a_late_attacker_unless_the_worst_counts(server, history, shielded):
    federation = server(WHOLE | {"history": history})
    for _ in range(3):
        federation.round(WORKED)

    step = federation.round([*WORKED[:2], WORKED[5], WORKED[3], WORKED[4], WORKED[2]])

    assert step.kept[2] == shielded


def test_min_max_rejects_among_near_equals_and_max_does_not(server):
    rows = WORKED[:4] + [(1, 2, 3, 4), (1, 2, 3, 4.25)]

    assert len(kept(server(WHOLE).round(rows))) < 6
    assert len(kept(server(WHOLE | {"normalise": "max"}).round(rows))) == 6


@pytest.mark.parametrize("template", EVERY_TEMPLATE, ids=str)
def test_every_template_keeps_identical_clients(server, template):
    truth = noise(0, 16, 1, 2).cumsum(0) / 10
    options = {"name": "floral", "template": template}
    sites = [(0.1, 0.3), (7, 1e9 / 3)]

    step = server(options, truth, sites).round(truth.expand(7, -1, -1, -1))
    assert scores(step) == [1] * 7 and len(kept(step)) == 7


@pytest.mark.parametrize("template", EVERY_TEMPLATE, ids=str)
def test_every_template_scores_three_pairs_against_their_median(server, template):
    truth, forecasts = noise(0, 8, 1, 2), noise(1, 3, 8, 1, 2)
    step = server({"name": "floral", "template": template}, truth).round(
        forecasts.repeat_interleave(2, dim=0)
    )

    def signals(values):
        return dict(zip(("x", "flow (m³/h)"), values.double().permute(2, 1, 0), strict=True))

    method = TEMPLATES.build(template)
    conjuncts = method.structure(signals(truth))
    local = [method.fit(conjuncts, signals(one)).values for one in forecasts]
    middle = {name: sorted(float(values[name]) for values in local)[1] for name in local[0]}
    for one, score in zip(forecasts, scores(step)[::2], strict=True):
        monitor = Monitor(signals(one), middle)
        passed = torch.cat([checks(monitor.truth, part) for part in conjuncts], dim=-1)
        assert score == passed.double().mean()


def test_order_and_scale_change_no_score_and_the_best_is_kept(server):
    for seed in range(5):
        rows, truth = noise(seed, 9, 2, 6, 2), torch.zeros(2, 6, 2)
        step = server("floral", truth).round(rows)

        assert scores(server("floral", truth).round(rows.flip(0))) == scores(step)[::-1]
        assert scores(server("floral", truth).round(2 * rows)) == scores(step)
        assert scores(server("floral", truth, [(0, 1), (64, 1024)]).round(rows)) == scores(step)
        assert step.kept[scores(step).index(max(scores(step)))]


@pytest.mark.parametrize("options", [{}, {"window": 3, "stride": 1}, {"window": 2, "stride": 3}])
def test_the_fast_range_equals_the_general_engine(server, options):
    setting = server("floral", torch.zeros(14, 1, 2), [(1, 2), (3, 4)]).engine.setting
    traces = Traces.of(setting.task.info, setting.root)
    forecasts = traces.values(noise(0, 8, 14, 1, 2))
    template = TEMPLATES.build({"name": "range", **options})
    conjuncts = template.structure(traces.signals(forecasts))
    fast, general = (kind(template, conjuncts, traces) for kind in (RangeVerifier, Verifier))

    assert torch.equal(fast.infer(forecasts), general.infer(forecasts))
    thresholds = fast.infer(forecasts)[0]
    found, expected = fast.check(forecasts, thresholds), general.check(forecasts, thresholds)
    assert torch.equal(found.passed, expected.passed)
    assert torch.equal(found.margins, expected.margins)


def test_a_forecast_that_is_not_finite_scores_zero_and_has_no_vote(server):
    federation = server(WHOLE | {"gamma": 0})
    step = federation.round([*WORKED, (0, 1, 1e30, 3)])

    assert band(federation) == [1, 5.25]
    assert scores(step)[6] == 0 and step.reasons == {6: "floral: its forecasts are not finite"}


def test_with_no_finite_forecast_the_model_stays(server):
    step = server(WHOLE).round([(1e30,) * 4] * 6, start=2.0)

    assert kept(step) == [] and step.vector.tolist() == [2] * 4


def test_a_round_with_no_property_leaves_no_score_in_the_history(server):
    federation = server(WHOLE | {"rules": "always(x <= 20)"})
    federation.round([(30, 30, 30, 30)] * 6)

    assert scores(federation.round(WORKED), "floral.history") == [0.75, 0.75, 1, 0.75, 0, 0]


def test_the_midpoint_check_judges_the_halfway_model(server):
    doubled = 2 * torch.tensor(WORKED) - 1
    step = server(WHOLE | {"midpoint": True}).round(doubled, start=1.0)

    assert scores(step) == [0.75, 0.75, 1, 0.75, 0, 0]


def test_a_round_of_under_six_is_warned_about(server):
    assert "under 6 clients" in server(WHOLE, invited=5).engine.warnings[0]
    federation = server(WHOLE)
    assert federation.engine.warnings == []
    assert "a round of 5" in federation.round(WORKED[:5]).notes["floral"]["warning"]


def test_rules_alone_screen_in_original_units(server):
    options = {"name": "floral", "template": None, "rules": "always(x <= 150)"}
    step = server(options, sites=[(100, 10)]).round(WORKED)

    assert scores(step, "floral.rule1") == [1, 1, 1, 0.75, 0, 0]
    assert kept(step) == [0, 1, 2]
    assert "75.0% of the checks of rule 1" in step.reasons[3] and "x <= 150" in step.reasons[3]


def test_a_rule_beside_the_template_ends_the_takeover(server):
    honest = [(0, 1, 2, last) for last in (3, 3.25, 3.75, 4.5)]
    federation = server(WHOLE | {"rules": ["always(x <= 50)"]})

    assert kept(federation.round([*honest, (10, 11, 12, 100), (10, 11, 12, 101)])) == [0, 1, 2, 3]


def test_a_rule_that_the_true_data_breaks_or_never_tests_is_warned_about(server):
    rules = ["always(x <= 1)", "always(x > 9 implies x > 10)"]
    broken, vacuous = server({"name": "floral", "rules": rules}).engine.warnings

    assert "passes only 50.0%" in broken and "vacuous" in vacuous


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": None}, "checks nothing"),
        ({"rules": ["always(x >"]}, "column 11"),
        ({"rules": ["always(y > 0)"]}, "no variable 'y'"),
        ({"template": {"name": "implication", "within": [1, 4]}}, "ends at step 3"),
        ({"score": "robustness", "normalise": "max"}, "never positive"),
    ],
)
def test_options_that_cannot_work_are_refused_at_start_up(server, options, message):
    with pytest.raises(InputError, match=message):
        server({"name": "floral", **options})


@pytest.mark.gpu
@pytest.mark.parametrize("template", EVERY_TEMPLATE, ids=str)
def test_a_gpu_gives_the_same_verdicts(server, template):
    options, truth = {"name": "floral", "template": template}, noise(0, 2, 8, 2).cumsum(1)
    rows = truth + noise(1, 9, 2, 8, 2)
    here, there = (server(options, truth, device=name).round(rows) for name in ("cpu", "cuda"))

    assert there.kept == here.kept
