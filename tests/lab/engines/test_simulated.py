"""Timed runs on the virtual clock."""

import json
from pathlib import Path

import pytest

PLUGIN = {"FEDSIEGE_PLUGIN": str(Path(__file__).parents[2] / "support" / "mishaps.py")}
RACE = (
    "race",
    "engine=simulated",
    "task={model: {name: mlp, hidden: [8]}, root_samples: 1245, test_samples: 50}",
    "training.batch_size=16",
    "clients={population: 6, per_round: 6}",
    "admission.keep_fastest=0.5",
    "attack={attackers: [1, 4], start: 2, training: {epochs: 12}}",
    "rounds=6",
)
LEARNED = "attack.trigger={name: a3fl, passes: 2, unlearn_epochs: 1}"


def times(run):
    keys = ("client", "outcome", "latency_s", "censored_s")
    rows = [[row[key] for key in keys] for row in run.rows("updates")]
    return rows, [row["elapsed_s"] for row in run.rows("rounds")], run.model


def with_cache(site, name):
    return {"FEDSIEGE_CACHE": str(site.folder / name)}


def test_a_timed_run_repeats_exactly_from_its_costs_and_its_seed(site):
    words = (*RACE, LEARNED, "attack.timing=budgeted", "clients.profile.spread=0.3")
    first = site.run(*words, env=with_cache(site, "a"))
    site.run(*words, "rounds=3", out="resumed", env=with_cache(site, "a"))
    resumed = site.run(*words, "--resume", out="resumed", env=with_cache(site, "a"))
    elsewhere = site.run(first, out="elsewhere", env=with_cache(site, "b"))

    assert times(first) == times(resumed) == times(elsewhere)
    assert any(line.startswith("Simulated") for line in first.summary["clock_caveats"])


def test_two_attackers_can_take_turns_while_each_trains_its_honest_update(site):
    run = site.run(*RACE, "attack.strategy=pgd", "rounds=2", "admission={keep_fastest: 1}")

    assert run.summary["attacker_outcomes"]["accepted"] == 2


def test_latency_is_the_transfers_and_the_devices_multiple_of_the_costs(site):
    profile = "clients.profile={slowdown: 1000, bandwidth: 8, delay: 0.5}"
    words = (*RACE, profile, "attack=null", "rounds=1", "admission={keep_fastest: 1}")
    costs = site.run(*words, out="measured").path / "costs.json"
    tables = json.loads(costs.read_text())
    for table in tables.values():
        table.update(spread=0, seconds=dict.fromkeys(table["seconds"], 0.002))
    costs.write_text(json.dumps(tables))
    rows = site.run(*words, f"costs={costs.parent}").rows("updates")

    # Four batches make five stretches. The model has 64 * 8 + 8 + 8 * 10 + 10 values.
    transfer = 0.5 + 4 * 610 / 1e6
    assert [row["latency_s"] for row in rows] == pytest.approx([2 * transfer + 5 * 2.0] * 6)


@pytest.mark.parametrize("cost", ["charged", "free"])
def test_background_work_serves_only_once_its_device_could_have_finished_it(site, cost):
    run = site.run(*RACE, f"attack.timing={{name: precompute, cost: {cost}}}", "rounds=16")
    rounds = {row["round"]: row for row in run.rows("rounds")}
    work = {
        r["background"]["model_round"]: r["background"]
        for r in rounds.values()
        if "background" in r
    }
    spare = []
    for row in run.rows("updates", malicious=True):
        if model := row["self_reported"].get("prepared_from"):
            had_s = sum(rounds[n]["duration_s"] for n in range(model, row["round"]))
            spare.append(
                had_s - work[model]["needs_s"][work[model]["clients"].index(row["client"])]
            )

    assert spare and (min(spare) >= 0) == (cost == "charged")
    assert run.summary["oracles"] == ["free background work"] * (cost == "free")
    site.start("replay", run, "engine=simulated", "--out", "again").succeeds()


def test_an_attacker_that_never_ends_is_cut_off_at_the_deadline(site):
    hang = "attack.strategy={name: mishap, by_round: [none, spin]}"
    rule = "admission={keep_fastest: null, deadline: 3x, calibration_rounds: 1}"
    run = site.run(*RACE, hang, rule, "rounds=2", env=PLUGIN)
    last = run.rows("rounds")[-1]

    assert last["duration_s"] == last["rule"]["deadline_s"]
    assert [row["censored_s"] for row in run.rows("updates", malicious=True)] == [
        last["duration_s"]
    ] * 2


def test_states_that_cannot_fit_are_refused_before_any_round_is_kept(site):
    clients = "clients={population: 30000, per_round: 1}"
    task = "task={dataset: {name: synthetic_digits, samples: 40000}, partition: iid}"
    model = "task.model={name: mlp, hidden: [100000]}"
    words = (clients, task, model, "defense=scaffold", "attack=null", "rounds=1000000")
    run = site.start("run", "engine=simulated", *words, "--out", "run")

    assert "the state that 30,000 clients carry" in run.refuses()
    assert not site.out().path.exists()
