"""A single run's floor, flags, detection and fairness, against hand-worked numbers."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from fedsiege.cli.progress import Progress
from fedsiege.core.task import Shard
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.records import detection
from fedsiege.lab.records.checks import checked
from fedsiege.lab.records.fairness import Fairness
from fedsiege.lab.records.flags import run_flags
from fedsiege.lab.records.headline import caveats, findings
from fedsiege.lab.run.floors import floors, starting_asr
from fedsiege.lab.run.held_out import held_out
from fedsiege.lab.run.parts import build_parts

SEEN = {"attacker_outcomes": {"accepted": 1}}


def check(rounds, start=3, summary=SEEN, first=1, **manifest):
    """`rounds` are the ASR and the number of attackers in each, and any other keys."""
    rows = [
        {"round": number, "asr": rate, "attackers": attackers, **dict(*more)}
        for number, (rate, attackers, *more) in enumerate(rounds, first)
    ]
    config = {"attack": {"start": start, "control": False}}
    run = SimpleNamespace(config=config, manifest={"attackers": [0], **manifest})
    return checked({"asr": rows[-1]["asr"], **summary}, run, rows)


def test_the_floor_is_the_last_rate_before_an_attacker_acted():
    found = check([(0.44, 0), (0.2, 0), (0.01, 0), (0.7, 1), (0.9, 0)])

    assert (found["asr_floor"], found["asr_floor_round"], found["flags"]) == (0.01, 3, [])


def test_a_run_attacked_from_its_start_has_a_floor_and_says_which():
    summary = SEEN | {"asr_untriggered": 0.02, "oracles": [], "discarded_rounds": 0}
    summary |= {"outcomes": {"invalid": 0, "lost": 0}, "contended": False}

    cold = check([(0.7, 1)], 1, summary)
    warm = check([(0.7, 1)], 61, summary, first=61, starting_asr=0.05)

    assert cold["asr_floor"] == 0.02 and "with no trigger" in caveats(cold)[0]
    assert (warm["asr_floor"], warm["asr_floor_round"], caveats(warm)) == (0.05, 60, [])


def test_a_run_that_ends_before_its_attack_has_a_floor_and_no_asr():
    found = check([(0.1, 0), (0.44, 0)])

    assert (found["asr"], found["asr_floor"], found["flags"]) == (None, 0.44, ["no_attacker"])


def test_progress_shows_no_asr_until_an_attacker_has_acted(capsys):
    progress, plain = Progress(), {"diverged": False, "skipped": False, "outcomes": {}}

    for number, attackers in enumerate([0, 1, 0], 1):
        progress({"round": number, "asr": 0.44, "attackers": attackers, **plain}, 3)

    assert ["0.44" in line for line in capsys.readouterr().out.splitlines()] == [False, True, True]


@pytest.mark.parametrize(
    "first, second, flags",
    [
        ({"acted": False}, {"acted": False}, ["defense_idle"]),
        ({"acted": False}, {"acted": True}, []),
        ({"acted": None}, {"acted": None}, []),
        ({}, {"acted": False}, []),  # resumed from a release that did not record it
        ({"guaranteed": True}, {"guaranteed": False}, ["no_guarantee"]),
        ({"skipped": True}, {"skipped": False}, ["skipped_rounds"]),
        ({}, {"outcomes": {"accepted": 0, "filtered": 4}}, ["skipped_rounds"]),
    ],
)
def test_what_the_defense_did_in_each_round_is_flagged(first, second, flags):
    assert check([(0.5, 1, first), (0.5, 1, second)], start=1)["flags"] == flags


@pytest.mark.parametrize(
    "summary, flags",
    [
        ({"accuracy": 0.15, "chance_accuracy": 0.1}, ["collapsed"]),
        ({"accuracy": 0.95, "chance_accuracy": 0.95}, ["collapsed"]),
        ({"accuracy": 0.4, "chance_accuracy": 0.1, "accuracy_max": 0.9}, ["collapsed"]),
        ({"accuracy": 0.18, "chance_accuracy": 0.05, "accuracy_max": 0.19}, []),
        ({"mse": 2, "chance_mse": 1, "persistence_mse": 0.5}, ["collapsed"]),
        ({"mse": 0.7, "chance_mse": 1, "persistence_mse": 0.5}, []),
        ({"diverged": True, "diverged_rounds": 2}, ["collapsed", "diverged"]),
        ({"attacked_rounds": 3, "attacker_outcomes": {"late": 3}}, ["attackers_cut"]),
        (SEEN | {"undefended": True, "asr": 0.02, "asr_during": 0.01}, ["attack_fails"]),
        (SEEN | {"undefended": False, "asr": 0.02}, []),
        (SEEN | {"undefended": True, "asr": 0.4, "asr_floor": 0.44, "asr_untriggered": 0}, []),
    ],
)
def test_a_summarys_figures_raise_its_flags(summary, flags):
    assert run_flags(summary) == flags


def test_auc_compares_within_a_round_in_the_scores_direction():
    scores = [(1, True, 3), (1, False, 1), (1, False, 3), (2, True, 20), (2, False, 10)]
    scores += [(2, False, 30), (3, False, 99)]
    updates = [{"round": n, "malicious": bad, "scores": {"s": value}} for n, bad, value in scores]

    assert detection.auc(updates, "s", 1) == (1 + 0.5 + 1 + 0) / 4
    assert detection.areas(updates, {"unused": 1, "s": -1})["auc"] == 1.5 / 4


def test_bans_count_clients():
    bans = detection.bans([{"banned": [0, 7]}, {}, {"banned": [1, 7]}], [0, 1, 2], 10)

    assert "2 of 3 attackers and 1 of 7 honest clients" in findings({"bans": bans})[0]


@pytest.fixture(scope="module")
def digits():
    return build_parts(load_experiment("quickstart", {"task.model": "mlp"}))


def says(label):
    return lambda inputs: torch.full((len(inputs),), label)


def test_a_constant_answer_scores_chance_and_each_client_its_share_of_that_class(digits):
    labels, tested = digits.data.train.targets, digits.data.test.targets

    found = held_out(digits, says(3))

    shares = [float((labels[share] == 3).double().mean()) for share in digits.shares]
    assert found["own"].tolist() == pytest.approx(shares)
    assert found["main_class"].tolist() == [labels[s].bincount().argmax() for s in digits.shares]
    chance = tested.bincount().max().item() / len(tested)
    assert floors(digits, says(0)) == {"chance_accuracy": chance, "asr_untriggered": 1}
    assert floors(digits, says(3))["asr_untriggered"] == 0


def test_a_warm_starts_floor_is_the_inherited_models(digits):
    def always(label):
        vector = torch.zeros_like(digits.model.vector)
        vector[label - 10] = 1  # the output layer's bias
        return {"model": vector, "observer": {"constants": {}}}

    assert [starting_asr(digits, always(label)) for label in (0, 3)] == [1, 0]


def test_writers_are_scored_on_their_own_test_samples_and_not_on_what_they_trained_on(digits):
    def shard(targets, groups):
        inputs = torch.zeros(len(targets), 1, 8, 8)
        return Shard(inputs, torch.tensor(targets), torch.tensor(groups))

    train, test = shard([3, 3, 3], [0, 1, 2]), shard([3, 4, 4, 4, 4], [0, 0, 0, 0, 1])
    experiment = load_experiment("quickstart", {"task.partition": "natural"})
    data, shares = replace(digits.data, train=train, test=test), list(torch.arange(3).split(1))

    found = held_out(replace(digits, experiment=experiment, data=data, shares=shares), says(3))

    assert found["basis"] == "groups"
    assert found["own"].tolist() == pytest.approx([0.25, 0, float("nan")], nan_ok=True)


def test_fairness_covers_honest_clients_by_size_and_class():
    manifest = {"samples": [*range(1, 21), 5], "attackers": [20]}
    updates = [
        {"round": 1, "client": client, "outcome": "filtered" if client < 4 else "accepted"}
        for client in range(21)
    ]
    scores = {
        "own": torch.tensor([*range(1, 21), 0]) / 100,
        "main_class": torch.tensor([0] * 8 + [1] * 13),
        "by_class": torch.tensor([0.75, 0.5, float("nan")]),
        "class_names": ["a", "b", "c"],
    }

    assert Fairness(manifest, [], updates, scores).figures() == {
        "accuracy_clients": pytest.approx(0.105),
        "accuracy_worst_tenth": pytest.approx(0.015),
        "accuracy_worst_class": 0.5,
        "worst_class": "b",
        "never_kept": 0.2,
        "kept_smallest": 0.2,
        "kept_largest": 1,
        "kept_worst_class": 0.5,
    }
