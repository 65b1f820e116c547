"""Attacks in a federation of real processes, with the coalition on the wire."""

import base64
import html
import re
from pathlib import Path

import pytest

from fedsiege.attacks.registry import STRATEGIES, TRIGGERS

SMALL = (
    "rounds=2",
    "clients={population: 6, per_round: 6, processes: 2}",
    "training={epochs: 1, batch_size: 128}",
    "task={test_samples: 40}",
    "attack={attackers: [1, 2, 4], start: 1, training: {epochs: 1}}",
)
FORCED = "attack.schedule={name: continuous, force: all}"
SHORT = {"a3fl": "passes: 2", "iba": "passes: 1", "anticipate": "horizon: 2"}
FORECASTING = {"flip", "mirror", "midpoint_mirror", "trapdoor"}
PLUGIN = f"--plugin={Path(__file__).parents[1] / 'support' / 'costly_filter.py'}"
TINY = (*SMALL, "task.model={name: mlp, hidden: [8]}")


def attackers(run, round):
    return [row for row in run.rows("updates", round=round) if row["malicious"]]


def all_accepted(run):
    return {row["outcome"] for row in run.rows("updates")} == {"accepted"}


def test_colluders_share_a_trigger_and_models_and_the_report_shows_it(site):
    run = site.run(*SMALL, "attack.trigger=cerp", "attack.strategy=cerberus", FORCED, "report=true")
    told = [row["self_reported"] for row in attackers(run, 2)]
    page = html.unescape((run.path / "report.html").read_text("utf-8"))
    pictures = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]

    assert [own["trigger"] for own in told] == ["searched", "received", "received"]
    assert [own["colluder_models"] for own in told] == [0, 1, 2]
    assert run.summary["oracles"] == ["forced schedule"]
    assert "Oracle: forced schedule" in page and "attack.control=true" in page
    assert [picture.count("<image") for picture in pictures].count(2 * 8) == 1


def test_an_omniscient_attacker_copies_an_honest_client(site):
    run = site.run(*SMALL, "attack.strategy={name: mimic, knowledge: omniscient}")

    assert attackers(run, 2)[0]["self_reported"]["copied"] in {"0", "3", "5"}
    assert (run.summary["knowledge"], run.summary["asr"]) == ("omniscient", None)
    assert run.summary["oracles"] == ["omniscient attacker"] and all_accepted(run)


def test_outside_its_window_an_attacker_is_honest(site):
    waiting = site.run(*SMALL, "attack.start=3", "attack.strategy=model_replacement", out="waiting")

    assert waiting.model == site.run(*SMALL, "attack.fraction=0").model


@pytest.mark.parametrize("strategy", ["blending", pytest.param("tailored", marks=pytest.mark.slow)])
def test_the_shadow_of_a_pipeline_with_a_plugin_is_the_same_on_both_engines(site, strategy):
    words = (PLUGIN, *TINY, f"attack.strategy={strategy}", "defense=[costly_filter, foolsgold]")
    real, simulated = site.run(*words), site.run(*words, "engine=simulated", out="simulated")

    assert real.model == simulated.model
    assert attackers(real, 2)[0]["self_reported"]["shadow_calls"] >= 10


@pytest.mark.parametrize("engine", ["simulated", pytest.param("processes", marks=pytest.mark.slow)])
def test_calls_of_the_shadow_delay_the_attacker(site, engine):
    words = (PLUGIN, *TINY, "rounds=1", "attack={attackers: [1], strategy: blending}")
    race = ("clients={processes: 6, profile: {slowdown: 3}}", "admission.deadline=60")
    defense = "defense={name: costly_filter, seconds: 0.02}"

    (row,) = attackers(site.run(*words, *race, defense, f"engine={engine}"), 1)

    # The simulator scales what it measures by the machine's speed of the moment.
    assert row["latency_s"] > 0.5 * 3 * 0.02 * row["self_reported"]["shadow_calls"] >= 0.3


def test_a_single_shot_and_its_control_count_from_the_same_round(site):
    words = (*TINY, "rounds=8", "clients.per_round=2", "engine=simulated")
    shot = "attack={attackers: [1], schedule: single_shot, strategy: model_replacement}"
    run = site.run(*words, shot)
    control = site.run(*words, shot, "attack.control=true", out="control")

    (fired,) = [row for row in run.rows("rounds") if row["attackers"]]
    assert run.summary["shot_round"] == control.summary["shot_round"] == fired["round"]
    assert run.summary["asr_during"] == fired["asr"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "part, name",
    [("trigger", name) for name in TRIGGERS.names() if TRIGGERS.get(name).modality == "image"]
    + [("strategy", name) for name in STRATEGIES.names() if name not in FORECASTING],
)
def test_every_attack_gives_the_same_model_on_one_process_as_on_two(site, part, name):
    words = (*SMALL, f"attack.{part}={{name: {name}, {SHORT.get(name, '')}}}", FORCED)
    two, one = site.run(*words), site.run(*words, "clients.processes=1", out="one")

    assert all_accepted(two) and len(attackers(two, 2)) == 3
    assert one.model == two.model


@pytest.mark.slow
def test_ibas_colour_generator_reaches_the_followers(site, shared):
    data = shared / "data" / "cifar10" / "lossless200-binary.tar.gz"
    task = f"task={{dataset: cifar10, path: {data}, test_samples: 8, partition: iid, model: cnn}}"
    run = site.run(*SMALL, "rounds=1", task, "attack.trigger={name: iba, passes: 1}")
    _, *followers = (row["self_reported"] for row in attackers(run, 1))

    assert [own["trigger"] for own in followers] == ["received"] * 2
    assert all(round(own["bytes_coalition"] / 1e6) == 31 for own in followers)
