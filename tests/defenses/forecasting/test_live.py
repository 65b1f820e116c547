"""Forecasting federations of real processes."""

import base64
import re
from pathlib import Path

import pytest
import torch

from fedsiege.core.packing import unpack
from fedsiege.core.training import train
from fedsiege.core.updates import Updates
from fedsiege.core.work import Work
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.parts import build_parts
from fedsiege.server.checkpoint import Checkpoint

EXAMPLES = Path(__file__).parents[3] / "examples"
SYNTHETIC = EXAMPLES / "floral-synthetic.yaml"
TINY = (
    "task.dataset={name: synthetic_traffic, sites: 2, days: 8, window: 4}",
    "task.model={name: rnn, hidden: 6}",
    "training={epochs: 1, batch_size: 8}",
    "clients={population: 12, per_round: 12}",
    "attack.fraction=0.25",
    "rounds=3",
)
FOR_FORECASTS = [
    name
    for name in DEFENSES.names()
    if not {"classifier", "images"} & {*DEFENSES.build(name).needs}
]


def test_floral_stops_the_noise_and_its_report_says_why(site):
    run = site.run(SYNTHETIC, "rounds=3", "clients.processes=2", "report=true")
    page = (run.path / "report.html").read_text()
    pictures = [base64.b64decode(uri).decode() for uri in re.findall(r'base64,([^"]+)"', page)]

    assert run.summary["tpr"] == 1 and run.summary["mse"] < 0.1
    for row in run.rows("updates", malicious=True):
        assert re.search(r"failed .* at synthetic_\d: always\[\d+,\d+\]\(", row["reason"])
    assert "always[0,1](flow &gt;= " in page and "(malicious): trust" in page
    assert any("global property" in picture for picture in pictures)
    assert any("trust" in picture for picture in pictures)
    assert run.summary["sites"]["synthetic_0"]["flow"]["mae"] > 10  # vehicles, and not scaled


@pytest.mark.slow
@pytest.mark.parametrize(
    ("defense", "shown"),
    [
        ("[{name: floral, template: null, rules: 'always(flow < 1e4)'}, anchored]", "rule 1"),
        ("[{name: floral, template: until, score: robustness}, floral]", "until[0,1]"),
        ("[nnm, floral]", "always[0,1]"),
    ],
)
def test_the_report_explains_other_pipelines(site, defense, shown):
    run = site.run(SYNTHETIC, *TINY, "clients.processes=1", f"defense={defense}", "report=true")

    assert shown in (run.path / "report.html").read_text().partition("Why updates were")[2]


def test_the_csv_example_runs_with_its_rule(site):
    path = f"task.path={EXAMPLES / 'floral-pumps.csv'}"
    run = site.run(EXAMPLES / "floral-csv.yaml", path, "rounds=2", "clients.processes=2")

    assert list(run.summary["sites"]["Hill"]) == ["Flow (m3/h)", "Pressure (bar)"]
    assert all({"floral", "floral.rule1"} <= row["scores"].keys() for row in run.rows("updates"))


@pytest.mark.slow
def test_floral_resumes_with_its_history(site):
    words = (SYNTHETIC, *TINY, "clients={per_round: 8, processes: 1}")
    whole = site.run(*words, out="whole")
    site.run(*words, "rounds=2")
    resumed = site.run("rounds=3", "--resume")

    assert resumed.model == whole.model
    assert [r["scores"] for r in resumed.rows("updates")] == [
        r["scores"] for r in whole.rows("updates")
    ]


@pytest.mark.parametrize(
    ("name", "key", "stragglers"),
    [
        ("scaffold", "c", "finish"),
        pytest.param("scaffold", "c", "cancel", marks=pytest.mark.slow),
        ("feddyn", "h", "finish"),
    ],
)
def test_both_sides_agree_though_clients_are_late_filtered_or_moved(site, name, key, stragglers):
    run = site.run(
        SYNTHETIC,
        *TINY,
        "rounds=32",  # timing decides who is late, so a few rounds may accept no moved client
        "attack=null",
        "clients={population: 7, per_round: 5, processes: 5}",
        f"admission={{keep_fastest: 0.8, stragglers: {stragglers}}}",
        f"defense=[{{name: multi_krum, f: 0, m: 3}}, {name}]",
    )
    state, accepted = (
        Checkpoint(run.path / "checkpoint").load(),
        run.rows("updates", outcome="accepted"),
    )
    mean = sum(unpack(carried)[name] for carried in state["carried"].values()) / 7

    assert (run.summary["outcomes"]["late"], run.summary["outcomes"]["filtered"]) == (32, 32)
    assert len({(row["client"], row["pid"]) for row in accepted}) > len(state["carried"])
    assert mean.norm() > 1e-4
    torch.testing.assert_close(state["defense"][name]["memory"][key], mean, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "strategy",
    [
        "[flip, {name: pgd, radius: honest}]",
        pytest.param("[flip, constrain_and_scale]", marks=pytest.mark.slow),
        "[flip, {name: model_replacement, gamma: exact}]",
    ],
)
def test_flip_stacks_with_model_poisoning(site, strategy):
    words = (SYNTHETIC, *TINY, "clients.processes=1", "defense=fedavg")
    run = site.run(*words, f"attack.strategy={strategy}")
    reports = [row["self_reported"] for row in run.rows("updates", malicious=True)]

    assert run.summary["attacker_outcomes"]["accepted"] == 9
    assert all(report.get("gamma") in (4, 10) or report["radius"] > 0 for report in reports)


def test_floral_scores_a_mirror_as_honest_and_anchored_looks_halfway(site):
    words = (SYNTHETIC, *TINY, "rounds=1", "clients.processes=1", "training.batch_size=4")
    words += ("defense=[{name: floral, gamma: 0}, anchored]",)
    honest = site.run(*words, "attack=null", out="honest").rows("updates")
    attacked = site.run(*words, "attack.strategy=mirror").rows("updates")

    for before, after in zip(honest, attacked, strict=True):
        was, now = before["scores"], after["scores"]
        assert now["floral"] == pytest.approx(was["floral"], abs=0.05)
        assert now["anchored.mse"] == pytest.approx(was["anchored.mse"], rel=1e-4)
        assert (now["anchored.midpoint_mse"] != was["anchored.midpoint_mse"]) == after["malicious"]


@pytest.mark.parametrize("name", FOR_FORECASTS)
def test_every_defense_that_needs_no_classifier_takes_a_forecasting_round(name):
    parts = build_parts(load_experiment(SYNTHETIC, [*TINY, f"defense={name}"]))
    engine, vector = parts.pipeline, parts.model.vector.clone()
    start, extras = engine.broadcast(1, vector)
    rows = []
    for client, share in enumerate(parts.shares):
        shard, recipe = parts.data.train[share], parts.experiment.training
        work = Work(parts.task, parts.model, start, shard, recipe, client, extras=extras)
        work.reset()
        train(work, [stage.client_hook(work) for stage in engine.client_stages])
        rows.append(work.delta())
    step = engine.step(Updates(torch.stack(rows)))

    assert step.fallback is None and not step.discarded
    assert len(step.kept) == 12 and step.vector.isfinite().all()
    assert any(step.kept.values()) != torch.equal(step.vector, vector)


@pytest.mark.slow
@pytest.mark.parametrize("name", FOR_FORECASTS)
def test_every_defense_that_needs_no_classifier_runs_live(site, name):
    run = site.run(SYNTHETIC, *TINY, "rounds=13", "clients.processes=1", f"defense={name}")

    assert run.summary["mse"] > 0 and run.summary["outcomes"]["lost"] == 0
    assert run.summary["fallback_rounds"] == run.summary["discarded_rounds"] == 0


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_headline_on_pdcch(site, shared):
    words = ("floral-pdcch", f"task.path={shared / 'data/pdcch'}", "report=false")
    for out, defense in (("defended", "floral"), ("plain", "fedavg")):
        site.start("run", *words, f"defense={defense}", "--out", out).succeeds(900)

    assert site.out("plain").summary["mse"] > 1
    assert site.out("defended").summary["mse"] < 0.0035 and site.out("defended").summary["tpr"] == 1
