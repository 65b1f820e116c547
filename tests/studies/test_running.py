"""Sweeps as real processes."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from processes import until

import fedsiege

SWEEP = """
plugins: [gate.py]
set:
  rounds: 4
  task.model: {name: mlp, hidden: [8]}
  clients: {population: 40, per_round: 3}
  training: {epochs: 1, batch_size: 32}
  attack: {fraction: 0.5, start: 2, training: {epochs: 1}}
pretrain: 1
controls: false
grid:
  defense:
    "=1+1": {defense: fedavg}
    "<script>": {defense: gate}
  seed: [0, 1]
report: {metrics: [accuracy]}
published:
  source: a paper
  scale: 0.01
  assume: {attack: static}
  columns: [static]
  tables: [{metric: accuracy, rows: {"=1+1": [50]}}]
"""

GATE = """
import os, time
from pathlib import Path
from fedsiege.plugins import Defense, Verdict, defense

@defense("gate")
class Gate(Defense):
    def screen(self, updates, context):
        if context.round == 3 and context.setting.seed == 0:
            if os.environ.get("GATE") == "hang":
                Path("hanging").touch()
                time.sleep(600)
            if os.environ.get("GATE") == "fail":
                raise ZeroDivisionError("a bug")
        return Verdict.keep_lowest(updates.norms, 2)
"""


def start(site, out, *words, **env):
    for name, text in (("s.yaml", SWEEP), ("gate.py", GATE)):
        if not (site.folder / name).exists():
            (site.folder / name).write_text(text)
    env = {"TMPDIR": str(site.folder), **env}
    return site.start("sweep", "s.yaml", "--out", out, *words, env=env)


def models(folder):
    return {path.parent.name: path.read_bytes() for path in folder.glob("*/*/model.safetensors")}


def table(folder):
    return (folder / "report" / "accuracy.csv").read_text()


def events(run, kind):
    rows = map(json.loads, (run / "events.jsonl").read_text().splitlines())
    return [row for row in rows if row["event"] == kind]


@pytest.fixture(scope="module")
def whole(module_site):
    start(module_site, "whole", "--jobs", 2).succeeds()
    return module_site.folder / "whole"


def test_a_sweep_ends_in_a_table_with_the_published_values(whole):
    cells = fedsiege.load(whole).cells
    first, second = csv.DictReader(table(whole).splitlines())

    assert cells.status.tolist() == ["finished"] * 4 and len(models(whole)) == 4 + 2
    assert (first["defense"], second["defense"]) == ("'=1+1", "<script>")
    assert float(first["mean"]) == pytest.approx(cells.accuracy[:2].mean())
    assert float(first["difference"]) == pytest.approx(cells.accuracy[:2].mean() - 0.5)
    assert "<script" not in (whole / "report" / "report.html").read_text()


def test_a_killed_sweep_resumes_to_the_same_table(site, whole):
    killed = start(site, "out", "--jobs", 1, GATE="hang")
    killed.until((site.folder / "hanging").exists, "the third round")
    killed.signal(signal.SIGKILL)
    until(lambda: not killed.family(), "the cells to end with their sweep")
    out = (site.folder / "out").rename(site.folder / "moved")
    statuses = fedsiege.load(out).cells.status.tolist()

    again = start(site, out).succeeds()

    assert statuses == ["finished", "finished", "unfinished", "missing"]
    assert "To run: 2 cells and 0 pretraining runs" in again.output
    assert events(next(out.glob("cells/gate*seed0*")), "resumed")[0]["after_round"] == 2
    assert models(out) == models(whole) and table(out) == table(whole)


def test_shards_give_the_same_table_and_pretrain_once(site, whole):
    # Of three shards, two need each pretraining at the same moment.
    shards = [start(site, "out", "--shard", f"{i}/3") for i in range(3)]
    for shard in shards:
        shard.succeeds()
    out = site.folder / "out"

    assert models(out) == models(whole) and table(out) == table(whole)
    assert [len(events(run, "started")) for run in out.glob("pretrained/*")] == [1, 1]


def test_shards_on_separate_disks_are_merged(whole, tmp_path):
    for seed in (0, 1):
        shutil.copytree(whole, tmp_path / str(seed), ignore=shutil.ignore_patterns(f"*seed{seed}*"))

    merged = fedsiege.load(tmp_path / "0", tmp_path / "1").table()

    assert merged.equals(fedsiege.load(whole).table())
    assert fedsiege.load(tmp_path / "0").table().marks.tolist() == ["m", "m"]


def test_an_edited_plugin_reruns_its_own_cells_and_a_failure_stops_no_other(site, whole):
    out = shutil.copytree(whole, site.folder / "out")
    (site.folder / "gate.py").write_text(GATE + "# edited\n")

    sweep = start(site, out, GATE="fail")

    assert "1 of the runs failed" in sweep.refuses(status=1)
    assert "To run: 2 cells and 0 pretraining runs" in sweep.output
    results = fedsiege.load(out)
    assert results.cells.status.tolist() == ["finished", "finished", "failed", "finished"]
    assert results.table().marks.tolist() == ["", "x"]
    assert "a bug" in (out / "report" / "report.html").read_text()


def test_an_unfinished_run_has_a_page_and_events(site, whole):
    loaders = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = shutil.copytree(next(whole.glob("cells/fedavg*seed0*")), site.folder / "<script>=1+1")
    for name in ("summary.json", "exhibits.safetensors", "model.safetensors"):
        (run / name).unlink()
    with (run / "rounds.jsonl").open("a") as rounds:
        rounds.write('{"round": 5, "accur')

    site.start("report", run, "--tensorboard").succeeds()

    page = (run / "report" / "report.html").read_text()
    assert "Unfinished" in page and "left out" not in page and "<script" not in page
    written = loaders.EventAccumulator(str(next(run.glob("report/tensorboard/*")))).Reload()
    assert [event.value for event in written.Scalars("accuracy")] == pytest.approx(
        fedsiege.load(run).rounds.accuracy.tolist()
    )
    assert [event.step for event in written.Scalars("accuracy")] == [2, 3, 4]


@pytest.mark.slow
def test_a_resumed_run_writes_each_round_to_tensorboard_once(site):
    loaders = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    small = ("task.model=mlp", "clients={per_round: 2, processes: 1}", "--tensorboard")
    site.run(*small, "rounds=2")

    run = site.run(*small, "rounds=4", "--resume")

    written = loaders.EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert [event.step for event in written.Scalars("accuracy")] == [1, 2, 3, 4]


def test_every_cell_is_checked_before_any_runs(site):
    sweep = start(site, "out", "--grid", "defense=fedavg,floral")

    assert "defense=floral seed=0: floral needs a forecasting task" in sweep.refuses()
    assert not (site.folder / "out").exists()


def test_a_dry_run_counts_and_writes_nothing(site):
    output = start(site, "out", "--dry-run").succeeds().output

    assert "4 cells and 2 pretraining runs" in output and "hours" in output
    assert not (site.folder / "out").exists()


@pytest.mark.slow
def test_timed_cells_never_overlap_even_across_sweeps(site):
    timed = ("admission.deadline=60", "clients.population=4", "pretrain=0", "--jobs", 4)
    for sweep in [start(site, out, *timed, "--grid", "seed=0") for out in "ab"]:
        sweep.succeeds()

    spans = sorted(
        [datetime.fromisoformat(events(run, kind)[0]["time"]) for kind in ("listening", "finished")]
        for run in site.folder.glob("[ab]/cells/*")
    )
    moments = [moment for span in spans for moment in span]
    assert len(spans) == 4 and moments == sorted(moments)


@pytest.mark.slow
def test_the_slurm_script_runs_its_shard(site, whole):
    script = Path(__file__).parents[2] / "examples" / "sweep.slurm"
    array = {"ID": "1", "MIN": "0", "MAX": "3", "COUNT": "4"}
    env = os.environ | {f"SLURM_ARRAY_TASK_{key}": value for key, value in array.items()}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"

    subprocess.run(
        ["bash", script, whole.parent / "s.yaml", "--out", site.folder / "out"], env=env, check=True
    )

    statuses = fedsiege.load(site.folder / "out").cells.status.tolist()
    assert statuses == ["missing", "finished", "missing", "missing"]
