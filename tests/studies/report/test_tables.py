import csv
import re
import shutil
import subprocess

import pytest

import fedsiege
from fedsiege.studies.report.writing import write_reports
from fedsiege.studies.sweeps.format import TableLayout

ASR = TableLayout(metrics="asr_during")


def entries(*paths, metric="asr_during"):
    return fedsiege.load(*paths).table(metric).to_dict("records")


def test_the_interval_is_wilsons_for_asr_and_students_cut_to_the_bounds_for_the_rest(stored):
    runs = [
        stored(f"r{seed}", {"seed": seed}, asr_during=rate, accuracy=value, mse=value)
        for seed, (rate, value) in enumerate([(0, 0.4), (0, 0.8), (1, 0.9)])
    ]

    asr, accuracy, mse = fedsiege.load(*runs).table("asr_during", "accuracy", "mse").itertuples()

    assert (asr.mean, asr.low, asr.high) == pytest.approx((1 / 3, 0.0615, 0.7923), abs=5e-5)
    assert (asr.seeds, asr.marks, asr.ci95) == (3, "", (asr.high - asr.low) / 2)
    # The variance is (0.09 + 0.01 + 0.04) / 2, and t is 4.302653 at two degrees of freedom.
    reach = 4.302653 * (0.07 / 3) ** 0.5
    assert (accuracy.low, accuracy.high) == pytest.approx((0.7 - reach, 1))
    assert (mse.low, mse.high) == pytest.approx((0.7 - reach, 0.7 + reach))


@pytest.mark.parametrize(
    "change",
    [
        {"training.lr": 0.5},
        {"rounds": 60},
        {"attack.fraction": 0.3},
        {"attack.training.epochs": 1},
        {"attack.strategy": "model_replacement"},
        {"defense.f": 3},
        {"defense": ["nnm", "krum"]},
        {"task.model": "mlp"},
        {"task.partition.alpha": 0.1},
        {"admission.deadline": 2},
        {"clients.profile": {"slowdown": 50}},
        {"seed": 0},
    ],
    ids=str,
)
def test_only_runs_that_differ_in_their_seed_alone_are_averaged(stored, change):
    first = stored("a", {"defense": "krum"}, asr_during=0.2)
    second = stored("b", {"defense": "krum", "seed": 1} | change, asr_during=0.8)

    assert sorted(entry["mean"] for entry in entries(first, second)) == [0.2, 0.8]


def test_an_empty_list_differs_from_a_full_one(stored):
    runs = [stored("a"), stored("b", {"seed": 1, "training.milestones": [1]})]

    assert [entry["seeds"] for entry in entries(*runs)] == [1, 1]


def test_warm_starts_from_different_experiments_are_kept_apart(stored):
    runs = [
        stored(str(seed), {"seed": seed}, manifest={"init_digest": digest * 64})
        for seed, digest in enumerate("aab")
    ]

    assert sorted(entry["seeds"] for entry in entries(*runs)) == [1, 2]


def test_an_attack_is_not_named_after_a_trigger_that_it_ignores(stored):
    run = stored("a", {"attack.strategy": "sign_flip"}, manifest={"uses_trigger": False})

    assert entries(run)[0]["attack"] == "sign_flip"


def test_runs_with_two_versions_of_a_plugin_are_kept_apart(stored):
    runs = [
        stored(code, {"seed": seed}, manifest={"plugin_methods": {"Mine (mine)": code * 64}})
        for seed, code in enumerate("ab")
    ]

    assert [entry["seeds"] for entry in entries(*runs)] == [1, 1]


@pytest.mark.parametrize(
    "how, letters",
    [
        ({"oracles": ["it is told"]}, "o"),
        ({"fallback_rounds": 1}, "f"),
        ({"outcomes": {"lost": 1, "invalid": 0}}, "l"),
        ({"finished": False}, "m"),
        ({"manifest": {"replay": {"counterfactual": False}}}, "r"),
        ({"manifest": {"replay": {"counterfactual": True}}}, "w"),
    ],
)
def test_one_seeds_caveat_marks_the_entry_in_every_format(stored, tmp_path, how, letters):
    runs = [stored("a"), stored("b", {"seed": 1}, **how)]

    page, markdown = write_reports(runs, tmp_path / "out", ASR)

    assert entries(*runs)[0]["marks"] == letters
    assert f" ({letters}) |" in markdown
    assert f"<sup>{letters}</sup>" in page.read_text()
    assert rf"\textsuperscript{{{letters}}}" in (page.parent / "asr_during.tex").read_text()


def test_a_backdoor_that_was_never_planted_lasts_0_rounds_and_is_marked(stored):
    lasted = stored("a", planted=True, lifespan=8)
    never = stored("b", {"seed": 1}, planted=False, lifespan=None)

    (entry,) = entries(lasted, never, metric="lifespan")

    assert (entry["mean"], entry["marks"]) == (4, "z")


def test_contention_marks_times_and_whatever_the_clock_decided(stored):
    untimed = stored("a", contended=True)
    timed = stored("b", {"admission.keep_fastest": 0.5}, contended=True)

    assert entries(untimed)[0]["marks"] == ""
    assert entries(untimed, metric="defense_s")[0]["marks"] == "c"
    assert entries(timed)[0]["marks"] == "c"
    assert entries(stored("c", {"admission.earliest": 0.1}, contended=True))[0]["marks"] == "c"


def test_a_diverged_seed_leaves_no_mean_and_is_the_worst_case(stored, tmp_path):
    pgd = {"attack.strategy": "pgd"}
    stored("a", asr_during=0.9)
    stored("b", pgd, asr_during=0.1)
    stored("c", pgd | {"seed": 1}, asr_during=None, diverged_rounds=2)

    (worst,) = fedsiege.load(tmp_path).worst("asr_during").to_dict("records")

    assert (worst["attack"], worst["mean"], worst["marks"]) == ("static+pgd", None, "d")


def test_the_worst_case_is_the_highest_asr_and_the_lowest_accuracy(stored, tmp_path):
    stored("a", asr_during=0.9, accuracy=0.8)
    stored("b", {"attack.trigger": "dba"}, asr_during=0.1, accuracy=0.3)
    stored("c", {"attack.trigger": "pixel"}, finished=False)

    worst = fedsiege.load(tmp_path).worst("asr_during", "accuracy")

    assert worst[["attack", "mean", "marks"]].values.tolist() == [
        ["static", 0.9, "m"],
        ["dba", 0.3, "m"],
    ]


NAMES = ["<script>alert(1)", "=1+1", "[a]|b_%$&#{\\input x}~^*", "@x"]


@pytest.fixture
def oddly_named(stored, tmp_path):
    """Repeats of one experiment are told apart by their directories' names."""
    return write_reports([stored(name) for name in NAMES], tmp_path / "out", ASR)[0].parent


def test_names_stay_text(oddly_named):
    page = (oddly_named / "report.html").read_text()
    table = (oddly_named / "asr_during.md").read_text().split("\n\n")[1].splitlines()
    latex = (oddly_named / "asr_during.tex").read_text()

    assert "<script" not in page and "&lt;script&gt;alert(1)" in page
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in table} == {3}
    assert r"\input" not in latex and r"\textless{}script\textgreater{}" in latex
    assert not re.search(r"https?://|src=\"(?!data:)", page)


def test_no_csv_field_is_a_formula():
    from fedsiege.studies.report.exports import as_csv

    text = as_csv([{"=axis": name, "mean": -0.5} for name in ("=1+1", "+a", "-a", "@a", "\t=1")])

    assert list(csv.reader(text.splitlines())) == [
        ["'=axis", "mean"],
        *([f"'{name}", "-0.5"] for name in ("=1+1", "+a", "-a", "@a", "\t=1")),
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(oddly_named):
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "tables.tex"]

    done = subprocess.run(command, cwd=oddly_named, capture_output=True, check=False)

    assert done.returncode == 0, (oddly_named / "tables.log").read_text()


def test_a_new_report_removes_its_own_stale_files_and_no_others(stored, tmp_path):
    runs, out = [stored("a"), stored("b", {"seed": 1})], tmp_path / "out"
    write_reports(runs, out, ASR)
    (out / "notes.md").write_text("mine")
    (out / "asr.tex").write_text("mine")

    write_reports(runs, out, TableLayout(metrics="defense_s"))

    assert not (out / "asr_during.tex").exists() and (out / "notes.md").read_text() == "mine"
    with pytest.raises(fedsiege.InputError, match="no report wrote it"):
        write_reports([stored("c", {"seed": 2}, asr=0.1), *runs], out, TableLayout(metrics="asr"))
    assert (out / "asr.tex").read_text() == "mine"


def test_bad_requests_name_a_way_out(stored, tmp_path):
    with pytest.raises(fedsiege.InputError, match="holds no run or sweep"):
        fedsiege.load(tmp_path)
    with pytest.raises(fedsiege.InputError, match="Did you mean 'asr_during'"):
        fedsiege.load(stored("a")).table("asr_durin")
    with pytest.raises(fedsiege.InputError, match="Did you mean 'defense'"):
        write_reports([tmp_path], layout=TableLayout(rows="defence"))
