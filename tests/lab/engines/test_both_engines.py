"""What holds under either engine."""

import signal
from pathlib import Path

import pytest

PLUGIN = {"FEDSIEGE_PLUGIN": str(Path(__file__).parents[2] / "support" / "mishaps.py")}
SMALL = (
    "task={model: mlp, root_samples: 1100, test_samples: 60}",
    "clients={population: 6, per_round: 5, processes: 2}",
    "attack={attackers: [1, 2, 4], start: 2, training: {epochs: 1}}",
    "training.epochs=1",
    "rounds=3",
)
RACE = (
    *SMALL,
    "task.partition=iid",
    "clients={processes: 6, profile: {slowdown: 150, delay: 0.01}}",
    "attack={attackers: [1], training: {epochs: 40}}",
)
engines = pytest.mark.parametrize("engine", ["engine=processes", "engine=simulated"])


def slow(*words):
    return pytest.param(words, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "more",
    [
        ("task.model=cnn_bn", "defense=scaffold", "attack.trigger=cerp"),
        ("attack.strategy=alie", "admission.lottery=0.6", "clients.profile={dropout: 0.2}"),
        ("attack.strategy={name: min_max, knowledge: omniscient}", "clients.sampling=poisson"),
        ("attack.timing=precompute", "attack.trigger={name: a3fl, passes: 2, unlearn_epochs: 1}"),
        slow("attack.strategy=cerberus", "defense=fltrust"),
        slow("attack.strategy=three_d_fed", "defense=flame"),
        slow("attack.trigger=iba", "defense=[local_dp, foolsgold]"),
    ],
    ids=" ".join,
)
def test_untimed_they_give_the_same_bits(site, more):
    real = site.run(*SMALL, *more)
    simulated = site.run(*SMALL, *more, "engine=simulated", out="simulated")

    assert simulated.model == real.model
    for log, keys in (("rounds", ("asr", "exchanges")), ("updates", ("client", "outcome", "norm"))):
        ours, theirs = ([[*map(r.get, keys)] for r in run.rows(log)] for run in (simulated, real))
        assert ours == theirs
    assert simulated.summary.keys() == real.summary.keys()
    assert simulated.summary["simulated"] and not real.summary["simulated"]


@engines
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("attack.strategy={name: mishap, by_round: [none, exception]}", "client"),
        ("defense=mishap", "round 2: the defense failed"),
    ],
    ids=["attack", "defense"],
)
def test_an_exception_in_a_method_fails_the_run(site, engine, fault, cause):
    run = site.start("run", *SMALL, fault, engine, "--out", "run", env=PLUGIN)
    error = run.refuses(1)

    assert cause in error and "ZeroDivisionError" in error and "mishaps.py, line" in error
    assert [row["round"] for row in site.out().rows("rounds")] == [1]
    assert not (site.out().path / "summary.json").exists() and not run.family()


@engines
def test_a_slow_attacker_loses_a_race_and_the_replay_agrees(site, engine):
    run = site.run(*RACE, "admission.keep_fastest=0.6", engine)
    site.start("replay", run, "clients.processes=1", "--out", "again").succeeds()

    assert {row["outcome"] for row in run.rows("updates", malicious=True)} == {"late"}
    assert [row["outcomes"]["accepted"] for row in run.rows("rounds")] == [3, 3, 3]
    assert site.out("again").summary["replay"]["identical"] is True
    assert all(row["pid"] for row in site.out("again").rows("events", event="joined"))


@engines
def test_sigterm_leaves_a_run_that_resumes(site, engine):
    words = (*SMALL, "attack.strategy={name: mishap, by_round: [none, hang]}", engine)
    run = site.start("run", *words, "checkpoint_every=50", "--out", "run", env=PLUGIN)
    run.until(lambda: site.out().rows("rounds"))
    run.signal(signal.SIGTERM)

    assert "--resume" in run.refuses(143)
    calm = PLUGIN | {"NO_MISHAPS": "1"}
    resumed = site.run("--resume", env=calm)
    assert resumed.model == site.run(*words, "engine=simulated", out="whole", env=calm).model
