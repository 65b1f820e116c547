"""Each paper's sweeps resolve to the settings that the paper, or else its code, states."""

from functools import cache

import pytest

from fedsiege.attacks.attack import Attack, FederationInfo
from fedsiege.core.task import TaskInfo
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
    "pgd": {"radius": (3.0, 0.75, 0.75), "norm": ("l2",) * 3},
    "model_replacement": {"gamma": (10,) * 3, "ramp": (0,) * 3},
    "neurotoxin": {"keep": (0.99,) * 3},
    "chameleon": {"lr": (0.005, 0.05, 0.005), "retrain_mode": ("evaluation",) * 3},
    "anticipate": {"clients": ("others", 9, "others"), "horizon": (9, 9, 1)},
    "a3fl": {"passes": (100,) * 3},
}
SHAPES = {"cifar10": (3, 32, 32), "femnist": (1, 28, 28), "tiny_imagenet": (3, 64, 64)}


@cache
def experiments(name):
    return [cell.experiment for cell in make_cells(read_sweep(name, grid=["seed=0"]).points())]


def assert_stated(method, options, stated, place):
    for option, values in stated.get(method.name, {}).items():
        assert (method.name, option, options[option]) == (method.name, option, values[place])


@pytest.mark.parametrize("name", BACKFED)
def test_backfeds_federation_and_defenses(name):
    for experiment in experiments(name):
        place = DATASETS.index(experiment.task.dataset.name)
        clients, recipe, attack = experiment.clients, experiment.training, experiment.attack

        assert (clients.population, clients.per_round) == [(100, 10), (3596, 30), (200, 20)][place]
        assert (recipe.epochs, recipe.lr, recipe.batch_size) == (2, 0.1, 64)
        assert (experiment.server.lr, attack.fraction, attack.mixing) == (0.5, 0.1, "online")
        assert (attack.start, attack.stop) in ((1001, 1200), (2001, 2200))
        for stage in experiment.defense:
            assert_stated(stage, stage.spec(), DEFENSES, place)


@pytest.mark.parametrize("name", BACKFED)
def test_backfeds_attacks(name):
    distinct = {(e.task.dataset.name, e.attack.model_dump_json()): e for e in experiments(name)}
    for (dataset, _), experiment in distinct.items():
        attack, place = built(experiment), DATASETS.index(dataset)
        config = attack.config_in_force()
        edge, projects = config.trigger.name == "edge_case", config.strategy[0].name == "pgd"

        assert (attack.recipe.epochs, attack.recipe.lr) == (6, 0.05)
        assert config.target == ((9, 1) if edge else (2, 7, 2))[place]
        assert config.ratio == (experiment.attack.ratio or (0.625 if projects else 0.3125))
        for part in (config.trigger, *config.strategy):
            assert_stated(part, part.spec(), ATTACKS, place)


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
    stated = {
        "floral": {"gamma": [gamma]},
        "rlr": {"threshold": [1]},
        "krum": {"f": [invited // 5]},
        "multi_krum": {"f": [invited // 5]},
        "gaussian": {"sigma": [1.0]},
    }
    for experiment in experiments(name):
        clients, recipe = experiment.clients, experiment.training

        assert (clients.population, clients.per_round) == (population, invited)
        assert (recipe.lr, recipe.batch_size, experiment.task.model.name) == (0.001, 128, "rnn")
        assert (experiment.rounds, recipe.epochs) == ((10, 1) if "reduced" in name else (20, 3))
        for method in (*experiment.defense, *experiment.attack.strategy):
            assert_stated(method, method.spec(), stated, 0)
