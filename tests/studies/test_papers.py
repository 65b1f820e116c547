"""Each paper's sweeps resolve to the settings that the paper, or else its code, states."""

from functools import cache

import pytest

from fedsiege.attacks.attack import Attack, FederationInfo
from fedsiege.core.task import TaskInfo
from fedsiege.lab.run.parts import build_parts
from fedsiege.studies.sweeps.grid import papers, read_sweep
from fedsiege.studies.sweeps.plan import make_cells
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task

DATASETS = ("cifar10", "femnist", "tiny_imagenet")
FLORAL = [name for name in papers() if name.startswith("floral")]
BACKFED = [name for name in papers() if name.startswith("backfed") and "reduced" not in name]

# BackFed, section 11.3. Each tuple follows DATASETS.
DEFENSES = {
    "rlr": {"threshold": (4, 4, 4)},
    "norm_clipping": {"bound": (1.0, 0.25, 10.0)},
    "weak_dp": {"bound": (3.0, 2.0, 15.0), "sigma": (0.025,) * 3},
    "multi_krum": {"f": (2, 6, 4)},
    "bulyan": {"f": (2, 6, 4)},
    "multi_metrics": {"keep": (0.5,) * 3},
    "indicator": {"pool": ("cifar100", "cifar10", "cifar10")},
}
# Its section 10.3 and run scripts.
ATTACKS = {
    "static": {"size": (5, 4, 10)},
    "dba": {"size": (5, 4, 10), "strips": (5, 4, 5)},
    "pgd": {"radius": (3.0, 0.75, 0.75), "norm": ("l2",) * 3},
    "neurotoxin": {"keep": (0.99,) * 3},
    "chameleon": {"lr": (0.005, 0.05, 0.005), "retrain_mode": ("evaluation",) * 3},
    "anticipate": {"clients": ("others", 9, "others"), "horizon": (9, 9, 1)},
    "a3fl": {"passes": (100,) * 3},
}
SHAPES = {"cifar10": (3, 32, 32), "femnist": (1, 28, 28), "tiny_imagenet": (3, 64, 64)}


FEDERATIONS = {
    "cifar10": (100, 10),
    "femnist": (3596, 30),
    "tiny_imagenet": (200, 20),
}
# What a study changes, and the values that it gives that.
STUDIED = {
    "backfed-robust-slow": {"lr": {0.1}},
    "backfed-server-rate": {"lr": {0.1, 0.25, 0.5, 1.0}},
    "backfed-dba": {"lr": {0.1}, "gamma": 100},
    "backfed-single-shot": {"window": {(2001, 2001)}, "gamma": 20},
    "backfed-robust-shares": {"fraction": {0.05, 0.2}},
    "backfed-detectors-shares": {"fraction": {0.05, 0.2}},
    "backfed-sampling": {"per_round": {10, 20, 30, 40, 50}},
    "backfed-clock": {"per_round": {10, 20}},
    "backfed-accuracy": {"fraction": {0}},
    "backfed-round-time": {"fraction": {0}, "per_round": {10, 20, 50, 100}},
}
ONLY_PLOTTED = {
    "deadlines",
    *("backfed-dba", "backfed-single-shot", "backfed-round-time"),
    *("floral-models-pdcch", "floral-models-fhwa", "floral-optimisers-pdcch"),
}


@cache
def cells(name):
    return make_cells(read_sweep(name, grid=["seed=0"]).points())


def experiments(name):
    return [cell.experiment for cell in cells(name)]


def assert_stated(method, options, stated, place):
    for option, values in stated.get(method.name, {}).items():
        assert (method.name, option, options[option]) == (method.name, option, values[place])


@pytest.mark.parametrize("name", papers())
def test_each_published_value_has_one_cell(name):
    published = read_sweep(name).published

    assert {e.compat for e in experiments(name)} == {"backfed" if "backfed" in name else None}
    assert (published is None) == (name in ONLY_PLOTTED)
    if published:
        found = sum(len(published.values_at(cell.point.labels)) for cell in cells(name))
        rows = [row for table in published.tables for row in table.rows.values()]
        printed = sum(value is not None for row in rows for value in row)
        assert found == printed or (name.endswith("reduced") and found)


@pytest.mark.parametrize(
    "name, labels, values",
    [
        ("backfed-robust", "dataset=femnist attack=pgd_static defense=krum", [0.962, 0.748]),
        (
            "backfed-detectors",
            "dataset=cifar10 attack=mr_dba defense=feddlad",
            [0.099, 0.909, 0.808, 0.566],
        ),
        ("backfed-durability", "dataset=cifar10 attack=anticipate", [0.322, 0.962, 0.487]),
        ("backfed-robust-tiny", "attack=cerp defense=fltrust", [0.629, 0.06]),
        ("backfed-detectors-tiny", "attack=mr_dba defense=rflbat", [0.171, 0.519, 0.92, 0.969]),
        ("backfed-robust-slow", "dataset=femnist attack=ood defense=krum", [0.461, 0.726]),
        (
            "backfed-robust-shares",
            "dataset=femnist attack=dba defense=krum attack.fraction=0.2",
            [0.277, 0.71],
        ),
        (
            "backfed-detectors-shares",
            "dataset=cifar10 attack=cerp defense=alignins attack.fraction=0.05",
            [0.541, 0.902, 0.727, 0.512],
        ),
        ("backfed-accuracy", "dataset=tiny_imagenet defense=rlr", [0.3912]),
        ("backfed-sampling", "dataset=cifar10 clients.per_round=40", [0.3123, 0.9201]),
        ("backfed-clock", "attack=neurotoxin rule=timeout", [0.122, 41]),
        ("floral-table-fhwa", "attack=flip defense=rfa", [0.0126, 0.0823]),
        ("floral-shares-pdcch", "share=0.5 defense=flame", [0.078, 0.2025]),
        ("floral-shares-fhwa", "share=0.3 defense=rlr", [7.001, 2.096]),
        ("floral-optimisers-fhwa", "attack=flip defense=floral+scaffold", [0.0103, 0.0692]),
    ],
)
def test_published_values_are_the_papers(name, labels, values):
    where = dict(word.split("=") for word in labels.split())

    assert list(read_sweep(name).published.values_at(where).values()) == values


@pytest.mark.parametrize("name", BACKFED)
def test_backfeds_federation_and_defenses(name):
    studied, found = STUDIED.get(name, {}), experiments(name)

    assert {e.attack.fraction for e in found} == studied.get("fraction", {0.1})
    if "per_round" in studied:
        assert {e.clients.per_round for e in found} == studied["per_round"]
    images = [e for e in found if e.task.dataset.name in DATASETS]
    assert {e.server.lr for e in images} == studied.get("lr", {0.5})
    for experiment in images:
        dataset, clients = experiment.task.dataset.name, experiment.clients
        recipe, attack = experiment.training, experiment.attack
        windows = studied.get("window", {(1001, 1200), (2001, 2200)})

        assert clients.population == FEDERATIONS[dataset][0]
        assert "per_round" in studied or clients.per_round == FEDERATIONS[dataset][1]
        assert (recipe.epochs, recipe.lr, recipe.batch_size, attack.mixing) == (
            2,
            0.1,
            64,
            "online",
        )
        assert not attack.fraction or (attack.start, attack.stop) in windows
        for stage in experiment.defense:
            assert_stated(stage, stage.spec(), DEFENSES, DATASETS.index(dataset))
    for start in filter(None, (cell.pretraining for cell in cells(name))):
        usual = FEDERATIONS[start.task.dataset.name][1]
        assert (start.server.lr, start.clients.per_round) == (0.5, usual)


@pytest.mark.parametrize("name", [n for n in BACKFED if STUDIED.get(n, {}).get("fraction") != {0}])
def test_backfeds_attacks(name):
    distinct = {(e.task.dataset.name, e.attack.model_dump_json()): e for e in experiments(name)}
    gamma = STUDIED.get(name, {}).get("gamma", 10)
    stated = ATTACKS | {"model_replacement": {"gamma": (gamma,) * 3, "ramp": (0,) * 3}}
    for (dataset, _), experiment in distinct.items():
        attack, place = built(experiment), DATASETS.index(dataset)
        config = attack.config_in_force()
        edge, projects = config.trigger.name == "edge_case", config.strategy[0].name == "pgd"

        assert (attack.recipe.epochs, attack.recipe.lr) == (6, 0.05)
        assert config.target == ((9, 1) if edge else (2, 7, 2))[place]
        assert config.ratio == (experiment.attack.ratio or (0.625 if projects else 0.3125))
        for part in (config.trigger, *config.strategy):
            assert_stated(part, part.spec(), stated, place)


def built(experiment):
    dataset = experiment.task.dataset.name
    kind = {"kind": "classification", "modality": "image", "classes": 10}
    info = TaskInfo(dataset=dataset, input_shape=SHAPES[dataset], **kind)
    sizes = {"population": 100, "per_round": 10, "server_lr": 0.5, "attackers": (0,), "seed": 0}
    scene = FederationInfo(info=info, recipe=experiment.training, **sizes)
    task = build_task(info, MODELS.build({"name": "mlp", "hidden": (2,)}))
    return Attack(experiment.attack, scene, task, {})


@pytest.mark.parametrize("name", FLORAL)
def test_florals_settings(name):
    population, gamma = (100, 0.2) if "fhwa" in name else (30, 0.5)
    invited = population if "everyone" in name else population // 2
    for experiment in experiments(name):
        clients, recipe, share = experiment.clients, experiment.training, experiment.attack.fraction
        f = max(1, int(share * invited))
        stated = {
            "floral": {"gamma": [gamma]},
            "rlr": {"threshold": [1]},
            "krum": {"f": [f]},
            "multi_krum": {"f": [f]},
            "fedprox": {"mu": [0.01]},
            "feddyn": {"alpha": [0.1]},
            "gaussian": {"sigma": [1.0]},
        }

        assert experiment.task.dataset.name == ("fhwa" if "fhwa" in name else "pdcch")
        assert (clients.population, clients.per_round) == (population, invited)
        assert (recipe.lr, recipe.batch_size) == (0.001, 128)
        assert "models" in name or experiment.task.model.name == "rnn"
        assert "shares" in name or share == 0.2
        assert (experiment.rounds, recipe.epochs) == ((10, 1) if "reduced" in name else (20, 3))
        for method in (*experiment.defense, *experiment.attack.strategy):
            assert_stated(method, method.spec(), stated, 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in FLORAL if "optimisers" in n or "models" in n])
def test_florals_optimisers_and_models_can_start(name, shared):
    data = shared / "data" / ("fhwa/states15_jan_2012.zip" if "fhwa" in name else "pdcch")
    sweep = read_sweep(name, [f"task.path={data}"], ["seed=0", "attack=flip"])

    for cell in make_cells(sweep.points()):
        assert len(build_parts(cell.experiment).attackers) == cell.experiment.population // 5
