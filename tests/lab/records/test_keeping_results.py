"""Results are replaced only by newer whole ones, and keep the label that they ran under."""

import json
import shutil
from pathlib import Path
from typing import Annotated

import pytest
from processes import Folder

from fedsiege import InputError
from fedsiege.core.options import Neutral
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.records.checks import summary_of
from fedsiege.lab.records.damage import find_damage
from fedsiege.lab.records.provenance import as_it_ran, changes, outdated, stored_experiment
from fedsiege.lab.records.stored import StoredRun
from fedsiege.lab.run.lifecycle import carry_out, describe, starting_point
from fedsiege.lab.run.resuming import choose, has_finished

FIXTURES = Path(__file__).parents[2] / "fixtures"
SMALL = (
    *("task.model={name: mlp, hidden: [8]}", "clients={per_round: 3, processes: 1}"),
    *("attack={fraction: 0.5, start: 1, strategy: pgd}", "engine=simulated", "report=false"),
)
RESULTS = ("summary.json", "model.safetensors", "exhibits.safetensors", "rounds.jsonl")


class Crash(Exception):
    pass


@pytest.fixture(scope="module")
def finished(module_site):
    return module_site.run(*SMALL, "rounds=2").path


@pytest.fixture
def run(finished, site):
    return shutil.copytree(finished, site.folder / "run")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(next(FIXTURES.glob("sweep-format-1/cells/median*")), tmp_path / "old")


def results(path):
    return {name: (path / name).read_bytes() for name in RESULTS}


def resume(path, *words, source=None):
    """As far as an engine gets before its first round, where it crashes."""

    def engine(experiment, records):
        parts, state = starting_point(experiment, records)
        records.rewind(state["observer"]["logs"])
        describe(parts, records)
        raise Crash

    carry_out(*choose(source, words, path, True), True, engine)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_finished_run_holds_its_values_in_force_and_no_key(finished):
    attack = load_experiment(finished).attack

    assert (attack.target, attack.ratio, attack.training["epochs"]) == (0, 0.625, 6)
    assert attack.strategy[0].radius is not None
    assert not (finished / "checkpoint" / "key").exists()


def test_values_that_the_attack_settled_follow_a_change_to_the_run(finished):
    assert load_experiment(finished, ["attack.trigger=a3fl"]).attack.training == {}


def test_the_first_command_line_resumes_it(run):
    resume(run, *SMALL, "rounds=2", source="quickstart")

    assert not (run / "checkpoint" / "key").exists()
    with pytest.raises(InputError, match="it has attack.ratio="):
        resume(run, "attack.ratio=0.5")


def test_a_run_without_a_checkpoint_is_not_started_over(run):
    shutil.rmtree(run / "checkpoint")
    before = results(run)

    with pytest.raises(InputError, match="no checkpoint of that round"):
        resume(run, "rounds=4")
    resume(run)

    assert results(run) == before


def test_a_failed_extension_leaves_the_results_and_can_be_taken_up(run, site):
    before = results(run)

    with pytest.raises(Crash):
        resume(run, "rounds=4000")

    assert results(run) == before and not has_finished(run)
    assert StoredRun(run).config["rounds"] == 2 and load_experiment(run).rounds == 4000
    assert site.run("rounds=3", "--resume").summary["rounds"] == 3
    assert StoredRun(run).config["rounds"] == 3 and has_finished(run)


def test_an_edited_experiment_relabels_nothing(run, old):
    edit(run / "experiment.yaml", "name: fedavg", "name: median")
    stored = (old / "experiment.yaml").read_text()
    (old / "experiment.yaml").write_text(stored.partition("defense:")[0] + "defense: [fedavg]")

    assert StoredRun(run).config["defense"][0]["name"] == "fedavg"
    with pytest.raises(InputError, match='it has defense=.*"fedavg"'):
        resume(run, "rounds=4")
    with pytest.raises(InputError, match="trained under median"):
        resume(old, "rounds=4")


@pytest.mark.parametrize(
    "name", ["summary.json", "manifest.json", "rounds.jsonl", "updates.jsonl", "experiment.yaml"]
)
@pytest.mark.parametrize("harm", ["emptied", "halved", "zeroed"])
def test_a_damaged_file_is_named(old, name, harm):
    data = (old / name).read_bytes()
    half = data[: len(data) // 2]
    assert find_damage(old) is None

    (old / name).write_bytes({"emptied": b"", "halved": half, "zeroed": half + bytes(99)}[harm])

    assert str(old / name) in find_damage(old)


@pytest.mark.parametrize(
    "compat, strategy",
    [
        (None, {"name": "pgd", "norm": "l2", "radius": None, "every": 2}),
        (None, {"name": "chameleon", "lr": None, "lr_factor": None}),
        ("backfed", {"name": "chameleon", "retrain": "dense"}),
    ],
)
def test_an_old_attack_keeps_the_defaults_that_it_ran_under(old, compat, strategy):
    tree = StoredRun(old).config | {"compat": compat}
    tree["attack"]["strategy"] = [strategy]
    (old / "experiment.yaml").write_text(json.dumps(tree))
    asked = load_experiment(old, {"attack.strategy": strategy["name"]})

    (kept,) = as_it_ran(asked, StoredRun(old)).attack.strategy

    assert kept != asked.attack.strategy[0] and not changes(StoredRun(old), asked)
    assert kept.spec().items() >= strategy.items()
    assert getattr(kept, "retrain_mode", "training") == "training"


def test_an_old_single_shot_is_counted_again_from_its_round(old):
    edit(old / "experiment.yaml", "name: random", "name: single_shot")
    run = StoredRun(old)
    first = next(row for row in run.rows("rounds") if row["attackers"])

    found = summary_of(run)

    assert (found["shot_round"], found["asr_during"]) == (first["round"], first["asr"])


def test_an_old_run_keeps_its_values_and_is_known_to_be_old(old, monkeypatch):
    class Median(DEFENSES.get("median")):
        revision = DEFENSES.get("median").revision + 1
        careful: Annotated[bool, Neutral(False)] = True

    monkeypatch.setitem(DEFENSES._classes, "median", Median)
    run = StoredRun(old)

    def asked(defense):
        return load_experiment(old, {"defense": defense})

    assert not stored_experiment(run).defense[0].careful
    assert not load_experiment(old).defense[0].careful and asked("median").defense[0].careful
    assert not as_it_ran(asked("median"), run).defense[0].careful
    assert list(changes(run, asked({"name": "median", "careful": True}))) == ["defense"]
    assert "defense median" in outdated(run)
    manifest = run.manifest | {"revisions": {"defense median": Median.revision}}
    (old / "manifest.json").write_text(json.dumps(manifest))
    assert "defense median" not in outdated(StoredRun(old))


def test_an_old_run_can_be_warm_started_from(old, site):
    words = ("task.model={name: mlp, hidden: [8]}", "clients={per_round: 3, processes: 1}")

    run = site.run(*words, f"init={old}", "rounds=4", "engine=simulated")

    assert [row["round"] for row in Folder(run).rows("rounds")] == [4]
