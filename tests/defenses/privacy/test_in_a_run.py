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


@pytest.mark.parametrize("defense", ["fedavg", pytest.param("dp_fedavg", marks=pytest.mark.slow)])
def test_the_bound_of_ibas_trigger_is_not_taken_for_privacy(site, defense):
    attack = f"attack={{attackers: {[*range(8)]}, start: 1, trigger: {{name: iba, passes: 1}}}}"
    words = (*SMALL, attack, f"defense={defense}", "rounds=2", "engine=simulated", "report=true")
    run = site.run(*words)
    private = defense == "dp_fedavg"

    assert run.rows("rounds")[-1]["epsilon"] == pytest.approx(0.3, abs=0.01)
    assert run.summary["epsilon"] == (epsilon_of([(1, 2 / 8, 2)], 1e-5) if private else None)
    assert ("would have spent" in (run.path / "report.html").read_text()) == private
