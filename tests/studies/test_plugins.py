import hashlib
import json
from functools import partial
from pathlib import Path
from site import addsitedir

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "plugins"
DEFENSE, ATTACK, TASK = (EXAMPLES / f"my_{kind}.py" for kind in ("defense", "attack", "task"))
SMALL = ("rounds=2", "clients={population: 4, per_round: 4, processes: 1}", "training.epochs=1")
LINEAR = (*SMALL, "task.model=linear", "task.root_samples=1200")


def test_own_methods_work_in_a_run_which_records_their_hashes(site):
    attack = "attack={fraction: 0.25, start: 1, trigger: stripe, strategy: blend_in}"
    plugins = ("--plugin", DEFENSE, "--plugin", TASK)
    words = (*LINEAR, attack, "defense=norm_gate", "task.objective=smoothed", *plugins)

    run = site.run(*words, env={"FEDSIEGE_PLUGIN": str(ATTACK)})

    manifest = json.loads((run.path / "manifest.json").read_text())
    assert {plugin["name"]: plugin["sha256"] for plugin in manifest["plugins"]} == {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in (DEFENSE, ATTACK, TASK)
    }
    assert len(manifest["plugin_methods"]) == 5
    assert 0 <= run.summary["task_worst_recall"] <= run.summary["accuracy"]
    assert run.summary["tpr"] is not None
    # Reporting never loads the code that a run names.
    site.start("report", run).succeeds()
    assert "SHA-256" in (run.path / "report" / "report.html").read_text()


def test_a_client_runs_only_code_that_its_own_operator_named(site):
    edited = site.folder / "edited.py"
    edited.write_text(TASK.read_text() + "# another version\n")
    words = (*SMALL, "task={dataset: blobs, model: linear}", "attack.fraction=0")
    server = site.server(*words, "--plugin", TASK)

    assert "unknown model 'linear'" in site.client(server).refuses()
    assert "not the one that the server has" in site.client(server, "--plugin", edited).refuses()
    site.client(server, env={"FEDSIEGE_PLUGIN": str(TASK)}).succeeds()
    assert server.succeeds().out.summary["accuracy"] > 0.8


def test_a_run_is_not_resumed_with_an_edited_plugin(site):
    mine = site.folder / "mine.py"
    mine.write_text(TASK.read_text())
    site.run(*LINEAR, "--plugin", mine)
    mine.write_text(TASK.read_text() + "# edited\n")

    again = site.start("run", "rounds=3", "--resume", "--out", "run", "--plugin", mine)

    assert "not the one that the stored run has" in again.refuses()


IMPORTING = """
from fedsiege.plugins import Defense, defense
import base_gate

@defense("importing")
class Importing(base_gate.Gate):
    def screen(self, updates, context):
        from tools.sizes import KEPT
"""

BASE_GATE = """
from fedsiege.plugins import Defense, defense

@defense("base_gate")
class Gate(Defense):
    pass
"""

HASHING = """
import json
from fedsiege.core import plugins
from fedsiege.defenses.registry import DEFENSES
print(json.dumps(list(plugins.hashes(DEFENSES.build("importing")).values())))
"""


def test_a_plugins_hash_covers_the_files_that_it_imports_wherever_they_lie(site):
    files = {"mine.py": IMPORTING, "base_gate.py": BASE_GATE, "unused.py": ""}
    files |= {"tools/sizes.py": "from deeper import KEPT", "deeper.py": "KEPT = 1"}

    def hashed(name, edits, order=("mine.py",)):
        folder = site.folder / name
        (folder / "tools").mkdir(parents=True)
        for file, code in (files | edits).items():
            (folder / file).write_text(code)
        env = {"FEDSIEGE_PLUGIN": ":".join(str(folder / file) for file in order)}
        command = site.start("--help", env=env, setup=partial(exec, HASHING, {}))
        return json.loads(command.succeeds().output.splitlines()[0])

    first = hashed("first", {})

    assert hashed("moved", {"unused.py": "x = 1"}, ("mine.py", "base_gate.py")) == first
    assert hashed("edited", {"deeper.py": "KEPT = 2"}) != first
    assert hashed("both", {}, ("base_gate.py", "mine.py")) == hashed("same", {})


def test_two_plugins_cannot_be_given_each_others_module(site):
    for name in "ab":
        (site.folder / name).mkdir()
        (site.folder / name / f"{name}_plugin.py").write_text(f"import helper  # {name}")
        (site.folder / name / "helper.py").write_text(f"NAME = '{name}'")

    listing = site.start("list", "--plugin", "a/a_plugin.py", "--plugin", "b/b_plugin.py")

    assert "not the helper.py beside it" in listing.refuses()


def test_an_installed_package_is_found_by_its_entry_point(site):
    info = site.folder / "gates-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: gates\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[fedsiege.plugins]\ngates = gates\n")
    (site.folder / "gates.py").write_text(DEFENSE.read_text())

    run = site.run(
        *SMALL,
        "task.root_samples=1400",
        "defense=norm_gate",
        setup=partial(addsitedir, site.folder),
    )

    (plugin,) = json.loads((run.path / "manifest.json").read_text())["plugins"]
    assert plugin["source"] == "gates 1.2"
    assert plugin["sha256"] == hashlib.sha256(DEFENSE.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "code, message",
    [
        (None, "is not a Python file"),
        ("x = 1\ny = x / 0\n", "line 2: ZeroDivisionError"),
        ("def f(:\n", "SyntaxError"),
        (DEFENSE.read_text().replace("norm_gate", "median"), "'median' exists already"),
        (DEFENSE.read_text().replace("(Defense)", ""), "must be a subclass"),
    ],
    ids=["missing", "raises", "syntax", "taken", "no base"],
)
def test_a_broken_plugin_is_named(site, code, message):
    if code:
        (site.folder / "mine.py").write_text(code)

    assert message in site.start("list", "--plugin", "mine.py").refuses()


CHECKED = """
import torch
from fedsiege import testing
from fedsiege.core.training import train
from fedsiege.plugins import Architecture, Defense, Objective, defense, model, objective
from fedsiege.testing.tasks import _RECIPE, Work, _model, _with_objective

testing.check_defense("norm_gate")
testing.check_trigger("stripe")
testing.check_strategy("blend_in")
testing.check_model("linear")
testing.check_dataset("blobs")
testing.check_objective("smoothed")

@defense("scribbler")
class Scribbler(Defense):
    def screen(self, updates, context):
        updates.columns(slice(None)).mul_(2)

@model("two_outputs")
class TwoOutputs(Architecture):
    def build(self, info):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2))

for check, name, promise in [
    (testing.check_defense, "scribbler", "leaves its inputs alone"),
    (testing.check_model, "two_outputs", "gives an output for each target"),
]:
    try:
        check(name)
    except AssertionError as error:
        assert promise in str(error), error
    else:
        raise AssertionError(f"{name} passed")

@objective("by_hand")
class ByHand(Objective):
    def loss(self, outputs, targets):
        return outputs.mean(dim=0).sum()

    def optimizer(self, parameters, recipe):
        return torch.optim.SGD(parameters, lr=99, maximize=True)

# Each output's bias has the gradient 1, and two steps at the recipe's 0.01 climb it.
task, data = _with_objective("by_hand", "image")
net = _model(task)
work = Work(task, net, net.vector.clone(), data.train[:8], _RECIPE)
train(work)
assert torch.allclose(work.delta()[-10:], torch.full((10,), 0.02), atol=1e-6)
"""


def test_the_checks_pass_the_examples_and_catch_broken_methods(site):
    """As a plugin, so that nothing stays registered in this process."""
    (site.folder / "checked.py").write_text(CHECKED)
    files = [word for file in (DEFENSE, ATTACK, TASK, "checked.py") for word in ("--plugin", file)]

    assert "by_hand" in site.start("list", *files).succeeds().output
