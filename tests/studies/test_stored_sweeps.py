"""A sweep that the first release stored still opens, reports and resumes. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest

import fedsiege
from fedsiege.studies.sweeps.directory import SweepDirectory

FIXTURE = Path(__file__).parents[1] / "fixtures" / "sweep-format-1"


@pytest.fixture
def out(site):
    return shutil.copytree(FIXTURE, site.folder / "out")


def again(site, *words):
    command = ("sweep", FIXTURE.with_suffix(".yaml"), "--out", "out", *words)
    return site.start(*command, env={"TMPDIR": str(site.folder)}).succeeds().output


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_opens_and_gains_its_controls_without_rerunning_a_cell(site, out):
    before, cells = files(out / "cells") | files(out / "pretrained"), fedsiege.load(out).cells

    output = again(site)

    assert cells.status.tolist() == ["finished"] * 2
    assert "0 cells and 0 pretraining runs, with 2 controls" in output
    assert files(out / "cells") | files(out / "pretrained") == before
    assert fedsiege.load(out).cells.accuracy.tolist() == cells.accuracy.tolist()
    plain, median = json.loads((out / "sweep.json").read_text())["cells"]
    assert median["undefended"] == plain["undefended"] == plain["folder"]
    assert median["undefended_control"] == plain["control"] != median["control"]
    assert not fedsiege.load(out / median["control"]).updates.malicious.any()
    assert (out / "report" / "report.html").exists()


def test_damaged_runs_are_named_and_done_again(site, out):
    expected = fedsiege.load(out).cells.accuracy.tolist()
    plain, median = sorted(out.glob("cells/*"))
    (plain / "summary.json").write_text("")
    (median / "updates.jsonl").write_text("")
    next(out.glob("pretrained/median*/checkpoint/*.safetensors")).write_text("")

    output = again(site, "--no-controls")

    assert "summary.json is damaged" in output and "updates.jsonl is damaged" in output
    assert fedsiege.load(out).cells.accuracy.tolist() == pytest.approx(expected, abs=0.02)
    kept = sorted(path.name.split("-")[:2] for path in (out / "damaged").iterdir())
    assert kept == [["cells", "median"], ["pretrained", "median"]]


def test_a_cell_that_the_timeout_cut_clients_from_is_not_reused(out):
    cell = next(out.glob("cells/median*"))
    folder, log = f"cells/{cell.name}", cell / "rounds.jsonl"
    assert SweepDirectory(out).is_finished(folder)

    log.write_text(log.read_text().replace('"late": 0', '"late": 1'))

    assert not SweepDirectory(out).is_finished(folder)
