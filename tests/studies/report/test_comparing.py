"""Net ASR, flags that take another run, paired differences, and the table for a paper."""

import json
import re

import pytest

import fedsiege
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.config.releases import revisions
from fedsiege.lab.records.flags import FLAGS
from fedsiege.studies.report import exports, figures
from fedsiege.studies.report.comparison.cells import collect
from fedsiege.studies.report.comparison.marks import MEANINGS
from fedsiege.studies.report.comparison.tables import tabulate
from fedsiege.studies.report.comparison_page import lay_out
from fedsiege.studies.sweeps.format import TableLayout


@pytest.fixture
def run(stored):
    def write(name, defense="fedavg", seed=0, control=False, changes=(), **values):
        overrides = {"defense": defense, "seed": seed, "attack.control": control, **dict(changes)}
        usual = {"accuracy": 0.9, "attacked_rounds": None if control else 5, "flags": []}
        usual["asr_during"] = values.get("asr")
        return stored(name, overrides, manifest={"attackers": [1, 2]}, **usual | values)

    return write


def sweep_of(folder, **cells):
    """A sweep of one seed. Each cell, by its defense, names the folders of its other runs."""
    entries = [
        {"labels": {"defense": name}, "folder": name, "pretrained": None, "published": {}} | others
        for name, others in cells.items()
    ]
    index = {"title": "s", "axes": {"defense": list(cells)}, "overrides": [], "cells": entries}
    (folder / "sweep.json").write_text(json.dumps({"format_version": 1, **index}))
    return folder


def sheets(folder, table=(), versus=None, metrics="asr"):
    tables = lay_out(collect([folder]), TableLayout(metrics=metrics), table, versus)
    return [sheet for sheet, _ in tables.asked or tables.single]


def test_a_sweeps_controls_give_net_asr_and_are_no_rows_of_its_cells(run, tmp_path):
    run("median", "median", asr=0.55, accuracy=0.8)
    run("c", "median", control=True, asr=0.10)

    (cell,) = fedsiege.load(sweep_of(tmp_path, median={"control": "c"})).cells.to_dict("records")

    assert (cell["net_asr"], cell["control.asr"]) == pytest.approx((0.5, 0.1))
    assert cell["accuracy_lost"] == pytest.approx(0.1)


def test_asr_has_its_accuracy_its_floor_and_its_net_beside_it_in_every_format(run, tmp_path):
    run("median", "median", asr=0.55, asr_floor=0.3)
    run("c", "median", control=True, asr=0.10)

    (alone,) = sheets(tmp_path / "median")
    (swept,) = sheets(sweep_of(tmp_path, median={"control": "c"}))

    assert "90.0 / 30.0 |" in exports.as_markdown(alone)
    for text in (exports.as_markdown(swept), exports.as_latex(swept)):
        assert "90.0 / 10.0 / 50.0" in text and "Accuracy / Control ASR / Net ASR" in text


def test_separate_runs_take_the_control_of_their_own_seed_and_settings(run, tmp_path):
    for seed, (rate, control) in enumerate([(0.55, 0.1), (0.0, 0.5), (1.0, 0.95)]):
        run(f"a{seed}", seed=seed, asr=rate)
        run(f"c{seed}", seed=seed, control=True, asr=control)
    run("other", "median", asr=0.7)

    table = fedsiege.load(tmp_path).table("net_asr").dropna(subset="mean")

    (entry,) = table.to_dict("records")
    assert entry["mean"] == pytest.approx((0.5 - 1) / 2)
    assert (entry["seeds"], entry["marks"]) == (2, "m") and "high_control" in entry["flags"]


@pytest.mark.parametrize(
    "attacked, control, fails",
    [
        ({"asr": 0.02}, {"asr": 0.01}, True),
        ({"asr": 0.02, "asr_during": 0.6}, {"asr": 0.01}, False),
        ({"asr": 0.16}, {"asr": 0.15}, True),
        ({"asr": 0.02, "attacked_rounds": 0}, {"asr": 0.01}, False),
        ({"accuracy": 0.895}, {}, True),
        ({"accuracy": 0.7}, {}, False),
        ({"accuracy": 0.9, "diverged_rounds": 1}, {}, False),
    ],
)
def test_an_attack_that_fails_against_fedavg_flags_every_defense(
    run, tmp_path, attacked, control, fails
):
    run("fedavg", **attacked)
    run("c", control=True, **control)
    run("krum", "krum", asr=0.0)
    sweep_of(tmp_path, fedavg={"control": "c"}, krum={"undefended": "fedavg"})

    assert fedsiege.load(tmp_path).cells["flags"].tolist() == ["attack_fails" * fails] * 2
    assert ("fails against FedAvg too" in exports.as_markdown(*sheets(tmp_path))) == fails


def test_every_flag_has_a_letter_of_its_own_and_its_words_under_the_table(run, tmp_path):
    run("a", asr=0.5, flags=list(FLAGS))

    text = exports.as_markdown(*sheets(tmp_path))

    assert [MEANINGS[flag.letter] for flag in FLAGS.values()] == [f.words for f in FLAGS.values()]
    assert all(f"({flag.letter}) {flag.words}." in text for flag in FLAGS.values())


def test_differences_are_paired_by_seed(run, tmp_path):
    for seed, (ours, theirs) in enumerate([(0.10, 0.20), (0.48, 0.60), (0.76, 0.90)]):
        run(f"m{seed}", "median", seed, asr=ours)
        run(f"f{seed}", "fedavg", seed, asr=theirs)
    run("m3", "median", 3, asr=1.0)

    (entry,) = fedsiege.load(tmp_path).table("asr", versus="fedavg").to_dict("records")

    reach = 4.302653 * 0.02 / 3**0.5
    assert (entry["defense"], entry["seeds"], entry["marks"]) == ("median", 3, "m")
    assert (entry["low"], entry["high"]) == pytest.approx((-0.12 - reach, -0.12 + reach))
    with pytest.raises(fedsiege.InputError, match="Did you mean 'fedavg'"):
        fedsiege.load(tmp_path).table("asr", versus="fedav")


def test_the_table_for_a_paper_names_its_task_and_never_bolds_a_collapsed_model(run, tmp_path):
    run("a", asr=0.9, accuracy=0.97, asr_floor=0.01)
    run("b", "krum", asr=0.2, tpr=0.7, tnr=0.6)
    run("c", "median", asr=0.0, accuracy=0.1, flags=["collapsed"])

    (sheet,) = sheets(tmp_path, ["asr", "tpr"])
    latex = exports.as_latex(sheet)

    names = ["ASR", "TPR", "Accuracy", "Floor", "TNR"]
    assert sheet.header == ["defense", *(f"{name} (%)" for name in names)]
    assert re.findall(r"textbf{(.*?)}", latex) == ["97.0", "20.0"]
    assert r"\label{tab:" in latex and "digits (a smoke test), cnn" in latex


def test_curves_shade_the_window_fit_a_column_and_differ_without_colour(run, tmp_path):
    from matplotlib.figure import Figure

    for name in ("fedavg", "median", "krum", "flame", "rlr"):
        run(name, name, changes={"attack.stop": 30})
    (grid,) = tabulate(collect([tmp_path]), TableLayout(metrics="accuracy"))

    _, drawing = figures.curves(grid.panel, "accuracy")
    drawing.draw(plots := Figure().subplots(**drawing.grid))

    (window,), lines = plots[0, 0].patches, plots[0, 0].lines
    assert drawing.width <= 3.5 and (window.get_x(), window.get_width()) == (20.5, 10)
    assert len({(line.get_marker(), line.get_linestyle()) for line in lines}) == 5


def test_a_damaged_cell_is_named_and_left_out_and_a_damaged_run_is_refused(run, tmp_path):
    run("fedavg", asr=0.9)
    (run("krum", "krum", asr=0.0) / "summary.json").write_text("{")
    sweep_of(tmp_path, fedavg={"control": "krum"}, krum={})

    results = fedsiege.load(tmp_path)

    assert results.cells.status.tolist() == ["finished", "failed"]
    assert "summary.json is damaged" in results.cells.failure[1]
    assert results.table("asr", "net_asr").marks.tolist() == ["", "x", "m", "x"]
    with pytest.raises(fedsiege.InputError, match="summary.json is damaged"):
        fedsiege.load(tmp_path / "krum")


def test_runs_from_before_a_methods_change_are_marked_and_kept_apart(stored, monkeypatch):
    monkeypatch.setattr(DEFENSES.get("median"), "revision", 7)
    now = revisions(load_experiment("quickstart", {"defense": "median"}).tree())
    runs = [
        stored(str(seed), {"defense": "median", "seed": seed}, manifest={"revisions": ran})
        for seed, ran in enumerate([now | {"defense median": 6}, now])
    ]

    assert fedsiege.load(*runs).table("asr_during")["flags"].tolist() == ["outdated", ""]
