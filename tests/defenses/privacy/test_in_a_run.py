import pytest

from fedsiege.defenses.privacy._accountant import epsilon_of
from fedsiege.lab.config.loading import load_experiment
from fedsiege.studies.sweeps.format import Pretrain
from fedsiege.studies.sweeps.variants import pretraining_of

SMALL = (
    "task={model: mlp, root_samples: 1100, test_samples: 60}",
    "clients={population: 8, per_round: 2, processes: 2}",
    "attack={attackers: [1], start: 2}",
    "training.epochs=1",
    "rounds=8",
)


def test_both_engines_spend_the_same_epsilon_on_rounds_of_any_size(site):
    words = (*SMALL, "defense={name: dp_fedavg, adaptive: true}")
    real = site.run(*words)
    simulated = site.run(*words, "engine=simulated", out="simulated")
    sizes = {row["outcomes"]["accepted"] for row in real.rows("rounds")}

    assert min(sizes) == 0 and max(sizes) > 2
    assert simulated.model == real.model
    assert real.summary["epsilon"] == simulated.summary["epsilon"]
    assert real.summary["epsilon"] == pytest.approx(epsilon_of([(1, 2 / 8, 8)], 1e-5))
    assert "sampling: poisson" in (real.path / "experiment.yaml").read_text()


def test_pretraining_spends_only_its_part_of_a_target():
    experiment = load_experiment("quickstart", ["defense={name: dp_fedavg, epsilon: 8}"])

    pretraining = pretraining_of(experiment, Pretrain(rounds=20), "here")

    assert pretraining.defense == experiment.defense and pretraining.defense[0].rounds == 50
