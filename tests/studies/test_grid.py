from pathlib import Path

import pytest

from fedsiege import InputError
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.run.parts import build_parts
from fedsiege.studies.sweeps.grid import papers, read_sweep
from fedsiege.studies.sweeps.machine import Machine
from fedsiege.studies.sweeps.naming import name_runs
from fedsiege.studies.sweeps.plan import make_cells, varied_keys

GRID = """
set: {rounds: 30}
pretrain: 20
grid:
  attack:
    clean: {attack.fraction: 0}
    pgd: {attack.strategy: pgd}
  defense: [fedavg, flame, {name: krum, f: 1}, [alignins, median]]
  seed: [0, 1]
"""


@pytest.fixture
def plan(tmp_path):
    def make(text=GRID, overrides=(), grid=()):
        (tmp_path / "s.yaml").write_text(text)
        return make_cells(read_sweep(str(tmp_path / "s.yaml"), overrides, grid).points())

    return make


def named(cells):
    return name_runs([cell.request() for cell in cells], Path("none"), {}, varied_keys(cells))


def test_the_grid_is_the_product_of_its_axes(plan):
    cells = plan()

    assert len(cells) == 2 * 4 * 2
    assert cells[-3].point.labels == {"attack": "pgd", "defense": "krum(f=1)", "seed": "1"}
    last = cells[-3].experiment
    assert (last.attack.strategy[0].name, last.defense[0].f, last.seed) == ("pgd", 1, 1)


def test_rules_pretrain_under_themselves_and_detectors_under_fedavg(plan):
    jobs = named(plan())

    under = {
        job.experiment.defense[0].name: [stage.name for stage in job.after.experiment.defense]
        for job in jobs
    }
    assert under == {
        "fedavg": ["fedavg"],
        "flame": ["fedavg"],
        "krum": ["krum"],
        "alignins": ["median"],
    }
    assert len({job.after.folder for job in jobs}) == 3 * 2
    assert all(job.after.experiment.attack.fraction == 0 for job in jobs)


def test_pretraining_always_leaves_a_checkpoint(plan):
    assert all(cell.pretraining.checkpoint_every for cell in plan(GRID, ["checkpoint_every=null"]))


def test_a_folder_changes_with_whatever_changes_its_result(plan):
    def folders(*overrides, grid=("seed=0",)):
        return {job.folder for job in named(plan(GRID, overrides, grid))}

    assert folders() == folders("checkpoint_every=9", "clients.processes=3")
    assert folders() < folders(grid=["seed=0,1"])
    for change in ("rounds=31", "pretrain=19", "training.lr=0.1", "pretrain.set={server.lr: 0.5}"):
        assert not folders() & folders(change)
    assert len(folders(grid=["seed=0", "clients.processes=1,2"])) == 2 * len(folders())


def test_a_folder_changes_with_a_methods_revision(plan, monkeypatch):
    before, krum = named(plan()), DEFENSES.get("krum")
    monkeypatch.setattr(krum, "revision", krum.revision + 1)

    for old, new in zip(before, named(plan()), strict=True):
        assert (old.folder != new.folder) == old.folder.startswith("cells/krum")


def test_attacks_with_one_fixed_trigger_share_their_control(plan):
    attacks = """
        clean: {attack.fraction: 0}
        static: {}
        pgd: {attack.strategy: pgd, attack.ratio: 0.5, attack.training: {lr: 1}}
        blended: {attack.trigger: blended}
        a3fl: {attack.trigger: a3fl}
        a3fl_fast: {attack.trigger: a3fl, attack.training: {lr: 1}}
        ipm: {attack.strategy: ipm}
        alie: {attack.strategy: alie, attack.trigger: null}
    """
    clean, *cells = plan(f"set: {{defense: median}}\ngrid:\n  attack:{attacks}")

    def folders(key):
        return [run.folder for run in name_runs([c.controls()[key] for c in cells], Path("-"), {})]

    controls = folders("control")
    assert [controls.index(folder) for folder in controls] == [0, 0, 2, 3, 4, 5, 5]
    assert all(folder.startswith("controls/median") for folder in controls)
    assert len(set(folders("undefended"))) == 7 and not clean.controls()
    plain = cells[1].controls()["undefended"].experiment
    assert plain.attack == cells[1].experiment.attack and plain.defense[0].name == "fedavg"


def test_an_axis_over_an_option_applies_to_the_methods_that_have_it(plan):
    grid = ["attack.strategy=baseline,pgd,[neurotoxin,pgd]", "attack.strategy.radius=0.5,2"]

    cells = plan("set: {}", grid=grid)

    radii = [getattr(cell.experiment.attack.strategy[-1], "radius", None) for cell in cells]
    assert radii == [None, None, 0.5, 2, 0.5, 2]
    assert len({run.folder for run in named(cells)}) == 5


def test_the_command_line_picks_bundles_and_adds_values(plan):
    cells = plan(grid=["attack=pgd", "defense=median,[nnm,krum]", "seed=[4]", "server.lr=0.5"])

    assert [str(cell.point) for cell in cells] == [
        "attack=pgd defense=median seed=4 server.lr=0.5",
        "attack=pgd defense=nnm+krum seed=4 server.lr=0.5",
    ]


def test_a_sweep_can_extend_another_and_exclude_cells(plan, tmp_path):
    (tmp_path / "first.yaml").write_text(GRID)

    cells = plan("base: first.yaml\ngrid: {seed: [7]}\nexclude: [{attack: clean, defense: flame}]")

    assert len(cells) == 7 and {cell.experiment.rounds for cell in cells} == {30}


@pytest.mark.parametrize(
    "text, overrides, grid, message",
    [
        (GRID, [], ["defense=fedavg,mediam"], "defense=mediam.*Did you mean 'median'"),
        (GRID, [], ["attack=pdg"], "has no 'pdg'"),
        (GRID, [], ["seed=0,0"], "lists 0 twice"),
        (GRID, [], ["seed="], "needs a list of values"),
        (GRID, [], ["attack.fraction=0.1,0.2"], "undoes what attack=clean gave"),
        (GRID, [], ["attack.strategy.radios=1,2"], "no effect.*Did you mean 'radius'"),
        (GRID, ["seed=3"], [], "no effect.*--grid seed="),
        (GRID, ["defense.f=3"], [], "no effect"),
        (GRID, ["pretrain=30"], [], "leaves nothing of rounds=30"),
        (GRID, ["attack.start=5"], [], "within the 20 clean rounds"),
        (GRID, ["clients.population=auto"], [], "starts its own clients"),
        (GRID + "rounds: 3", [], [], "go under `set`"),
        (GRID + "exclude: [{attack: pdg}]", [], [], "has no 'pdg'"),
        (GRID + "report: {rows: defence}", [], [], "Did you mean 'defense'"),
        ("grid: {attack: {a: pgd}}", [], [], "bundle of overrides"),
        ("grid: {seed: 3}", [], [], "needs a list of values"),
        ("base: s.yaml", [], [], "leads back to it"),
        ("rounds: 3", [], [], "has no grid"),
        ("", [], [], "found nothing"),
        (f"grid: {{seed: {list(range(200))}, rounds: {list(range(99))}}}", [], [], "19,800 cells"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_named(plan, text, overrides, grid, message):
    with pytest.raises(InputError, match=message):
        plan(text, overrides, grid)


def test_a_defenses_options_follow_it_into_any_cell_unless_that_has_its_own(plan):
    text = """
    set: {defense_options: {krum: {f: 3, neighbours: 5}, norm_clipping: {bound: 2}}}
    grid:
      size: {usual: {}, large: {defense_options.krum.f: 6}}
      defense: [median, krum, {name: krum, f: 1}, [norm_clipping, krum]]
    """
    found = [cell.experiment.defense for cell in plan(text)]

    assert [getattr(stages[-1], "f", None) for stages in found] == [None, 3, 1, 3, None, 6, 1, 6]
    assert (found[-1][0].bound, found[-1][1].neighbours) == (2, 5)


@pytest.mark.parametrize(
    "options, message",
    [
        ("{krumm: {f: 3}}", "'krumm' is no defense"),
        ("{rlr: {f: 3}}", "rlr has no option 'f'"),
        ("{krum: 3}", "expected options by defense"),
        ("krum", "expected options by defense"),
    ],
)
def test_a_slip_in_a_defenses_options_is_named_though_no_cell_runs_it(plan, options, message):
    with pytest.raises(InputError, match=message):
        plan(f"set: {{defense_options: {options}}}\ngrid: {{seed: [0]}}")


def test_gpus_are_counted_within_those_that_a_scheduler_granted(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")

    assert Machine.parse(3, "0,1", None).slots(0, 1 << 40) == ["4", "6", "4"]
    assert Machine.parse(None, "0,1", None).slots(1 << 30, 1 << 30) == ["4"]
    with pytest.raises(InputError, match="grants 2"):
        Machine.parse(None, "2", None)
    with pytest.raises(InputError, match="from 0 to N - 1"):
        Machine.parse(None, None, "2/2")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in papers() if name.endswith("reduced")])
def test_every_cell_of_a_reduced_sweep_can_start(name, request):
    data = "floral" in name and request.getfixturevalue("shared") / "data" / "pdcch"
    cells = make_cells(read_sweep(name, [f"task.path={data}"] if data else []).points())

    for experiment in {
        str(e): e for c in cells for e in (c.experiment, c.pretraining) if e
    }.values():
        assert build_parts(experiment).attackers or not experiment.attack.fraction
