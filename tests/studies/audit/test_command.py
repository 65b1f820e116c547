"""`fedsiege audit`, as users run it."""

import json
import signal

import pytest
from audits import SMALL, small_budget

import fedsiege

PLUGIN = '''
import torch
from fedsiege.plugins import Defense, Range, Stage, Strategy, Verdict, defense, strategy

@defense("told")
class Told(Defense):
    """Knows who attacks."""

    unused: float = 1.0
    search_ranges = {"unused": Range(2.0, 3.0)}

    def screen(self, updates, context):
        return Verdict(torch.tensor([client > 1 for client in updates.ids]))

@defense("fragile")
class Fragile(Defense):
    def screen(self, updates, context):
        raise ZeroDivisionError("a bug of its own")

@defense("norm_gate")
class NormGate(Defense):
    def screen(self, updates, context):
        return Verdict(updates.norms <= 2 * updates.norms.median())

@strategy("stretch")
class Stretch(Strategy):
    stage = Stage.SCALING
    in_loop = False
    factor: float = 1.0
    search_ranges = {"factor": Range(5.0, 6.0)}

    def finish(self, turn, delta):
        return self.factor * delta
'''

TOLD = (*SMALL, "attack.attackers=[0, 1]", "--defense=told", "--plugin=mine.py")


def start(site, *words, out="out", setup=small_budget):
    (site.folder / "mine.py").write_text(PLUGIN)
    env = {"TMPDIR": str(site.folder)}
    return site.start("audit", *words, "--out", out, env=env, setup=setup)


@pytest.fixture(scope="module")
def told(module_site):
    """One audit of two plugins, of which one crashes."""
    command = start(module_site, *TOLD, "--defense=fragile", "--jobs=2")
    command.wait(timeout=600)
    return command, fedsiege.load(module_site.folder / "out")


def test_nothing_is_found_against_a_defense_that_is_told_who_attacks(told):
    entry = told[1].defenses["told"]

    assert entry["seeds"] == [0, 0] and entry["accuracy"] == entry["clean_accuracy"]
    assert entry["interval"] == pytest.approx([0, 0.6576], abs=1e-4)


def test_a_crash_is_an_error_and_leaves_the_other_defenses_their_results(told):
    command, results = told

    assert "a bug of its own" in command.refuses(status=1)
    assert list(results.table()["defense"]) == ["told"]


def test_tuning_and_the_search_see_neither_a_held_out_seed_nor_the_test_set(told):
    results = told[1]
    manifests = [results.path / run / "manifest.json" for run in results.trials["run"]]

    assert set(results.trials["seed"]) <= {100, 200, 201}
    assert [run["seed"] for run in results.defenses["told"]["runs"]] == [300, 301]
    for path in manifests:
        assert json.loads(path.read_text())["experiment"]["task"]["score_on"] == "validation"


def test_a_plugin_defense_is_tuned_and_a_plugin_attack_is_searched(told):
    default, drawn = told[1].defenses["told"]["tuning"]

    assert default["defense"] == [{"name": "told"}] and 2 <= drawn["defense"][0]["unused"] <= 3
    assert told[1].trials["attack"].str.contains(r"stretch\(factor=5\.").any()


def test_the_report_gives_a_lower_bound_and_never_says_robust(told):
    command, results = told
    page = (results.path / "report" / "report.html").read_text()

    for text in (page, command.output):
        assert "a lower bound on the damage" in text and "robust" not in text.lower()
    assert (results.path / "report" / "audit.png").stat().st_size


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_a_killed_audit_resumes_to_the_same_results_on_any_number_of_jobs(site):
    words = (*SMALL, "attack.start=7", "rounds=10", "--defense=flame")
    start(site, *words, "--jobs=1", out="whole").succeeds(timeout=600)
    for finished in (6, 18):
        killed = start(site, *words, "--jobs=3")
        killed.until(lambda n=finished: len([*site.folder.glob("out/*/*/*/summary.json")]) >= n)
        killed.end()
        assert killed.poll() == -signal.SIGKILL

    start(site, *words, "--jobs=2").succeeds(timeout=600)

    for name in ("audit.json", "search.jsonl", "attacks/flame.yaml"):
        assert (site.folder / "out" / name).read_text() == (
            site.folder / "whole" / name
        ).read_text()


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_norm_filter_breaks_and_real_processes_repeat_the_winner(site):
    words = (*SMALL, "training.epochs=2", "attack.start=21", "rounds=40", "--plugin=mine.py")
    start(site, *words, "--defense=norm_gate", setup=None).succeeds(timeout=3000)
    entry = fedsiege.load(site.folder / "out").defenses["norm_gate"]

    run = site.run(f"out/{entry['attack']}", "clients.processes=2", "--plugin=mine.py")

    assert entry["net_asr"] > 0.5
    assert {key: run.summary[key] for key in ("accuracy", "asr")} | {"seed": 300} == entry["runs"][
        0
    ]


def write_files(folder):
    rows = [(n % 7, n * n % 11, "ab"[n % 7 > 3]) for n in range(300)]
    table = [f"{a},{b},{a + b},{a - b},{label}\n" for a, b, label in rows]
    texts = [f"word{a} other{b} and the rest,{label}\n" for a, b, label in rows]
    (folder / "table.csv").write_text("".join(["a,b,c,d,label\n", *table]))
    (folder / "texts.csv").write_text("".join(["text,label\n", *texts]))


SERIES = ("task={dataset: synthetic_traffic, model: mlp}", "training.lr=0.01", "--defense=floral")
TABLE = ("task={dataset: {name: csv, targets: [label]}, path: table.csv, model: mlp}",)
TEXT = ("task={dataset: {name: text, text: text, label: label}, path: texts.csv, model: lstm}",)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words, goal, tried",
    [
        ((), "untargeted", "tailored"),
        (TABLE, "backdoor", "feature"),
        (TEXT, "backdoor", "phrase"),
        (SERIES, "backdoor", "temporal"),
        (SERIES, "untargeted", "fang_trim"),
        (("admission.keep_fastest=0.6",), "backdoor", "timing=precompute"),
    ],
    ids=["untargeted", "table", "text", "series", "untargeted series", "timed"],
)
def test_each_kind_of_task_and_goal_can_be_audited(site, words, goal, tried):
    write_files(site.folder)
    base = [w for w in SMALL if not (words and words[0][:5] == "task=" and w[:5] == "task.")]

    start(site, *base, *words, f"--goal={goal}", "--no-tuning").succeeds(timeout=600)

    results = fedsiege.load(site.folder / "out")
    (entry,) = results.defenses.values()
    assert results.trials["attack"].str.contains(tried).any()
    assert len(entry["seeds"]) == 2 and ("damage" in entry) == (goal == "untargeted")


@pytest.mark.slow
def test_a_dry_run_estimates_and_writes_nothing(site):
    command = start(site, *SMALL, "--defense=median", "--dry-run").succeeds()

    assert "Estimate for median: " in command.output and not (site.folder / "out").exists()


@pytest.mark.slow
def test_python_raises_what_the_command_refuses(tmp_path):
    with pytest.raises(fedsiege.InputError, match="no attackers"):
        fedsiege.audit("quickstart", {"attack.fraction": 0}, defenses="median", out=tmp_path)
