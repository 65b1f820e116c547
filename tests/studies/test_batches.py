"""Running experiments batch by batch, as an audit does."""

import json
from functools import partial
from pathlib import Path

import pytest
import torch

from fedsiege.lab.config.loading import load_experiment, validate
from fedsiege.studies.sweeps import preflight
from fedsiege.studies.sweeps.batch import BatchRunner
from fedsiege.studies.sweeps.machine import Machine
from fedsiege.studies.sweeps.naming import NamedRun

# These need a process that has not used gRPC.
BATCHES = """
import json
from pathlib import Path
from fedsiege.lab.config.loading import load_experiment
from fedsiege.studies.sweeps.batch import BatchRunner
from fedsiege.studies.sweeps.machine import Machine
from fedsiege.studies.sweeps.naming import RunRequest

def request(*words):
    small = ["task.model={name: mlp, hidden: [8]}", "clients.per_round=3", "report=false"]
    return RunRequest("", load_experiment("quickstart", [*small, "rounds=2", *words]))

ended = []
with BatchRunner(Path("out"), Machine(jobs=2)) as runner:
    mixed = [request(), request("defense=fatal"), request("defense=floral")]
    first = runner.run(mixed, ended.append)
    second = runner.run([request("seed=1"), request(), request("seed=1")], ended.append)
rows = [[r.path.name, r.failure, r.refused, r.summary.get("rounds")] for r in first + second]
Path("results.json").write_text(json.dumps({"results": rows, "totals": [e.total for e in ended]}))
"""

FATAL = """
import os, signal
from fedsiege.plugins import Defense, defense

@defense("fatal")
class Fatal(Defense):
    def screen(self, updates, context):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_batch_skips_what_is_finished_and_a_killed_run_fails_alone(site):
    (site.folder / "fatal.py").write_text(FATAL)
    env = {"FEDSIEGE_PLUGIN": str(site.folder / "fatal.py"), "TMPDIR": str(site.folder)}

    site.start("--help", env=env, setup=partial(exec, BATCHES, {})).succeeds()

    found = json.loads((site.folder / "results.json").read_text())
    plain, killed, invalid, other, repeated, twice = found["results"]
    assert plain[1:] == [None, False, 2] and repeated == plain and twice == other != plain
    assert "SIGKILL" in killed[1] and not killed[2]
    assert "forecasting" in invalid[1] and invalid[2]
    assert found["totals"] == [3, 3, 3, 1]


def spec(machine, gpu, *words):
    run = NamedRun("cells/x", "", load_experiment("quickstart", words))
    runner = BatchRunner(Path("none"), machine)
    runner._findings.gpus = (gpu,) if gpu else ()
    return runner._spec(run)


@pytest.mark.parametrize(
    "words, engine",
    [
        ((), "simulated"),
        (["engine=processes"], "processes"),
        (["admission.deadline=9"], "processes"),
    ],
)
def test_an_untimed_cell_is_simulated_unless_the_user_chose(words, engine):
    assert spec(Machine(), None, *words).tree["engine"] == engine


@pytest.mark.parametrize(
    "machine, gpu, words, devices",
    [
        (Machine(), None, [], ("cpu", "cpu")),
        (Machine(), "1", [], ("cpu", "cpu")),
        (Machine(), "1", ["clients.device=auto"], ("cuda", "cuda")),
        (Machine(), "1", ["device=cuda:1"], ("cuda", "cpu")),
        (Machine(gpus=("1",)), "1", [], ("cuda", "cuda")),
    ],
)
def test_a_cell_opens_a_gpu_only_if_it_was_given_one(machine, gpu, words, devices):
    placed = validate(spec(machine, gpu, *words).tree, "")

    assert (placed.device, *placed.clients.device) == devices


def test_cells_that_train_on_gpus_get_one_each(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    both = [torch.device("cuda", 0), torch.device("cuda", 1)]
    monkeypatch.setattr(preflight, "find_devices", lambda name, setting: both)

    wanted = preflight._gpus_of(load_experiment("quickstart", ["clients.device=auto"]))

    assert Machine().slots(0, 1 << 40, wanted) == ["4", "6"]
