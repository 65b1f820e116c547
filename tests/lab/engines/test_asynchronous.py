"""FedBuff and FedAsync, on both engines."""

import random
import re
import signal
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean

import pytest
import safetensors.torch
import torch
from crashes import die_at_sync

from fedsiege.core.errors import InputError
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.engines.hosting import Hosting
from fedsiege.lab.engines.simulated.costs import Costs
from fedsiege.lab.engines.simulated.engine import simulate
from fedsiege.lab.run.replay import replay_overrides
from fedsiege.studies.report.asynchronous import section
from fedsiege.studies.report.sections import Reported

PLUGIN = {"FEDSIEGE_PLUGIN": str(Path(__file__).parents[2] / "support" / "mishaps.py")}
TINY = (
    "task={model: {name: mlp, hidden: [8]}, partition: iid, root_samples: 1200, test_samples: 50}",
    "clients={population: 12, processes: 5, profile: {slowdown: 30, spread: 0.7, delay: 0.01}}",
    "training.epochs=1",
    "attack={attackers: [1, 4, 7], start: 1, training: {epochs: 1}}",
    "asynchronous={buffer: 3, concurrency: 5}",
    "rounds=12",
    "report=false",
)
LEARNED = "attack.trigger={name: a3fl, passes: 1, unlearn_epochs: 1}"
IN_STEP = "asynchronous={buffer: 3, concurrency: 3, dispatch: step}"


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """Work has fixed costs, so that no result depends on the machine."""
    observe = Costs.observe

    def observe_fixed(costs, side, stretches):
        only_sends = "/hold/compute/_lap/lap -> end"
        observe(costs, side, [(n, 0 if n.endswith(only_sends) else 1e-3) for n, _ in stretches])

    monkeypatch.setattr(Costs, "observe", observe_fixed)
    monkeypatch.setenv("FEDSIEGE_CACHE", str(tmp_path / "cache"))

    def run(*words, out="simulated", source="quickstart", resume=False):
        words = (*TINY, *words) if source == "quickstart" else words
        experiment = load_experiment(source, [*words, "engine=simulated"])
        return simulate(experiment, tmp_path / out, resume, Hosting())

    return run


def model(run):
    return (run.path / "model.safetensors").read_bytes()


def kept(run, **where):
    rows = (row for row in run.rows("updates") if where.items() <= row.items())
    return [row for row in rows if row["outcome"] == "accepted"]


@pytest.mark.parametrize("more", [(), ("task.model=cnn_bn", "defense=flame", "rounds=3")])
def test_a_buffer_that_waits_for_everyone_is_a_round_bit_for_bit(simulated, more):
    in_rounds = simulated(*more, "asynchronous=null", "clients.per_round=3", out="rounds")

    assert model(simulated(*more, IN_STEP)) == model(in_rounds)


def test_so_it_is_on_real_processes(site, simulated):
    in_rounds = simulated("asynchronous=null", "clients.per_round=3", "rounds=4")

    assert site.run(*TINY, IN_STEP, "rounds=4").model == model(in_rounds)


def test_fedasync_with_all_the_weight_takes_the_last_clients_model(simulated):
    """The update arrives stale, so the model is one client's work on the first version."""
    rule = "asynchronous={name: fedasync, buffer: 1, concurrency: 5, mixing: 1, weight: constant}"
    words = (rule, "attack=null", "clients.profile={spread: 0.1, delay: 1}")
    one, two = (simulated(*words, f"rounds={n}", out=str(n)) for n in (1, 2))
    first, second = kept(two)
    start, end = (safetensors.torch.load(model(run)) for run in (one, two))

    assert (first["staleness"], second["staleness"]) == (0, 1)
    moved = torch.cat([(end[name] - start[name]).flatten() for name in start]).norm()
    assert abs(first["norm"] - second["norm"]) <= moved <= first["norm"] + second["norm"]
    assert moved != pytest.approx(second["norm"], rel=0.02)  # which adding the update would give


def test_a_timed_run_repeats_exactly_and_its_records_add_up(simulated):
    words = ("clients.profile.dropout=0.2", "asynchronous.max_staleness=2", "rounds=20")
    run, again = simulated(*words), simulated(*words, out="again")
    rows = list(run.rows("updates"))

    assert model(run) == model(again)
    assert 4 < run.summary["asynchronous"]["concurrency"] <= 5
    assert Counter(row["round"] for row in kept(run)) == dict.fromkeys(range(1, 21), 3)
    assert len({(row["round"], row["client"]) for row in rows}) == len(rows)
    assert all(row["weight"] == pytest.approx((1 + row["staleness"]) ** -0.5) for row in kept(run))
    assert {row["staleness"] for row in rows if row["left_out"] == "stale"} == {3}
    assert run.summary["asynchronous"]["staleness"]["max"] == 2 and run.summary["outcomes"]["lost"]


@pytest.mark.parametrize(
    "more",
    [
        ("attack.timing=precompute", "defense=[fedprox, foolsgold]"),
        pytest.param((LEARNED, "attack.timing=precompute"), marks=pytest.mark.slow),
        ("attack.timing=stale_cover", "clients.profile={available: 0.5, absent: 0.2}"),
        ("attack.strategy=replay", "asynchronous={name: fedasync, buffer: 1}", "defense=aflguard"),
        ("attack.timing=burst", "attack.control=true", "defense={name: basgd, groups: 3}"),
    ],
    ids=" ".join,
)
def test_a_resumed_run_replays_bit_for_bit_even_if_the_replay_is_resumed(simulated, more):
    simulated(*more, "rounds=5")
    run = simulated(*more, resume=True)
    replay = partial(simulated, *replay_overrides(run.path), source=str(run.path), out="replay")
    replay("rounds=9")

    assert replay(resume=True).summary["replay"]["identical"]
    assert [row["round"] for row in run.rows("rounds")] == list(range(1, 13))
    assert any(line.startswith("Resumed once") for line in run.summary["clock_caveats"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [
        ("attack.timing=stale_cover", "asynchronous.max_staleness=4"),
        (LEARNED, "attack.timing=precompute"),
        ("attack.timing=burst", "clients.processes=12"),
        ("clients.profile={available: 0.3, absent: 9}",),
    ],
    ids=" ".join,
)
def test_a_race_of_real_processes_replays_bit_for_bit(site, more):
    run = site.run(*TINY, *more)

    site.start("replay", run, "clients.processes=2", "--out", "again").succeeds()
    assert site.out("again").model == run.model
    assert max(row["staleness"] for row in kept(run)) > 0 and kept(run, malicious=True)


def test_stale_cover_counts_as_much_as_a_fresh_update(simulated):
    words = ("attack={attackers: [1], strategy: replay, timing: {name: stale_cover, age: 0.2}}",)
    words += ("clients.profile.delay=0", "rounds=24")
    rows = kept(simulated(*words), malicious=True)[-3:]

    assert {row["staleness"] for row in rows} == {3}  # a fifth of 17
    assert [row["norm"] for row in rows] == pytest.approx([rows[0]["norm"]] * 3)
    plain = kept(simulated(*words, "attack.timing=naive", out="plain"), malicious=True)[-1]
    assert rows[0]["norm"] * rows[0]["weight"] == pytest.approx(plain["norm"])


def test_a_burst_makes_a_minority_the_majority_of_a_buffer(simulated):
    def majorities(timing):
        words = ("clients.population=30", "asynchronous.concurrency=8", "rounds=40")
        words += ("clients.profile.delay=0",)
        run = simulated(*words, f"attack.timing={timing}", out=timing)
        counts = Counter(row["round"] for row in kept(run, malicious=True))
        return fmean(count >= 2 for count in counts.values())

    assert majorities("burst") > 0.8 and majorities("naive") < 0.4


def test_flooding_buys_weight_and_a_cooldown_takes_it_back(simulated):
    words = ("attack={timing: precompute, start: 12}", "asynchronous.concurrency=12", "rounds=24")
    words += ("clients.profile={spread: 0, delay: 0}", "training.epochs=4")
    free, cooled = (simulated(*words, f"asynchronous.cooldown={n}", out=str(n)) for n in (0, 3))

    assert free.summary["attacker_share"]["weight"] > 0.4
    assert cooled.summary["attacker_share"]["on_time"] == pytest.approx(3 / 12, abs=0.05)
    assert all(r["prepared_from"] < r["round"] for r in kept(free, malicious=True)[-5:])


@pytest.mark.parametrize(
    ("word", "complaint"),
    [
        ("admission.deadline=1s", "admission.deadline is a rule for rounds"),
        ("clients.sampling=poisson", "one client for each free place"),
        ("attack.schedule=continuous", "forces attackers"),
        ("attack.strategy={name: alie, knowledge: omniscient}", "they never stop"),
        ("asynchronous.concurrency=13", "more than the population"),
        ("asynchronous.cooldown=4", "Lower it to 3"),
        ("defense=krum asynchronous.buffer=2", "needs 3 updates in a step"),
        ("defense=scaffold", "no stated meaning"),
    ],
)
def test_what_has_no_meaning_without_rounds_is_refused(simulated, word, complaint):
    with pytest.raises(InputError, match=complaint):
        simulated(*re.split(r"(?<![:,]) ", word))


def test_a_burst_needs_a_buffer(simulated):
    with pytest.raises(InputError, match="asynchronous=fedbuff"):
        simulated("asynchronous=null", "clients.per_round=3", "attack.timing=burst")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["engine=processes", "engine=simulated"])
def test_a_fault_in_an_attack_ends_the_run_with_its_cause(site, engine):
    fault = "attack.strategy={name: mishap, by_round: [exception]}"

    assert "client" in site.start("run", *TINY, fault, engine, env=PLUGIN).refuses(1)


@pytest.mark.slow
def test_thirty_kills_lose_no_step_and_log_none_twice(site):
    """Twenty hit the server, half of them inside a save. The others hit workers."""
    draws, steps = random.Random(30), 200
    words = (*TINY, f"rounds={steps}", "attack.timing=precompute", "defense=foolsgold", "--resume")
    server = site.server(*words)
    run, clients = server.out, site.clients(server, 5, "--wait", 600)
    for kill in range(30):
        if kill % 3 == 2:
            assert server.wait() == -signal.SIGKILL
        else:
            server.until(lambda: run.rows("events")[-1]["event"] != "listening")
            done = len(run.rows("rounds"))
            server.until(lambda done=done: len(run.rows("rounds")) > done)
            time.sleep(draws.uniform(0, 0.1))
        if kill % 3 == 0:
            clients[victim := draws.randrange(5)].end()
            clients[victim] = site.client(server, "--id", victim, "--wait", 600)
            continue
        server.end()
        inside_a_save = kill % 3 == 1 and partial(die_at_sync, draws.randint(3, 20))
        server = site.server(*words, listen=server.address, setup=inside_a_save)
    server.succeeds(1000)
    updates = [(row["round"], row["client"]) for row in run.rows("updates")]

    assert [row["round"] for row in run.rows("rounds")] == list(range(1, steps + 1))
    assert len(updates) == len(set(updates)) == sum(run.summary["outcomes"].values())
    assert run.summary["asynchronous"]["updates"] == 3 * steps
    site.start("replay", run, "engine=simulated", "--out", "again").succeeds()
    assert site.out("again").model == run.model


def test_the_report_plots_time_staleness_and_the_attackers_shares(simulated):
    run = simulated("rounds=6")

    progress, staleness, shares = section(Reported(run, run.summary)).blocks

    assert "too old" in staleness.caption and "Weight" in shares.caption and progress.uri
