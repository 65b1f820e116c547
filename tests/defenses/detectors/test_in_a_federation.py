"""The detectors as a config names them, and with real clients."""

import pytest

from fedsiege.defenses.registry import DEFENSES

SMALL = (
    "rounds=6",
    "clients={population: 6, per_round: 6, processes: 1}",
    "task.model={name: cnn_bn, channels: [2, 4], hidden: 8}",
    "training={epochs: 1, batch_size: 128}",
    "attack={fraction: 0.2, start: 1, strategy: {name: model_replacement, gamma: 100}}",
)


@pytest.mark.parametrize(
    ("name", "dataset", "changed"),
    [
        ("ad_multi_krum", "cifar10", {"oracle": True}),
        ("deepsight", "cifar10", {"suspect_limit": 2 / 3, "inclusive": True}),
        ("flame", "cifar10", {"space": "update"}),
        ("multi_metrics", "cifar10", {"bound": None, "keep": 0.5}),
        ("indicator", "cifar10", {"mu": 0.1, "clip": True, "pool": "cifar100"}),
        (
            "feddlad",
            "femnist",
            {"bound": None, "reference_size": 4, "pardon_size": 1, "neighbours": None},
        ),
        (
            "snowball",
            "cifar10",
            {
                "bound": None,
                "warmup": 0,
                "farthest": 2,
                "first_epochs": 450,
                "later_epochs": 50,
                "growth": 0.1,
            },
        ),
        (
            "snowball",
            "femnist",
            {"bound": None, "warmup": 0, "first_epochs": 360, "later_epochs": 40, "growth": 0.15},
        ),
        *[(name, "cifar10", {"bound": None}) for name in ("alignins", "rflbat")],
        *[(name, "cifar10", {}) for name in ("fldetector", "local_dp")],
    ],
)
def test_what_compat_backfed_changes(name, dataset, changed):
    ours, theirs = DEFENSES.build(name).spec(), DEFENSES.build(name, backfed=dataset).spec()

    assert {key: value for key, value in theirs.items() if value != ours[key]} == changed


def test_a_scaled_update_is_filtered_and_its_scores_are_recorded(site):
    run = site.run(*SMALL, "rounds=2", "defense=[local_dp, fl_wbc, flame]")

    assert run.summary["tpr"] == 1
    for number in (1, 2):
        rows = run.rows("updates", round=number)
        assert max(rows, key=lambda row: row["scores"]["flame"])["malicious"]


def test_the_servers_and_the_clients_memories_outlive_a_resume(site):
    defense = (
        "defense=[{name: flip, survey_steps: 2, steps: 2, epochs: 1},"
        " {name: fldetector, window: 3}]"
    )
    whole = site.run(*SMALL, defense, out="whole")
    site.run(*SMALL, defense, "rounds=3")
    resumed = site.run("rounds=6", "--resume")

    def scores(run):
        return [row["scores"] for row in run.rows("updates")]

    assert any("fldetector" in row["scores"] for row in resumed.rows("updates", round=4))
    assert scores(resumed) == scores(whole)
    assert resumed.model == whole.model
