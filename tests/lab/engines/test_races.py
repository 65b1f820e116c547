"""Timed runs on real processes, their replays, and the overhead table."""

import csv
import shutil

import pytest

SMALL = (
    "race",
    "task.model={name: mlp, hidden: [8]}",
    "task.root_samples=1245",  # leaves 32 samples for each client
    "training.batch_size=16",
    "clients={population: 6, per_round: 5, profile: {slowdown: 100, delay: 0.02}}",
    "admission.keep_fastest=0.6",
    "attack={attackers: [1, 4], start: 2}",
    "rounds=5",
)
LEARNED = "attack.trigger={name: a3fl, passes: 4, unlearn_epochs: 1}"


def replay(site, run, *words, out):
    site.start("replay", run, "report=false", *words, "--out", out).succeeds()
    return site.out(out)


def fates(run):
    return [(row["client"], row["outcome"], row["latency_s"]) for row in run.rows("updates")]


@pytest.fixture(scope="module")
def precomputed(module_site):
    """It is resumed on the way, with work prepared, which its device would need longer for."""
    words = (*SMALL, "attack.timing={name: precompute, cost: free}", LEARNED)
    module_site.run(*words, "rounds=3", out="precomputed")
    return module_site.run(*words, "--resume", "report=true", out="precomputed")


def test_a_precomputing_attacker_answers_with_no_work_and_its_cost_is_recorded(precomputed):
    hostile = precomputed.rows("updates", malicious=True)
    # On a loaded machine a task may be cancelled before it has begun.
    ready = [row for row in hostile if "prepared_from" in row["self_reported"]]

    assert any(row["round"] > 3 and row["outcome"] == "accepted" for row in ready)
    for row in ready:
        assert row["self_reported"]["prepared_from"] < row["round"]
        assert row["self_reported"]["steps"] == 0
    assert sum(row["background"]["cpu_s"] for row in hostile if "background" in row) > 0
    assert not any("background" in row for row in precomputed.rows("updates", client=0))
    assert precomputed.summary["background"]["load"] > 0


def test_no_client_beats_its_emulated_device(precomputed):
    for row in precomputed.rows("updates", outcome="accepted"):
        assert row["latency_s"] >= row["self_reported"]["emulated_s"] > 0.04
        assert row["emulated_device"] == "all"
    assert precomputed.summary["emulated"]


def test_the_report_shows_the_timeline_and_the_price(precomputed):
    page = (precomputed.path / "report.html").read_text()

    for words in ("timeline", "The price of the clock", "Accuracy on own data", "Emulated:"):
        assert words in page


def test_a_replay_on_one_process_gives_the_same_bits(module_site, precomputed):
    again = replay(module_site, precomputed, "clients.processes=1", out="again")

    assert again.model == precomputed.model and fates(again) == fates(precomputed)
    assert again.summary["replay"]["identical"] is True
    assert again.summary["asr_during"] == precomputed.summary["asr_during"]


@pytest.mark.slow
def test_another_defense_gets_the_same_arrivals_and_is_labelled(module_site, precomputed):
    other = replay(module_site, precomputed, "defense=median", "clients.processes=1", out="other")

    assert other.model != precomputed.model and fates(other) == fates(precomputed)
    assert (
        other.summary["replay"]["counterfactual"] and "median" in other.summary["clock_caveats"][0]
    )


def test_a_change_that_voids_the_arrivals_is_refused(module_site, precomputed):
    refused = module_site.start("replay", precomputed, "training.epochs=1", "--out", "void")

    assert "training.epochs" in refused.refuses() and not module_site.out("void").path.exists()


@pytest.mark.slow
def test_a_replay_that_differs_fails(module_site, precomputed):
    tampered = module_site.out("tampered").path
    shutil.copytree(precomputed.path, tampered)
    log = tampered / "updates.jsonl"
    log.write_text(log.read_text().replace('"outcome": "accepted"', '"outcome": "late"', 1))
    command = module_site.start("replay", tampered, "report=false", "--out", "differs")

    assert "is not the one in" in command.refuses(status=1)


@pytest.mark.parametrize(
    "more",
    [
        (LEARNED, "clients.profile.dropout=0.1"),
        pytest.param((LEARNED, "admission.stragglers=finish"), marks=pytest.mark.slow),
        pytest.param(("attack.strategy=alie", "defense=scaffold"), marks=pytest.mark.slow),
        pytest.param(("attack.strategy=cerberus", "admission.lottery=0.4"), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_work_that_the_clock_cut_short_is_replayed(site, more):
    run = site.run(*SMALL, "attack.timing=budgeted", *more)
    again = replay(site, run, "clients.processes=2", out="again")

    assert any("aim_s" in row["self_reported"] for row in run.rows("updates", malicious=True))
    assert again.model == run.model
    assert [row["asr"] for row in again.rows("rounds")] == [r["asr"] for r in run.rows("rounds")]


def test_overhead_sets_each_attack_beside_honest_work(site):
    learned = "{trigger: {name: a3fl, passes: 2, unlearn_epochs: 1}}"
    words = (*SMALL, "--attack", "static", "--attack", learned, "--repeats", 2, "--out", "cost")
    assert "Coalition wait" in site.start("overhead", *words).succeeds().output

    with open(site.folder / "cost" / "overhead.csv", newline="") as file:
        static, a3fl = csv.DictReader(file)
    assert float(static["bytes.ratio"]) == 1 < float(a3fl["bytes.ratio"])
    assert float(static["wait_s"]) == 0 < float(a3fl["wait_s"])
    assert static["peak_vram_bytes.ratio"] == "" and static["samples"] == "32"
    timed = site.out("cost/1-static").rows("updates")[3:7]
    assert [(row["client"], row["self_reported"]["steps"]) for row in timed] == [
        (0, 4),
        (0, 12),
    ] * 2


def test_overhead_names_an_attack_that_it_does_not_know(site):
    assert "Did you mean 'neurotoxin'" in site.start("overhead", "--attack", "neurotoxn").refuses()
